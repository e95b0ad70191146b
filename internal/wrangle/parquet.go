package wrangle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/schema"
	"tarn/internal/storage"
)

// parquetBatchCells keeps a batch in the CPU's cache while it is turned into rows.
const parquetBatchCells = 128 << 10

// openParquet reads the content once for its identity, and then by columns. A pipe or a packed file is copied first.
func (r *Reader) openParquet(c *Chunk) error {
	at, seekable := r.content.Seekable()
	var scratch *storage.Scratch
	if !seekable {
		var err error
		if scratch, err = storage.NewScratch(r.wrangler.options.ScratchDir); err != nil {
			return err
		}
		at, r.cleanup = scratch, func() { _ = scratch.Close() }
	}
	for len(c.text) > 0 {
		if !seekable {
			if _, err := scratch.Append(c.text); err != nil {
				return err
			}
		}
		c.text = c.text[:0]
		if err := r.fill(c, chunkBytes); err != nil {
			return err
		}
	}
	var batches pqarrow.RecordReader
	r.next = func(c *Chunk) error {
		return readingParquet(func() error {
			if r.done = !batches.Next(); r.done {
				return batches.Err()
			}
			c.batch, c.line, c.parse = batches.RecordBatch(), r.lastLine+1, (*Worker).parseBatch
			c.batch.Retain() // the garbage collector frees it
			r.lastLine += c.batch.NumRows()
			return nil
		})
	}
	return readingParquet(func() (err error) {
		batches, err = parquetBatches(io.NewSectionReader(at, 0, r.content.Identity().Bytes))
		return err
	})
}

// readingParquet runs a call of the Parquet library, which panics on some damaged files.
func readingParquet(call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil {
			err = errors.New("the Parquet file is damaged or cut short: " + err.Error())
		}
	}()
	return call()
}

// ParquetProperties are for reading the files of other writers.
func ParquetProperties() *parquet.ReaderProperties {
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 64<<10 // else it holds whole row groups
	properties.MaxCompressedPageSize, properties.MaxUncompressedPageSize = schema.MaxParquetPageBytes, schema.MaxParquetPageBytes
	return properties
}

func parquetBatches(in parquet.ReaderAtSeeker) (pqarrow.RecordReader, error) {
	properties := ParquetProperties()
	f, err := file.NewParquetReader(in, file.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	if meta, err := withRawInt96(f.MetaData()); err != nil {
		return nil, err
	} else if f, err = file.NewParquetReader(in, file.WithReadProps(properties), file.WithMetadata(meta)); err != nil {
		return nil, err
	}
	rows := min(8192, max(256, parquetBatchCells/max(1, f.MetaData().Schema.NumColumns())))
	reader, err := pqarrow.NewFileReader(f, pqarrow.ArrowReadProperties{BatchSize: int64(rows)}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	return reader.GetRecordReader(context.Background(), nil, nil)
}

// int96ID is the field id that marks a column of Spark's and Impala's old timestamps.
const int96ID = math.MaxInt32 - 96

// withRawInt96 declares those timestamps as 12 plain bytes. The library would turn them into nanoseconds, and so
// refuse a file with the usual 9999-12-31. Inside a list they stay as they are.
func withRawInt96(meta *metadata.FileMetaData) (*metadata.FileMetaData, error) {
	meta.FileMetaData.KeyValueMetadata = nil // an Arrow schema there may name types that the library cannot read
	leaf, changed := 0, false
	for _, element := range meta.FileMetaData.Schema[1:] {
		if element.GetNumChildren() > 0 || element.Type == nil {
			continue
		}
		if column := meta.Schema.Column(leaf); column.PhysicalType() == parquet.Types.Int96 && column.MaxRepetitionLevel() == 0 {
			*element.Type, element.TypeLength, element.FieldID, changed = 7, new(int32(12)), new(int32(int96ID)), true // FIXED_LEN_BYTE_ARRAY
		}
		leaf++
	}
	if !changed {
		return meta, nil
	}
	footer, err := meta.Serialize(context.Background())
	if err != nil {
		return nil, err
	}
	return metadata.NewFileMetaData(footer, nil)
}

// parseBatch turns the chunk's columns into rows.
func (w *Worker) parseBatch(c *Chunk) error {
	columns := make([]arrowColumn, c.batch.NumCols())
	for i, values := range c.batch.Columns() {
		columns[i] = w.arrowColumn(&w.root, c.batch.Schema().Field(i), values, 1)
	}
	for row := range int(c.batch.NumRows()) {
		w.begin()
		w.problem = ""
		for i := range columns {
			columns[i].put(w, row)
		}
		raw := func() []byte { return appendArrowObject(nil, c.batch.Schema().Fields(), c.batch.Columns(), row) }
		var err error
		if line := c.line + int64(row); w.problem != "" {
			err = w.reject(line, raw(), w.problem)
		} else {
			err = w.finish(line, raw)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// arrowColumn puts the values of an array under a field.
type arrowColumn struct {
	field  *field
	values arrow.Array
	valid  []byte // nil without nulls
	value  func(row int)
}

func (c *arrowColumn) put(w *Worker, row int) {
	if c.valid != nil && c.values.IsNull(row) {
		w.putWord(c.field, kindLiteral, isNull, 0)
	} else {
		c.value(row)
	}
}
