package columnar

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Decoder unpacks the pages that Writer wrote, for every reader of this package. It is all scratch memory: what a method
// returns is valid until the next call.
type Decoder struct {
	packed, body       []byte
	dictionary, values valueList
	valid              []byte
	codes              []int32
	binaries           [][]byte
}

// valueList is either numbers, as a Vector holds them, or texts side by side.
type valueList struct {
	numbers []int64
	data    []byte
	offsets []uint32 // where each text starts, and where the last ends
}

func (l *valueList) len() int { return len(l.numbers) + max(len(l.offsets)-1, 0) }

func (l *valueList) text(i int) []byte { return l.data[l.offsets[i]:l.offsets[i+1]] }

func (l *valueList) reset() { l.numbers, l.data, l.offsets = l.numbers[:0], l.data[:0], l.offsets[:0] }

var booleans = valueList{numbers: []int64{0, 1}}

// The options are constant and valid. Concurrency 0 lets every core decode a page at once.
var unzstd = sync.OnceValue(func() *zstd.Decoder {
	z, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(1<<30))
	return z
})

// cutPage splits the first page of src off.
func cutPage(src []byte) (header format.PageHeader, packed, rest []byte, err error) {
	r := new(thrift.CompactProtocol).NewReaderFromBytes(src)
	if err := thrift.NewDecoder(r).Decode(&header); err != nil {
		return header, nil, nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	src, size := src[r.BytesRead():], int(header.CompressedPageSize)
	if size < 0 || size > len(src) {
		return header, nil, nil, errUnreadable
	}
	return header, src[:size], src[size:], nil
}

// dataPage is some rows of a chunk.
type dataPage struct {
	chunk       *Chunk
	first, rows int
	encoding    format.Encoding
	packed      []byte
}

// unpack gives a page's levels, if it has any, and its values. Both are still encoded.
func (d *Decoder) unpack(packed []byte, optional bool) (levels, values []byte, err error) {
	if d.body, err = unzstd().DecodeAll(packed, d.body[:0]); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errUnreadable, err)
	} else if !optional {
		return nil, d.body, nil
	}
	levels, values, ok := cutText(d.body)
	if !ok {
		return nil, nil, errUnreadable
	}
	return levels, values, nil
}

// eachPage reads a chunk and its dictionary, and visits its data pages.
func (d *Decoder) eachPage(file io.ReaderAt, c *Chunk, visit func(dataPage) error) (err error) {
	if d.packed, err = c.bytes.read(file, d.packed); err != nil {
		return err
	}
	d.dictionary.reset()
	for row, rest := 0, d.packed; row < c.rows && err == nil; {
		var header format.PageHeader
		var packed []byte
		if header, packed, rest, err = cutPage(rest); err != nil {
			return err
		}
		if header.Type == format.DictionaryPage && row == 0 {
			if _, _, err = d.unpack(packed, false); err == nil {
				err = d.dictionary.readPlain(c.physical, d.body)
			}
			continue
		}
		rows := int(header.DataPageHeader.V.NumValues)
		if rows <= 0 || rows > c.rows-row {
			return errUnreadable
		}
		err = visit(dataPage{c, row, rows, header.DataPageHeader.V.Encoding, packed})
		row += rows
	}
	return err
}

// decodedPage is all that a page holds. Each row that is valid has one of values: that of its code, or without codes the next.
type decodedPage struct {
	valid   []byte
	present int
	values  *valueList
	codes   []int32
}

func (d *Decoder) decode(p dataPage) (page decodedPage, err error) {
	levels, body, err := d.unpack(p.packed, p.chunk.nulls)
	if err != nil {
		return page, err
	}
	if !p.chunk.nulls {
		d.valid = append(d.valid[:0], bytes.Repeat([]byte{1}, p.rows)...)
	} else if d.valid, err = (&rle.Encoding{BitWidth: 1}).DecodeLevels(d.valid[:0], levels); err != nil || len(d.valid) < p.rows {
		return page, errUnreadable
	}
	page.valid = d.valid[:p.rows]
	page.present = bytes.Count(page.valid, []byte{1})
	switch {
	case page.present == 0:
		d.values.reset()
		page.values = &d.values
		return page, nil
	case p.encoding == format.RLEDictionary:
		page.values = &d.dictionary
		d.codes, err = new(rle.DictionaryEncoding).DecodeInt32(slices.Grow(d.codes[:0], page.present+8), body)
	case p.chunk.physical == format.Boolean:
		page.values, d.codes = &booleans, slices.Grow(d.codes[:0], 8*len(body))[:8*len(body)]
		for i := range d.codes {
			d.codes[i] = int32(body[i/8] >> (i % 8) & 1)
		}
	default:
		if page.values = &d.values; d.values.read(p.chunk.physical, p.encoding, body) != nil || d.values.len() != page.present {
			return page, errUnreadable
		}
		return page, nil
	}
	if err != nil || len(d.codes) < page.present {
		return page, errUnreadable
	}
	page.codes = d.codes[:page.present]
	entries := uint32(page.values.len())
	for _, code := range page.codes {
		if uint32(code) >= entries {
			return page, errUnreadable
		}
	}
	return page, nil
}

// read takes values that are neither codes nor booleans.
func (l *valueList) read(physical format.Type, encoding format.Encoding, body []byte) (err error) {
	switch l.reset(); {
	case encoding == format.Plain:
		return l.readPlain(physical, body)
	case encoding == format.DeltaBinaryPacked && physical == format.Int64:
		l.numbers, err = new(delta.BinaryPackedEncoding).DecodeInt64(l.numbers, body)
	case encoding == format.DeltaLengthByteArray && physical == format.ByteArray:
		l.data, l.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(l.data, body, l.offsets)
	default:
		return errUnreadable
	}
	return err
}

func (l *valueList) readPlain(physical format.Type, body []byte) error {
	switch l.reset(); physical {
	case format.Int32:
		for ; len(body) >= 4; body = body[4:] {
			l.numbers = append(l.numbers, int64(int32(binary.LittleEndian.Uint32(body))))
		}
	case format.Int64, format.Double:
		for ; len(body) >= 8; body = body[8:] {
			l.numbers = append(l.numbers, int64(binary.LittleEndian.Uint64(body)))
		}
	case format.ByteArray:
		l.offsets = append(l.offsets, 0)
		for text, rest, ok := cutText(body); ok; text, rest, ok = cutText(body) {
			l.data, body = append(l.data, text...), rest
			l.offsets = append(l.offsets, uint32(len(l.data)))
		}
	default:
	}
	if len(body) > 0 {
		return errUnreadable
	}
	return nil
}

// cutText undoes appendText.
func cutText(src []byte) (text, rest []byte, ok bool) {
	if len(src) < 4 || int(binary.LittleEndian.Uint32(src)) > len(src)-4 {
		return nil, nil, false
	}
	end := 4 + int(binary.LittleEndian.Uint32(src))
	return src[4:end], src[end:], true
}

// Binaries reads the values of one page of a required binary column.
func (d *Decoder) Binaries(file io.ReaderAt, page Page) (_ [][]byte, err error) {
	if d.packed, err = page.bytes.read(file, d.packed); err != nil {
		return nil, err
	}
	header, packed, _, err := cutPage(d.packed)
	if err != nil {
		return nil, err
	}
	_, body, err := d.unpack(packed, false)
	if err != nil {
		return nil, err
	}
	if d.values.read(format.ByteArray, header.DataPageHeader.V.Encoding, body) != nil || d.values.len() != page.Rows {
		return nil, errUnreadable
	}
	d.binaries = d.binaries[:0]
	for i := range page.Rows {
		d.binaries = append(d.binaries, d.values.text(i))
	}
	return d.binaries, nil
}
