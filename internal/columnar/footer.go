package columnar

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"tarn/internal/schema"
)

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
	physical            format.Type
	nulls               bool
	bytes, index, bloom extent
}

// Values is the chunk of a field, or nil if no row has a value in it. It looks at the given place first.
func (g *Group) Values(fieldID, at int) *Chunk {
	if at >= len(g.Chunks) || g.Chunks[at].FieldID != fieldID {
		at = slices.IndexFunc(g.Chunks, func(c Chunk) bool { return c.FieldID == fieldID })
	}
	if at < 0 || g.Chunks[at].Nulls == int64(g.Rows) {
		return nil
	}
	return &g.Chunks[at]
}

func (c *Chunk) suits(t schema.Type) bool { return t.Fixed() == (c.physical != format.ByteArray) }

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
				rows: int(group.NumRows), physical: m.Type, nulls: meta.Schema[i+1].RepetitionType.V == format.Optional,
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
