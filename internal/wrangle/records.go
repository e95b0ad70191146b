package wrangle

import (
	"os"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// ReadParquet passes on the rows of a Parquet file as they are, for readers that want no table of events.
// A batch is valid until use returns.
func ReadParquet(path string, use func(arrow.RecordBatch) error) error {
	in, err := os.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	var batches pqarrow.RecordReader
	err = readingParquet(func() (err error) {
		batches, err = parquetBatches(in)
		return err
	})
	for more := true; more && err == nil; {
		err = readingParquet(func() error {
			more = batches.Next()
			return batches.Err()
		})
		if more && err == nil {
			err = use(batches.RecordBatch())
		}
	}
	return err
}
