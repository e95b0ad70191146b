package columnar

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"tarn/internal/schema"
)

const magic = "PAR1"

// Writer writes batches as the row groups of one Parquet file, with field ids, statistics and checksummed zstd frames.
//
// It lays out pages itself, with parquet-go's encoders and footer types, because the library's writer takes values
// one by one and would look each of them up again in a dictionary that the batch already has.
type Writer struct {
	out     io.Writer
	columns []schema.Column
	sorting []format.SortingColumn
	ids     []string // the columns that get bloom filters
	groups  []format.RowGroup
	// pages holds, for the binary columns, where each page starts, so that a reader can fetch a single value.
	pages   map[*format.ColumnChunk][]format.PageLocation
	summary Summary
	// name is empty unless the file gets a seal.
	name     string
	unpacked []unpacked
}

// Summary describes a finished file.
type Summary struct {
	Rows, Bytes int64
	Columns     []Stats
}

// NewWriter starts a file with the table's columns. The caller sorts the rows as the table says.
func NewWriter(out io.Writer, table *schema.Table) *Writer {
	w := &Writer{out: out, columns: table.Columns, ids: table.Roles.IDs(), pages: map[*format.ColumnChunk][]format.PageLocation{}}
	for _, name := range table.Sort {
		w.sorting = append(w.sorting, format.SortingColumn{ColumnIdx: int32(table.Index(name)), NullsFirst: true})
	}
	for _, c := range table.Columns {
		w.summary.Columns = append(w.summary.Columns, Stats{Type: c.Type})
		w.unpacked = append(w.unpacked, unpacked{id: c.ID})
	}
	return w
}

// Bytes is how much has been written.
func (w *Writer) Bytes() int64 { return w.summary.Bytes }

// Write adds a batch as one row group.
func (w *Writer) Write(batch *Batch) error {
	if batch.Rows == 0 {
		return nil
	}
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.start(w.summary.Bytes)
	group := format.RowGroup{
		Columns:        make([]format.ColumnChunk, len(w.columns)),
		NumRows:        int64(batch.Rows),
		SortingColumns: w.sorting,
		FileOffset:     e.offset(),
		Ordinal:        int16(len(w.groups)),
	}
	for i, column := range w.columns {
		vector := &batch.Vectors[i]
		e.unpacked = &w.unpacked[i]
		meta, pages, err := e.chunk(column, vector)
		if err != nil {
			return err
		}
		stats := measure(vector)
		stats.Bytes = meta.TotalCompressedSize
		meta.Statistics.NullCount = stats.Nulls
		// Readers disagree on where NaN sorts, so a chunk that holds one has no bounds.
		if low, high, ok := stats.Bounds(); ok && stats.NaNs == 0 {
			meta.Statistics.MinValue, meta.Statistics.MaxValue = low, high
		}
		w.summary.Columns[i].merge(stats)
		group.Columns[i].MetaData = meta
		group.TotalByteSize += meta.TotalUncompressedSize
		group.TotalCompressedSize += meta.TotalCompressedSize
		if column.Type == schema.Binary {
			w.pages[&group.Columns[i]] = pages
		}
	}
	for i, column := range w.columns {
		if vector := &batch.Vectors[i]; slices.Contains(w.ids, column.Name) && len(vector.Codes) > 0 {
			e.unpacked = &w.unpacked[i]
			if err := e.bloomFilter(vector, &group.Columns[i].MetaData); err != nil {
				return err
			}
		}
		w.unpacked[i].endGroup()
	}
	w.groups = append(w.groups, group)
	w.summary.Rows += group.NumRows
	return w.emit(e.out)
}

func (w *Writer) emit(p []byte) error {
	w.summary.Bytes += int64(len(p))
	_, err := w.out.Write(p)
	return err
}

// Close writes the footer. It leaves the underlying writer open.
func (w *Writer) Close() (Summary, error) {
	var tail []byte
	if w.summary.Bytes == 0 {
		tail = []byte(magic)
	}
	for _, group := range w.groups {
		for i := range group.Columns {
			chunk := &group.Columns[i]
			if pages, ok := w.pages[chunk]; ok {
				index, err := thrift.Marshal(new(thrift.CompactProtocol), &format.OffsetIndex{PageLocations: pages})
				if err != nil {
					return Summary{}, err
				}
				chunk.OffsetIndexOffset, chunk.OffsetIndexLength = w.summary.Bytes+int64(len(tail)), int32(len(index))
				tail = append(tail, index...)
			}
		}
	}
	meta := format.FileMetaData{
		Version:   2,
		Schema:    []format.SchemaElement{{Name: "table", NumChildren: thrift.New(int32(len(w.columns)))}},
		NumRows:   w.summary.Rows,
		RowGroups: w.groups,
		CreatedBy: "tarn version 1.0.0 (build 0)", // parquet-java ignores text statistics unless it can parse this
	}
	for _, column := range w.columns {
		meta.Schema = append(meta.Schema, schemaElement(column))
		meta.ColumnOrders = append(meta.ColumnOrders, format.ColumnOrder{Value: &format.TypeDefinedOrder{}})
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &meta)
	if err != nil {
		return Summary{}, err
	}
	if w.name != "" && len(w.groups) > 0 {
		for i := 0; len(w.groups) == 1 && i < len(w.unpacked); i++ {
			w.unpacked[i].marks = nil // they would only repeat the sum
		}
		tail = appendSeal(tail, footer, w.name, w.unpacked)
	}
	tail = binary.LittleEndian.AppendUint32(append(tail, footer...), uint32(len(footer)))
	err = w.emit(append(tail, magic...))
	return w.summary, err
}

func physicalType(t schema.Type) format.Type {
	switch t {
	case schema.Bool:
		return format.Boolean
	case schema.Date:
		return format.Int32
	case schema.Long, schema.Timestamp:
		return format.Int64
	case schema.Double:
		return format.Double
	default:
		return format.ByteArray
	}
}

func schemaElement(column schema.Column) format.SchemaElement {
	element := format.SchemaElement{
		Name:           column.Name,
		FieldID:        int32(column.ID),
		Type:           thrift.New(physicalType(column.Type)),
		RepetitionType: thrift.New(format.Optional),
	}
	if column.Required {
		element.RepetitionType.Set(format.Required)
	}
	switch column.Type {
	case schema.Date:
		element.ConvertedType.Set(deprecated.Date)
		element.LogicalType.Value = &format.DateType{}
	case schema.Timestamp:
		element.ConvertedType.Set(deprecated.TimestampMicros)
		element.LogicalType.Value = &format.TimestampType{IsAdjustedToUTC: true, Unit: format.TimeUnit{Value: &format.MicroSeconds{}}}
	case schema.Unknown, schema.Text, schema.JSON:
		element.ConvertedType.Set(deprecated.UTF8)
		element.LogicalType.Value = &format.StringType{}
	default:
	}
	return element
}
