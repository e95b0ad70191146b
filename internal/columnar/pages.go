package columnar

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"tarn/internal/schema"
)

const (
	pageBytes = 1 << 20
	// binaryPageBytes is small because sketches are read one by one.
	binaryPageBytes = 32 << 10
)

// encoder turns vectors into column chunks. It is all scratch memory.
type encoder struct {
	zstd *zstd.Encoder
	base int64  // where out starts in the file
	out  []byte // the row group so far

	meta     format.ColumnMetaData
	pages    []format.PageLocation
	unpacked *unpacked // of the column
	store    bool      // the chunk is not worth compressing

	body, values, packed []byte
	small                []int32
	numbers              numberDictionary
}

var encoders = sync.Pool{New: func() any {
	// DuckDB ignores a page's CRC but checks a frame's. The options are constant and valid.
	z, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderCRC(true), zstd.WithAllLitEntropyCompression(true), zstd.WithZeroFrames(true))
	return &encoder{zstd: z}
}}

func (e *encoder) start(base int64) {
	e.base, e.out = base, e.out[:0]
	if base == 0 {
		e.out = append(e.out, magic...)
	}
}

func (e *encoder) offset() int64 { return e.base + int64(len(e.out)) }

// chunk appends one column of a row group, in the encoding that suits its values.
func (e *encoder) chunk(column schema.Column, v *Vector) (format.ColumnMetaData, []format.PageLocation, error) {
	e.pages = nil
	e.store = v.Type == schema.Binary && v.Texts.Bytes() > storedValueBytes*len(v.Codes)
	e.meta = format.ColumnMetaData{
		Type:         physicalType(v.Type),
		PathInSchema: []string{column.Name},
		Codec:        format.Zstd,
		NumValues:    int64(len(v.Valid)),
		Encoding:     []format.Encoding{format.RLE},
	}
	var err error
	switch {
	case v.count() == 0:
		err = e.dataPage(column, v.Valid, 0, format.Plain, nil)
	case v.Type.Fixed():
		err = e.fixed(column, v)
	case v.Texts.plain:
		err = e.plainTexts(column, v)
	default:
		e.values = e.values[:0]
		for code := range int32(v.Texts.Len()) {
			e.values = appendText(e.values, v.Texts.At(code))
		}
		err = e.coded(column, v, v.Texts.Len(), v.Codes)
	}
	return e.meta, e.pages, err
}

func appendText(dst, text []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(dst, uint32(len(text))), text...)
}

func (e *encoder) fixed(column schema.Column, v *Vector) (err error) {
	encoding := format.Plain
	e.values = e.values[:0]
	switch {
	case v.Type == schema.Bool:
		e.values = append(e.values, make([]byte, (len(v.Numbers)+7)/8)...)
		for i, value := range v.Numbers {
			e.values[i/8] |= byte(value) << (i % 8)
		}
	case e.numbers.encode(v.Numbers):
		for _, value := range e.numbers.entries {
			e.values = appendPlain(e.values, v.Type, value)
		}
		return e.coded(column, v, len(e.numbers.entries), e.numbers.codes)
	case v.Type == schema.Long || v.Type == schema.Timestamp:
		encoding = format.DeltaBinaryPacked
		if e.values, err = new(delta.BinaryPackedEncoding).EncodeInt64(e.values, v.Numbers); err != nil {
			return err
		}
	default:
		for _, value := range v.Numbers {
			e.values = appendPlain(e.values, v.Type, value)
		}
	}
	return e.dataPage(column, v.Valid, 0, encoding, e.values)
}

// coded writes the dictionary that is in e.values, and then the codes.
func (e *encoder) coded(column schema.Column, v *Vector, entries int, codes []int32) (err error) {
	e.meta.DictionaryPageOffset = e.offset()
	header := format.PageHeader{Type: format.DictionaryPage}
	header.DictionaryPageHeader.Set(format.DictionaryPageHeader{NumValues: int32(entries), Encoding: format.Plain})
	if err := e.page(header, format.Plain, e.values); err != nil {
		return err
	}
	if e.values, err = new(rle.DictionaryEncoding).EncodeInt32(e.values, codes); err != nil {
		return err
	}
	return e.dataPage(column, v.Valid, 0, format.RLEDictionary, e.values)
}

// plainTexts writes all lengths before all bytes, which zstd packs faster and better than the two in turns.
func (e *encoder) plainTexts(column schema.Column, v *Vector) (err error) {
	limit := pageBytes
	if v.Type == schema.Binary {
		limit = binaryPageBytes
	}
	for row, codes := 0, v.Codes; row < len(v.Valid); {
		first, size := row, 0
		e.small = e.small[:0]
		for ; row < len(v.Valid) && (size < limit || v.Valid[row] == 0); row++ {
			if v.Valid[row] != 0 {
				length := len(v.Texts.At(codes[len(e.small)]))
				e.small = append(e.small, int32(length))
				size += length
			}
		}
		if e.values, err = new(delta.BinaryPackedEncoding).EncodeInt32(e.values[:0], e.small); err != nil {
			return err
		}
		if len(v.Codes) == v.Texts.Len() && size > 0 { // no value repeats, so they lie side by side
			e.values = append(e.values, v.Texts.At(codes[0])[:size]...)
		} else {
			for _, code := range codes[:len(e.small)] {
				e.values = append(e.values, v.Texts.At(code)...)
			}
		}
		codes = codes[len(e.small):]
		if err := e.dataPage(column, v.Valid[first:row], first, format.DeltaLengthByteArray, e.values); err != nil {
			return err
		}
	}
	return nil
}

func (e *encoder) dataPage(column schema.Column, valid []byte, firstRow int, encoding format.Encoding, values []byte) (err error) {
	if !column.Required {
		if e.packed, err = appendLevels(e.packed, valid); err != nil {
			return err
		}
		e.body = append(appendText(e.body[:0], e.packed), values...)
		values = e.body
	}
	start := e.offset()
	if e.pages == nil {
		e.meta.DataPageOffset = start
	}
	header := format.PageHeader{Type: format.DataPage}
	header.DataPageHeader.Set(format.DataPageHeader{
		NumValues: int32(len(valid)), Encoding: encoding, DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: int64(bytes.Count(valid, []byte{0}))},
	})
	err = e.page(header, encoding, values)
	e.pages = append(e.pages, format.PageLocation{Offset: start, CompressedPageSize: int32(e.offset() - start), FirstRowIndex: int64(firstRow)})
	return err
}

func appendLevels(scratch, valid []byte) ([]byte, error) {
	return (&rle.Encoding{BitWidth: 1}).EncodeLevels(scratch, valid)
}

func (e *encoder) page(header format.PageHeader, encoding format.Encoding, body []byte) (err error) {
	if !e.store {
		e.packed = e.zstd.EncodeAll(body, e.packed[:0])
	} else if e.packed, err = appendStoredFrame(e.packed[:0], body); err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(body)), int32(len(e.packed))
	header.CRC = int32(crc32.ChecksumIEEE(e.packed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	if err != nil {
		return err
	}
	e.unpacked.add(e.offset(), head)
	e.out = append(append(e.out, head...), e.packed...)
	e.meta.TotalUncompressedSize += int64(len(head) + len(body))
	e.meta.TotalCompressedSize += int64(len(head) + len(e.packed))
	if !slices.Contains(e.meta.Encoding, encoding) {
		e.meta.Encoding = append(e.meta.Encoding, encoding)
	}
	return nil
}
