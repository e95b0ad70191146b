package output

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
)

func emptyLake(t *testing.T) (*lake.Lake, *engine.Engine) {
	l, err := lake.Open(t.Context(), t.TempDir())
	require.NoError(t, err)
	e := engine.New(l.ScratchDir())
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return l, e
}

func printed(t *testing.T, format Format, request query.Request) (stdout, stderr string) {
	t.Helper()
	var out, notes strings.Builder
	sink, err := New(format, &out, &notes)
	require.NoError(t, err)
	l, e := emptyLake(t)
	require.NoError(t, query.Run(t.Context(), l, e, request, sink))
	return out.String(), notes.String()
}

func TestJSONShape(t *testing.T) {
	out, _ := printed(t, JSON, query.Request{SQL: "SELECT 'a' AS page, range AS n FROM range(2)"})
	require.Regexp(t, `^\{"columns":\["page","n"\],"rows":\[\["a",0\],\["a",1\]\],`+
		`"stats":\{"files_read":0,"files_total":0,"rollup":null,"cached":false,"elapsed_ms":[0-9.]+\}\}\n$`, out)
	out, _ = printed(t, JSON, query.Request{SQL: "SELECT 1 WHERE false", Explain: true})
	require.True(t, json.Valid([]byte(out)), out)
	require.Contains(t, out, `"explain":[]`)
}

func TestCSV(t *testing.T) {
	out, notes := printed(t, CSV, query.Request{SQL: `SELECT NULL AS "a,b", '' AS e, E'say "x"\n' AS q, '=1' AS f, [1, 2] AS l`, Explain: true})
	require.Equal(t, "\"a,b\",e,q,f,l\n,\"\",\"say \"\"x\"\"\n\",=1,\"[1,2]\"\n", out)
	require.Contains(t, notes, "read 0 of 0 files")
}

func TestTable(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Print(&out, Table, []string{"page", "n"}, [][]any{{"東京", 5}, {"\x1b[m\n\u202e", 1234}, {nil, nil}}))
	require.Equal(t, strings.Join([]string{
		`page               n`,
		`--------------  ----`,
		`東京               5`,
		`\x1b[m\n\u202e  1234`,
		`NULL            NULL`,
	}, "\n")+"\n", out.String())

	long, _ := printed(t, Table, query.Request{SQL: "FROM range(2500)"})
	require.Equal(t, 2502, strings.Count(long, "\n"))
}

func TestPrintJSON(t *testing.T) {
	var out strings.Builder
	require.NoError(t, Print(&out, JSON, []string{"table", "rows"}, [][]any{{"a", int64(1)}, {"b", 2}}))
	require.Equal(t, `[{"table":"a","rows":1},{"table":"b","rows":2}]`+"\n", out.String())
}

func TestSave(t *testing.T) {
	l, e := emptyLake(t)
	dir := t.TempDir()
	for _, name := range []string{"r.csv", "r.jsonl", "r's.parquet"} {
		path := filepath.Join(dir, name)
		saved, err := Save(t.Context(), l, e, query.Request{SQL: "SELECT sum(9007199254740993) AS n, 'x' AS n;"}, path, false)
		require.NoError(t, err)
		require.EqualValues(t, 1, saved.Rows)
		_, err = Save(t.Context(), l, e, query.Request{SQL: "SELECT error('no')"}, path, false)
		require.Error(t, err)
		out, _ := printed(t, CSV, query.Request{SQL: "FROM " + engine.Literal(path)})
		require.Equal(t, "n,n_1\n9007199254740993,x\n", out, name)
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 3)
	_, err = Save(t.Context(), l, e, query.Request{SQL: "SELECT 1"}, filepath.Join(dir, "r.xls"), false)
	require.ErrorContains(t, err, "cannot tell the format")
}
