package columnar

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// Excerpt is a Parquet file of some row groups and columns of another. Their bytes are copied as they are.
type Excerpt struct {
	// Size is that of the new file.
	Size int64

	pieces []extent
	tail   []byte
}

// NewExcerpt plans one from the footer of a file that Tarn wrote. It must have at least one of the columns.
// The excerpt is sealed under name, with all of its chunks' bytes.
func NewExcerpt(file io.ReaderAt, size int64, name string, groups, fieldIDs []int) (*Excerpt, error) {
	meta, err := readMetadata(file, size)
	if err != nil {
		return nil, err
	}
	e := &Excerpt{Size: int64(len(magic))}
	own := format.FileMetaData{Version: meta.Version, CreatedBy: meta.CreatedBy, Schema: []format.SchemaElement{meta.Schema[0]}}
	var columns []int
	var sealed []unpacked
	for i, element := range meta.Schema[1:] {
		if slices.Contains(fieldIDs, int(element.FieldID)) {
			columns, own.Schema = append(columns, i), append(own.Schema, element)
			sealed = append(sealed, unpacked{id: int(element.FieldID)})
			own.ColumnOrders = append(own.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
		}
	}
	own.Schema[0].NumChildren = thrift.New(int32(len(columns)))
	for _, g := range groups {
		group := format.RowGroup{NumRows: meta.RowGroups[g].NumRows, FileOffset: e.Size, Ordinal: int16(len(own.RowGroups))}
		for at, i := range columns {
			m, err := e.take(file, meta.RowGroups[g].Columns[i].MetaData, &sealed[at])
			if err != nil {
				return nil, err
			}
			group.Columns = append(group.Columns, format.ColumnChunk{MetaData: m})
			group.TotalByteSize += m.TotalUncompressedSize
			group.TotalCompressedSize += m.TotalCompressedSize
		}
		own.RowGroups, own.NumRows = append(own.RowGroups, group), own.NumRows+group.NumRows
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &own)
	e.tail = append(binary.LittleEndian.AppendUint32(append(appendSeal(nil, footer, name, sealed), footer...), uint32(len(footer))), magic...)
	e.Size += int64(len(e.tail))
	return e, err
}

// take adds a chunk and its bloom filter, and describes them in their new place.
func (e *Excerpt) take(file io.ReaderAt, m format.ColumnMetaData, sealed *unpacked) (_ format.ColumnMetaData, err error) {
	move := func(piece extent) (shift int64) {
		content, failure := piece.read(file, nil)
		sealed.add(e.Size, content)
		err = cmp.Or(err, failure)
		shift = e.Size - piece.offset
		e.pieces, e.Size = append(e.pieces, piece), e.Size+piece.size
		return shift
	}
	shift := move(chunkExtent(&m))
	if m.DataPageOffset += shift; m.DictionaryPageOffset != 0 {
		m.DictionaryPageOffset += shift
	}
	if m.BloomFilterOffset != 0 {
		m.BloomFilterOffset += move(extent{m.BloomFilterOffset, int64(m.BloomFilterLength)})
	}
	return m, err
}

// Reader gives the excerpt's bytes, from those of the file.
func (e *Excerpt) Reader(file io.ReaderAt) io.Reader {
	parts := []io.Reader{bytes.NewReader([]byte(magic))}
	for _, piece := range e.pieces {
		parts = append(parts, io.NewSectionReader(file, piece.offset, piece.size))
	}
	return io.MultiReader(append(parts, bytes.NewReader(e.tail))...)
}
