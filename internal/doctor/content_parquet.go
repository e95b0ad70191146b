package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	parquetfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/clock"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/wrangle"
)

// readParquet reads the footer, and as many of the times as the budget has words.
func (c *content) readParquet(ctx context.Context, f source.File, budget int64) (err error) {
	in, err := f.OpenRanges()
	if err != nil {
		return err
	}
	defer in.Close()
	defer func() { // the library panics on some damaged files
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the Parquet file is damaged: %v", cause)
		}
	}()
	properties := wrangle.ParquetProperties()
	properties.BufferSize = 256 << 10 // each read may be a request to S3
	stored, err := parquetfile.NewParquetReader(io.NewSectionReader(in, 0, f.Size), parquetfile.WithReadProps(properties))
	if err != nil {
		return err
	}
	stored.MetaData().FileMetaData.KeyValueMetadata = nil // engines go by Parquet's own types
	reader, err := pqarrow.NewFileReader(stored, pqarrow.ArrowReadProperties{BatchSize: 4096}, memory.DefaultAllocator)
	if err != nil {
		return err
	}
	var names []string
	var leaves []pqarrow.SchemaField
	var visit func(prefix string, fields []pqarrow.SchemaField)
	visit = func(prefix string, fields []pqarrow.SchemaField) {
		for _, field := range fields {
			name, t := schema.ColumnName(prefix+field.Field.Name), typeOf(field.Field.Type)
			if c.addType(name, t); field.Field.Type.ID() == arrow.STRUCT {
				visit(name+".", field.Children)
			} else if field.IsLeaf() {
				names, leaves = append(names, name), append(leaves, field)
			}
		}
	}
	visit("", reader.Manifest.Fields)
	at := c.chooseTime(names, func(i int) bool { return leaves[i].Field.Type.ID() == arrow.TIMESTAMP })
	if at < 0 || stored.NumRows() == 0 {
		return nil
	}
	batches, err := reader.GetRecordReader(ctx, []int{leaves[at].ColIndex}, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for ; budget > 0 && batches.Next(); budget -= 8 * batches.RecordBatch().NumRows() {
		c.addTimes(batches.RecordBatch().Column(0))
	}
	return batches.Err()
}

func (c *content) addTimes(values arrow.Array) {
	if inside, ok := values.(*array.Struct); ok {
		c.addTimes(inside.Field(0))
		return
	}
	stamps, _ := values.(*array.Timestamp)
	for i := range values.Len() {
		switch {
		case values.IsNull(i):
		case stamps != nil:
			t := stamps.DataType().(*arrow.TimestampType)
			at := stamps.Value(i).ToTime(t.Unit)
			if c.notations[timestamp] == "" {
				c.notations[timestamp] = at.String()
			}
			var spelled *clock.Stamp
			if t.TimeZone == "" { // a wall clock's
				spelled = &clock.Stamp{Micros: at.UnixMicro()}
			}
			c.addInstant(at.UnixMicro(), spelled)
		default:
			c.addTime([]byte(values.ValueStr(i)))
		}
	}
}

// typeOf names a type so that those which engines read as one, such as integers of two widths, have one name.
func typeOf(t arrow.DataType) string {
	switch id := t.ID(); {
	case id == arrow.NULL:
		return ""
	case arrow.IsInteger(id):
		return integer
	case arrow.IsFloating(id):
		return floating
	case arrow.IsBaseBinary(id):
		return text
	case id == arrow.STRUCT || id == arrow.MAP:
		return object
	case arrow.IsListLike(id):
		return list
	case id == arrow.BOOL:
		return boolean
	case id == arrow.TIMESTAMP:
		return timestamp
	case arrow.IsDecimal(id):
		return "a decimal"
	}
	return "a " + strings.TrimRight(t.Name(), "0123456789")
}
