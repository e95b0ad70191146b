package wrangle

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
)

func TestDuckDBsLargestPagesAreRead(t *testing.T) {
	eng, path := engine.New(""), filepath.Join(t.TempDir(), "long.parquet")
	defer eng.Close()
	require.NoError(t, eng.Exec(t.Context(), engine.Statement{SQL: fmt.Sprintf(
		"COPY (SELECT range || repeat('x', 10000) AS message FROM range(9000)) TO %s (COMPRESSION uncompressed, DICTIONARY_SIZE_LIMIT 0)", engine.Literal(path))}))
	var rows int64
	require.NoError(t, ReadParquet(path, func(batch arrow.RecordBatch) error {
		rows += batch.NumRows()
		return nil
	}))
	require.EqualValues(t, 9000, rows)
}
