package query_test

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/schema"
)

// All other row groups are destroyed, so a look-up that read one would fail.
func TestALookUpByIDReadsOnlyItsRowGroup(t *testing.T) {
	ctx := t.Context()
	l, eng := laketest.New(t)
	def := &schema.Table{
		Columns: []schema.Column{{ID: 3, Name: "seen", Type: schema.Timestamp}, {ID: 4, Name: "app", Type: schema.Text}, {ID: 5, Name: "id", Type: schema.Text}},
		Roles:   schema.Roles{Time: "seen", App: "app", ID: "id"}, Partition: schema.Daily, Sort: []string{"app", "seen"},
	}
	change := &lake.Change{Def: def}
	require.NoError(t, eng.WithSession(ctx, "", func(s *engine.Session) (err error) {
		change.Add, err = l.WriteSelect(ctx, s, "t", def, "SELECT to_timestamp(i / 3), 'app' || i % 5, md5(i::VARCHAR)[:12] FROM range(270000) r(i)", lake.Origin{})
		return err
	}))
	table, err := l.Commit(ctx, "t", func(*lake.Table) (*lake.Change, error) { return change, nil })
	require.NoError(t, err)
	require.NoError(t, table.IndexIDs(ctx, eng))

	require.Len(t, table.Files, 2)
	require.NoError(t, os.Remove(l.Path(table.Files[1].Name)))
	content, err := os.ReadFile(l.Path(table.Files[0].Name))
	require.NoError(t, err)
	file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	require.NoError(t, err)
	require.Len(t, file.Metadata().RowGroups, 3)
	for _, group := range file.Metadata().RowGroups[1:] {
		for _, chunk := range group.Columns {
			m := chunk.MetaData
			content[cmp.Or(m.DictionaryPageOffset, m.DataPageOffset)+m.TotalCompressedSize-1]++ // in its last page
		}
	}
	require.NoError(t, os.WriteFile(l.Path(table.Files[0].Name), content, 0o600))

	const first = "'cfcd208495d5'" // of 0
	for _, condition := range []string{"id = " + first, "id IN (" + first + ", 'absent') AND app <> 'x'", "id LIKE '%8495d5'"} {
		var out bytes.Buffer
		sink, err := output.New(output.CSV, &out, io.Discard)
		require.NoError(t, err)
		err = query.Run(ctx, l, eng, query.Request{SQL: "SELECT app FROM t WHERE " + condition}, sink)
		if condition == "id LIKE '%8495d5'" {
			require.Error(t, err)
		} else {
			require.NoError(t, err, condition)
			require.Equal(t, "app\napp0\n", out.String())
		}
	}
}
