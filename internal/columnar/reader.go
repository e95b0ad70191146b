package columnar

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// This file reads single chunks and pages of what Writer wrote, for look-ups that cannot wait for a SQL engine.

var errUnreadable = errors.New("the Parquet file is damaged, or was not written by Tarn")

// Group is a row group, as the footer describes it.
type Group struct {
	Rows   int
	Chunks []Chunk
	// Own is set if Tarn wrote it. Other writers may leave statistics out.
	Own bool
}

// Chunk is one column of a row group.
type Chunk struct {
	FieldID int
	Nulls   int64
	// Low and High bound the values, if there are any.
	Low, High []byte

	rows                int
	text, nulls         bool
	bytes, index, bloom extent
}

type extent struct{ offset, size int64 }

// Page is a data page of a binary column.
type Page struct {
	FirstRow, Rows int

	bytes extent
}

func readMetadata(file io.ReaderAt, size int64) (meta format.FileMetaData, err error) {
	tail, err := extent{size - tailBytes, tailBytes}.read(file, nil)
	if err != nil {
		return meta, err
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	if string(tail[4:]) != magic || length > size {
		return meta, errUnreadable
	}
	err = extent{size - tailBytes - length, length}.unmarshal(file, &meta)
	return meta, err
}

func chunkExtent(m *format.ColumnMetaData) extent {
	return extent{cmp.Or(m.DictionaryPageOffset, m.DataPageOffset), m.TotalCompressedSize}
}

// ReadGroups reads the footer of a file of this size.
func ReadGroups(file io.ReaderAt, size int64) ([]Group, error) {
	meta, err := readMetadata(file, size)
	if err != nil {
		return nil, err
	}
	groups := make([]Group, len(meta.RowGroups))
	for g, group := range meta.RowGroups {
		if len(group.Columns) != len(meta.Schema)-1 {
			return nil, errUnreadable
		}
		groups[g] = Group{Rows: int(group.NumRows), Chunks: make([]Chunk, len(group.Columns)), Own: strings.HasPrefix(meta.CreatedBy, "tarn ")}
		for i := range group.Columns {
			c, m := &group.Columns[i], &group.Columns[i].MetaData
			if m.Codec != format.Zstd || m.TotalCompressedSize > size || int64(c.OffsetIndexLength) > size {
				return nil, errUnreadable
			}
			groups[g].Chunks[i] = Chunk{
				FieldID: int(meta.Schema[i+1].FieldID), Nulls: m.Statistics.NullCount, Low: m.Statistics.MinValue, High: m.Statistics.MaxValue,
				rows: int(group.NumRows), text: m.Type == format.ByteArray, nulls: meta.Schema[i+1].RepetitionType.V == format.Optional,
				bytes: chunkExtent(m), index: extent{c.OffsetIndexOffset, int64(c.OffsetIndexLength)},
				bloom: extent{m.BloomFilterOffset, int64(m.BloomFilterLength)},
			}
		}
	}
	return groups, nil
}

func (e extent) read(file io.ReaderAt, buffer []byte) ([]byte, error) {
	if e.offset < 0 || e.size <= 0 {
		return nil, errUnreadable
	}
	buffer = slices.Grow(buffer[:0], int(e.size))[:e.size]
	_, err := file.ReadAt(buffer, e.offset)
	return buffer, err
}

func (e extent) unmarshal(file io.ReaderAt, into any) error {
	content, err := e.read(file, nil)
	if err != nil {
		return err
	}
	return thrift.Unmarshal(new(thrift.CompactProtocol), content, into)
}

// Pages lists the pages of a binary column.
func (c *Chunk) Pages(file io.ReaderAt) ([]Page, error) {
	var index format.OffsetIndex
	if err := c.index.unmarshal(file, &index); err != nil {
		return nil, err
	}
	pages, end := make([]Page, len(index.PageLocations)), c.rows
	for i, at := range slices.Backward(index.PageLocations) {
		first := int(at.FirstRowIndex)
		if first >= end || int64(at.CompressedPageSize) > c.bytes.size {
			return nil, errUnreadable
		}
		pages[i], end = Page{FirstRow: first, Rows: end - first, bytes: extent{at.Offset, int64(at.CompressedPageSize)}}, first
	}
	if end != 0 {
		return nil, errUnreadable
	}
	return pages, nil
}

// Decoder is the scratch memory for reading. What a method returns is valid until the next call, unless it says otherwise.
type Decoder struct {
	packed, body []byte
	offsets      []uint32
	values       [][]byte
}

// The options are constant and valid. Concurrency 0 lets every core decode a page at once.
var unzstd = sync.OnceValue(func() *zstd.Decoder {
	z, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(1<<30))
	return z
})

// page unpacks the first page of src into d.body, and returns what follows it.
func (d *Decoder) page(src []byte) (header format.PageHeader, rest []byte, err error) {
	r := new(thrift.CompactProtocol).NewReaderFromBytes(src)
	if err := thrift.NewDecoder(r).Decode(&header); err != nil {
		return header, nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	src = src[r.BytesRead():]
	size := int(header.CompressedPageSize)
	if size < 0 || size > len(src) {
		return header, nil, errUnreadable
	}
	if d.body, err = unzstd().DecodeAll(src[:size], d.body[:0]); err != nil {
		return header, nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return header, src[size:], nil
}

// Binaries reads the values of one page of a required binary column.
func (d *Decoder) Binaries(file io.ReaderAt, page Page) (_ [][]byte, err error) {
	if d.packed, err = page.bytes.read(file, d.packed); err != nil {
		return nil, err
	}
	header, _, err := d.page(d.packed)
	if err != nil {
		return nil, err
	}
	if header.DataPageHeader.V.Encoding != format.DeltaLengthByteArray {
		return nil, errUnreadable
	}
	if d.packed, d.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(d.packed, d.body, d.offsets); err != nil {
		return nil, err
	}
	if len(d.offsets) != page.Rows+1 {
		return nil, errUnreadable
	}
	d.values = d.values[:0]
	for i := range page.Rows {
		d.values = append(d.values, d.packed[d.offsets[i]:d.offsets[i+1]])
	}
	return d.values, nil
}

// Coded reads a chunk of dates, or of text that was written with Dictionary.Exact. Entries are in Parquet's plain form,
// and each row has the code of one, or -1 for null. Both are the caller's to keep.
func (d *Decoder) Coded(file io.ReaderAt, c *Chunk) (entries []string, codes []int32, err error) {
	if d.packed, err = c.bytes.read(file, d.packed); err != nil {
		return nil, nil, err
	}
	header, rest, err := d.page(d.packed)
	if err == nil && header.Type == format.DictionaryPage {
		entries = c.splitPlain(d.body)
		header, _, err = d.page(rest)
	}
	if err != nil {
		return nil, nil, err
	}
	if int(header.DataPageHeader.V.NumValues) != c.rows {
		return nil, nil, errUnreadable
	}
	body, valid := d.body, []byte(nil)
	if c.nulls {
		levels, values, ok := cutText(body)
		if valid, err = (&rle.Encoding{BitWidth: 1}).DecodeLevels(nil, levels); !ok || err != nil || len(valid) < c.rows {
			return nil, nil, errUnreadable
		}
		body = values
	}
	var present []int32
	switch header.DataPageHeader.V.Encoding {
	case format.RLEDictionary:
		if present, err = new(rle.DictionaryEncoding).DecodeInt32(make([]int32, 0, c.rows+8), body); err != nil {
			return nil, nil, err
		}
	case format.Plain:
		entries = c.splitPlain(body)
		for code := range int32(len(entries)) {
			present = append(present, code)
		}
	default:
		return nil, nil, errUnreadable
	}
	codes = make([]int32, c.rows)
	for row := range codes {
		switch {
		case c.nulls && valid[row] == 0:
			codes[row] = -1
		case len(present) == 0 || uint(present[0]) >= uint(len(entries)):
			return nil, nil, errUnreadable
		default:
			codes[row], present = present[0], present[1:]
		}
	}
	return entries, codes, nil
}

func (c *Chunk) splitPlain(body []byte) (entries []string) {
	const dateBytes = 4
	for len(body) >= dateBytes {
		entry, rest := body[:dateBytes], body[dateBytes:]
		if c.text {
			entry, rest, _ = cutText(body)
		}
		entries, body = append(entries, string(entry)), rest
	}
	return entries
}

// cutText undoes appendText.
func cutText(src []byte) (text, rest []byte, ok bool) {
	if len(src) < 4 || int(binary.LittleEndian.Uint32(src)) > len(src)-4 {
		return nil, nil, false
	}
	end := 4 + int(binary.LittleEndian.Uint32(src))
	return src[4:end], src[end:], true
}
