package query

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/lake"
)

func TestAnswers(t *testing.T) {
	f := tenDays(t)
	for text, want := range map[string]string{
		`SELECT count(*) FROM "EVENTS" e JOIN main.Clicks c USING (n); -- done`:                                 "40",
		`WITH events AS (SELECT * FROM events WHERE n < 3) SELECT count(*) FROM events WHERE n > 1`:             "2",
		`WITH events AS (SELECT 1 AS n) SELECT count(*) FROM events, main.events e WHERE events.n = 1`:          "20",
		`WITH a AS (FROM events), events AS (SELECT 1) SELECT count(*) FROM a`:                                  "20",
		`WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < 3) SELECT sum(i) FROM r`:      "6",
		`SELECT count(*) FROM (WITH events AS (SELECT 1) FROM events), events`:                                  "20",
		`SELECT #3 FROM events WHERE n = 1 LIMIT 1`:                                                             "a",
		`SELECT max(c) FROM events e(a, b, c)`:                                                                  "j",
		`SELECT len(json_keys(to_json(e))) FROM events e LIMIT 1`:                                               "3",
		`SELECT count(*) FROM events NATURAL JOIN clicks`:                                                       "20",
		`SELECT max(page.upper()) FROM events`:                                                                  "J",
		`SELECT count(*) FROM events PIVOT (sum(n) FOR page IN ('a'))`:                                          "20",
		`FROM events SELECT max(page)`:                                                                          "j",
		`SELECT string_agg(column_name) FROM (DESCRIBE events)`:                                                 "timestamp,n,page",
		`SELECT max FROM (SUMMARIZE events) WHERE column_name = 'n'`:                                            "10",
		`SELECT string_agg(name) FROM (SHOW TABLES)`:                                                            "clicks,events",
		`SELECT count(*) FROM information_schema.columns WHERE table_name = 'events'`:                           "3",
		`SELECT count(*) FROM (SHOW events)`:                                                                    "3",
		`PIVOT (SELECT page, n FROM events WHERE n < 3) ON page USING sum(n)`:                                   "2 4",
		`PIVOT (SELECT page, n, 'é' AS e FROM events WHERE n < 3) ON page IN ('b'), upper(e) USING sum(n) -- c`: "4",
		`PIVOT (SELECT page FROM events WHERE n < 3) ON page -- c`:                                              "2 2",
		`PIVOT (SELECT page FROM events WHERE n < 2) ON page USING to_json(count(*));`:                          "2",
		`SELECT _source FROM events GROUP BY ALL ORDER BY 1 LIMIT 1`:                                            "early.json",
	} {
		require.Equal(t, []string{want}, f.run(text).rows, text)
	}
}

func TestStarLeavesOutSource(t *testing.T) {
	f := tenDays(t)
	for text, want := range map[string]string{
		`SELECT * FROM events`:                                                       "timestamp n page",
		`FROM events NATURAL JOIN clicks`:                                            "timestamp n page",
		`FROM events WHERE _source = 'late.json'`:                                    "timestamp n page",
		`SELECT DISTINCT *, _SOURCE FROM events`:                                     "timestamp n page _source",
		`SELECT e.*, c._source FROM events E, clicks c`:                              "timestamp n page _source",
		`SELECT * FROM events JOIN clicks c USING (n) WHERE c._source > ''`:          "timestamp n page timestamp page",
		`SELECT * FROM events JOIN clicks USING (n, _source)`:                        "timestamp n page timestamp page",
		`SELECT * FROM events SEMI JOIN clicks USING (_source)`:                      "timestamp n page",
		`SELECT min(COLUMNS(*)), max(_source) FROM events`:                           "timestamp n page max(_source)",
		`SELECT COLUMNS('_source') FROM events`:                                      "_source",
		`SELECT * EXCLUDE (_source, n) FROM events`:                                  "timestamp page",
		`SELECT * EXCLUDE (n), count(*) FROM events WHERE _source > '' GROUP BY ALL`: "timestamp page count_star()",
		`FROM (SELECT *, _source FROM events)`:                                       "timestamp n page _source",
		`FROM (FROM events WHERE _source > '') x, (SELECT 1 AS _source)`:             "timestamp n page _source",
		`SELECT sum(n + 1), n::DOUBLE, n, n FROM events GROUP BY n`:                  "sum((n + 1)) CAST(n AS DOUBLE) n n",
	} {
		require.Equal(t, want, f.run(text).columns, text)
	}
}

func TestErrors(t *testing.T) {
	f := tenDays(t)
	for text, want := range map[string]string{
		``:                                      "the query is empty",
		`SELEC 1`:                               `syntax error at or near "SELEC"`,
		`SELECT 1; SELECT 2`:                    "this is 2 statements",
		"SELECT 1\x00; SELECT 2":                "without NUL",
		`SELECT $1, 2`:                          "has a parameter",
		`DROP TABLE events`:                     "only a SELECT",
		`FROM evnts`:                            `unknown table "evnts": did you mean "events"?`,
		`WITH recent AS (SELECT 1) FROM recnt`:  `did you mean "recent"?`,
		`SELECT pge FROM events`:                `unknown column "pge": did you mean "page"?`,
		`SELECT e.source FROM events e`:         `did you mean "_source"?`,
		`SELECT totl FROM (SELECT 1 AS total)`:  `did you mean "total"?`,
		`SELECT * EXCLUDE (pge) FROM events`:    `did you mean "page"?`,
		`FROM events JOIN clicks USING (pge)`:   `did you mean "page"?`,
		`FROM events WHERE timestamp > 'never'`: "never",
		`FROM events WHERE n = 1 AND page > 1`:  "Cannot compare",
		`SELECT *, _source + 1 FROM events`:     "No function matches",
		`SELECT error('mine') FROM events`:      "Invalid Input Error: mine",
	} {
		r, err := f.try(Request{SQL: text})
		require.ErrorContains(t, err, want, text)
		require.NotRegexp(t, "parquet|field_|EXCLUDE", err.Error())
		require.Zero(t, r)
	}
}

func TestNothingWrites(t *testing.T) {
	f := tenDays(t)
	path := filepath.Join(t.TempDir(), "out.csv")
	copyOut := "COPY (SELECT 1) TO " + engine.Literal(path)
	nested := "WITH x AS (" + copyOut + ") SELECT 1"
	for _, text := range []string{
		copyOut, copyOut + "; SELECT 1", nested, "SELECT (" + nested + ")", "FROM events ORDER BY (" + nested + ")",
		"DESCRIBE " + nested, "PIVOT (" + nested + ") ON a", "PIVOT events ON page; " + copyOut,
		"WITH x AS (DELETE FROM events) SELECT 1", "FROM query(" + engine.Literal(nested) + ")",
		"FROM enable_logging(storage := 'file', storage_path := " + engine.Literal(path) + ")",
	} {
		_, err := f.try(Request{SQL: text})
		require.Error(t, err, text)
		require.Regexp(t, "^only a SELECT|is not available", err.Error(), text)
		require.NoFileExists(t, path)
	}
}

func TestDamagedFileIsNamed(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"cut short": func(b []byte) []byte { return b[:len(b)/2] },
		"page":      func(b []byte) []byte { clear(b[4:60]); return b },
		"footer":    func(b []byte) []byte { clear(b[len(b)-200 : len(b)-8]); return b },
	} {
		f := tenDays(t)
		table, err := f.lake.Table(t.Context(), "events")
		require.NoError(t, err)
		path := f.lake.Path(table.Files[3].Name)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, damage(content), 0o600))
		_, err = f.try(Request{SQL: "FROM events"})
		require.ErrorContains(t, err, "the file "+path+" of the table events is damaged", name)
		require.NotContains(t, err.Error(), table.Files[0].Name)
	}
}

func TestWithoutALake(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "none")
	l, err := lake.Open(t.Context(), dir)
	require.NoError(t, err)
	f := &fixture{t, l, engine.New(l.ScratchDir())}
	defer f.engine.Close()
	require.Equal(t, []string{"1"}, f.run("SELECT 1").rows)
	_, err = f.try(Request{SQL: "FROM events"})
	require.ErrorContains(t, err, "has no tables")
	require.NoDirExists(t, dir)
}

func TestCancelled(t *testing.T) {
	f := tenDays(t)
	ctx, cancel := context.WithCancel(t.Context())
	sink := &cancelling{cancel: cancel}
	require.ErrorIs(t, Run(ctx, f.lake, f.engine, Request{SQL: "FROM events"}, sink), context.Canceled)
	require.Len(t, sink.rows, 1)
}

type cancelling struct {
	result
	cancel func()
}

func (c *cancelling) Row(cells []engine.Cell) error {
	c.cancel()
	return c.result.Row(cells)
}
