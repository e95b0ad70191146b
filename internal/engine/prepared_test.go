package engine

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// often runs a query after some statements, which may be empty.
func often(t *testing.T, e *Engine, zone, before, query string) (string, error) {
	var row firstRow
	err := e.WithSession(t.Context(), zone, func(s *Session) error {
		if before != "" {
			require.NoError(t, s.Exec(t.Context(), before))
		}
		return s.StreamOften(t.Context(), query, &row)
	})
	return row.json, err
}

func TestAPreparedQueryRunsAnewEachTime(t *testing.T) {
	e, path := start(t, t.TempDir()), Literal(filepath.Join(t.TempDir(), "rows.parquet"))
	for _, rows := range []int{3, 5000} {
		require.NoError(t, e.Exec(t.Context(), Statement{SQL: fmt.Sprintf("COPY (FROM range(%d)) TO %s", rows, path)}))
		got, err := often(t, e, "", "", "SELECT count(*) AS n FROM read_parquet("+path+")")
		require.NoError(t, err)
		require.JSONEq(t, fmt.Sprintf(`{"n":%d}`, rows), got)
		require.Len(t, e.prepared.all, 1)
	}
}

func TestAPreparedQueryKeepsToItsSession(t *testing.T) {
	e := start(t, t.TempDir())
	const hour = "SELECT hour(TIMESTAMPTZ '2025-01-05 01:00:00Z') AS v"
	for range 2 {
		for _, c := range []struct{ zone, before, query, want string }{
			{"", "", hour, `1`},
			{"Europe/Oslo", "", hour, `2`},
			{"", "SET TimeZone = 'Asia/Tokyo'", hour, `10`},
			{"", "CREATE TEMP VIEW own AS SELECT 1 AS v", "FROM own", `1`},
			{"", "CREATE TEMP VIEW own AS SELECT 'other' AS v", "FROM own", `"other"`},
			{"", "", "SELECT INTERVAL 36 HOUR AS v", `"36:00:00"`},
		} {
			got, err := often(t, e, c.zone, c.before, c.query)
			require.NoError(t, err)
			require.JSONEq(t, `{"v":`+c.want+`}`, got, c)
		}
		_, err := often(t, e, "", "", "FROM own")
		require.ErrorContains(t, err, "does not exist")
	}
}

func TestPreparedQueriesAreFewAndEndWithTheEngine(t *testing.T) {
	e := New(t.TempDir())
	for i := range maxPrepared + 5 {
		_, err := often(t, e, "", "", fmt.Sprint("SELECT ", i))
		require.NoError(t, err)
	}
	_, err := often(t, e, "", "", "SELECT error('no') FROM range(1)")
	require.Error(t, err)
	require.Equal(t, maxPrepared, e.db.Stats().OpenConnections)
	require.NoError(t, e.Close())
	require.Zero(t, e.db.Stats().OpenConnections)
}
