package query_test

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/schema"
)

func TestOnlyLargeFilesHaveTheirFootersKept(t *testing.T) {
	ctx := t.Context()
	l, err := lake.Create(ctx, t.TempDir())
	require.NoError(t, err)
	defer l.Close()
	eng := engine.NewConfined(l.ScratchDir(), engine.Confinement{Dir: l.TablesDir(), MemoryBytes: 256 << 20})
	defer eng.Close()
	def := &schema.Table{Columns: []schema.Column{{ID: 3, Name: "id", Type: schema.Text}}}
	for _, rows := range []int{110_000, 10} {
		name, change := fmt.Sprint("t", rows), &lake.Change{Def: def}
		require.NoError(t, eng.WithSession(ctx, "", func(s *engine.Session) (err error) {
			change.Add, err = l.WriteSelect(ctx, s, name, def, fmt.Sprintf("SELECT md5(range::VARCHAR) FROM range(%d)", rows), lake.Origin{})
			return err
		}))
		_, err = l.Commit(ctx, name, func(*lake.Table) (*lake.Change, error) { return change, nil })
		require.NoError(t, err)
		var out bytes.Buffer
		sink, err := output.New(output.CSV, &out, io.Discard)
		require.NoError(t, err)
		text := "SELECT current_setting('parquet_metadata_cache') AS kept FROM " + name + " WHERE id = md5('1')"
		require.NoError(t, query.Run(ctx, l, eng, query.Request{SQL: text}, sink))
		require.Equal(t, fmt.Sprintf("kept\n%t\n", rows > 10), out.String())
	}
}
