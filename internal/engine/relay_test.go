package engine

import (
	"errors"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// counter wants the numbers from 0 on in the first column, and has enough at its limit.
type counter struct {
	columns     []string
	rows, limit int
}

var errEnough = errors.New("enough")

func (c *counter) Begin(columns []string) error {
	c.columns = columns
	return nil
}

func (c *counter) Row(cells []Cell) error {
	if cells[0].Text != strconv.Itoa(c.rows) {
		return errors.New("out of order at " + cells[0].Text)
	}
	if c.rows++; c.rows == c.limit {
		return errEnough
	}
	return nil
}

func TestARelayedResultKeepsItsOrder(t *testing.T) {
	e, path := start(t, t.TempDir()), Literal(filepath.Join(t.TempDir(), "rows.parquet"))
	relay := func(query string, c *counter) error {
		return e.WithSession(t.Context(), "", func(s *Session) error { return s.Relay(t.Context(), query, c) })
	}
	require.NoError(t, e.Exec(t.Context(), Statement{SQL: "COPY (SELECT range AS n FROM range(300000)) TO " + path + " (ROW_GROUP_SIZE 10000)"}))
	for _, query := range []string{
		"FROM " + path,
		"SELECT 299999 - n AS a, 1 AS a FROM " + path + " ORDER BY 1; -- last",
		"SELECT n, count(*) FROM " + path + " GROUP BY n ORDER BY n",
		"SELECT n FROM " + path + " WHERE n % 2 = 1 UNION ALL SELECT n FROM " + path + " WHERE n % 2 = 0 ORDER BY 1",
	} {
		var c counter
		require.NoError(t, relay(query, &c), query)
		require.Equal(t, 300000, c.rows, query)
	}

	var empty counter
	require.NoError(t, relay("SELECT 1 AS a, 2 AS a WHERE false", &empty))
	require.Equal(t, counter{columns: []string{"a", "a"}}, empty)
	require.ErrorIs(t, relay("FROM range(1000000000000000)", &counter{limit: 5000}), errEnough, "rows come before the query ends")
}

func TestAFilteredResultIsWholeAtAnyLength(t *testing.T) {
	e := start(t, t.TempDir())
	filtered := func(query string, c *counter) error {
		return e.WithSession(t.Context(), "", func(s *Session) error { return s.Filtered(t.Context(), query, c) })
	}
	for _, rows := range []int{0, 1, fewRows, fewRows + 1, 3 * fewRows} {
		var c counter
		require.NoError(t, filtered("SELECT range AS a, 1 AS a FROM range(100000) WHERE range < "+strconv.Itoa(rows)+"; -- last", &c))
		require.Equal(t, counter{columns: []string{"a", "a"}, rows: rows}, c)
	}
	err := filtered("SELECT nothing FROM range(3) WHERE true", &counter{})
	require.ErrorContains(t, err, "nothing")
	require.NotContains(t, err.Error(), "LIMIT")
}

func TestStatementsEndAtSemicolonsOutsideStrings(t *testing.T) {
	e := start(t, t.TempDir())
	for text, want := range map[string][]string{
		"":                            {""},
		" ;; -- nothing":              {""},
		"SELECT 'é;'; FROM \"a;\";\n": {"SELECT 'é;'", `FROM "a;"`, ""},
		"SELECT 1 -- ;\n":             {"SELECT 1 -- ;\n"},
		"SELECT 1; SELECT 'a;\n":      {"SELECT 1", "SELECT 'a;\n"},
		"SELECT 1 /* ; \n":            {"SELECT 1 /* ; \n"},
	} {
		statements, rest, err := e.Statements(t.Context(), text)
		require.NoError(t, err, text)
		require.Equal(t, want, append(statements, rest), text)
	}
}
