package query

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/querylog"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// remembering answers as a process of its own would.
func (f *fixture) remembering(request Request) result {
	f.t.Helper()
	h := NewHistory(f.lake, f.engine)
	defer h.Flush()
	r, err := f.try(request.With(h))
	require.NoError(f.t, err, request.SQL)
	return r
}

func (f *fixture) shapes() []querylog.Shape {
	shapes, err := querylog.Read(f.t.Context(), f.lake.DB(), "")
	require.NoError(f.t, err)
	return shapes
}

func TestShapesHoldNoValuesAndStillRun(t *testing.T) {
	f := tenDays(t)
	for text, want := range map[string]string{
		"SELECT page,  sum(n) /* secret */ FROM events\nWHERE page = 'secret' GROUP BY 1 ORDER BY 2 LIMIT 777;":         `SELECT page, sum(n) FROM events WHERE page = $1 GROUP BY 1 ORDER BY 2 LIMIT $2`,
		`FROM events WHERE page IN ('secret', $$secret$$, E'secret') AND n NOT IN (-777, -778) AND n>-777`:              `FROM events WHERE page IN ($1) AND n NOT IN ( $2) AND n> $3`,
		"FROM events WHERE page LIKE 'secret'\n'secret' OR n = 1 OR n - 777 > 7.77e2":                                   `FROM events WHERE page LIKE $1 OR n = $2 OR n - $3 > $4`,
		`SELECT date_trunc('hour', timestamp), strftime(timestamp, '%Y-%m'), strftime(timestamp, 'secret') FROM events`: `SELECT date_trunc('hour', timestamp), strftime(timestamp, '%Y-%m'), strftime(timestamp, $1) FROM events`,
		`SELECT sum(CASE WHEN n > 777 THEN 1 ELSE 0 END)::DECIMAL(18, 2) AS "é$1" FROM events`:                          `SELECT sum(CASE WHEN n > $1 THEN 1 ELSE 0 END)::DECIMAL(18, 2) AS "é$1" FROM events`,
		`FROM events WHERE timestamp BETWEEN DATE '1777-01-01' AND now() - INTERVAL '777 days' + INTERVAL 777 HOUR`:     `FROM events WHERE timestamp BETWEEN DATE $1 AND now() - INTERVAL $2 + INTERVAL $3 HOUR`,
		`SELECT 'secret'::ENUM('secret') FROM events, (VALUES ('secret', 777)) USING SAMPLE 777`:                        `SELECT $1::ENUM($2) FROM events, (VALUES ($3, $4)) USING SAMPLE $5`,
		`SELECT time_bucket(INTERVAL 5 MINUTE, timestamp), time_bucket(to_days(len('secret')), timestamp) FROM events`:  `SELECT time_bucket(INTERVAL 5 MINUTE, timestamp), time_bucket(to_days(len($1)), timestamp) FROM events`,
		`PIVOT events ON page IN (secret) USING sum(n)`:                                                                 ``,
	} {
		_, err := f.lake.DB().ExecContext(t.Context(), "DELETE FROM tarn_queries")
		require.NoError(t, err)
		f.remembering(Request{SQL: text})
		shape := f.shapes()[0]
		require.Equal(t, want, shape.SQL)
		require.NotRegexp(t, `secret|\b777\b|1777`, fmt.Sprintf("%v %v", shape.Form, shape.Reads[0].Use))
		if want != "" {
			f.run(shape.Fill(func(int, querylog.Placeholder) string { return "" }))
		}
	}
}

func TestTheLogAddsUpRunsOfAShape(t *testing.T) {
	f := tenDays(t)
	const text = `SELECT sum(e.n) FROM events e, clicks WHERE e.timestamp::date BETWEEN '2025-01-01' AND '2025-01-0%d' AND e.page IN ('a', 'z', 'b')`
	for _, last := range []int{2, 4, 4} {
		f.remembering(Request{SQL: fmt.Sprintf(text, last)})
	}
	f.remembering(Request{SQL: "FROM events", Unlogged: true})
	f.remembering(Request{SQL: "DESCRIBE events"})
	shapes := f.shapes()
	require.Len(t, shapes, 1)
	shape, events := shapes[0], shapes[0].Read("events")
	require.Equal(t, []int64{3, 1, 6, 30, 30}, []int64{shape.Runs, shape.CachedRuns, events.FilesRead, events.FilesTotal, shape.Read("clicks").FilesRead})
	require.Equal(t, 80*time.Hour, events.Range)
	require.Equal(t, querylog.Use{
		Columns: []string{"timestamp", "n", "page"},
		Filters: []querylog.Filter{{Column: "timestamp", Op: ">="}, {Column: "timestamp", Op: "<"}, {Column: "page", Op: "in"}},
		Needs: []querylog.Need{{
			Definition: rollup.Definition{Table: "events", Dimensions: []string{"page"}, Measures: []string{"sum(n)"}, Grain: rollup.Day}, SourceRows: 4,
		}},
	}, events.Use)
	require.Positive(t, events.Bytes)
	require.Positive(t, shape.Elapsed)
	values := map[string]string{"events.timestamp>=": "'2025-01-02'", "events.timestamp<=": "'2025-01-03'", "events.pagein": "'c'"}
	filled := shape.Fill(func(_ int, p querylog.Placeholder) string { return values[p.Table+"."+p.Column+p.Op] })
	require.Equal(t, []string{"120"}, f.run(filled).rows)
}

func TestAResultIsReusedWhileItsDataStays(t *testing.T) {
	f := tenDays(t)
	check := func(request Request, want string, cached bool) {
		t.Helper()
		r := f.remembering(request)
		require.Equal(t, []string{want}, r.rows)
		require.Equal(t, "total", r.columns)
		require.Equal(t, cached, r.Stats.Cached)
	}
	table := func() *lake.Table {
		table, err := f.lake.Table(t.Context(), "events")
		require.NoError(t, err)
		return table
	}
	early := Request{SQL: "SELECT sum(n) AS total FROM events WHERE timestamp::date < '2025-01-03'"}
	check(early, "6", false)
	check(early, "6", true)
	check(Request{SQL: early.SQL, NoCache: true}, "6", false)
	check(Request{SQL: early.SQL, Timezone: "Asia/Tokyo"}, "4", false)
	check(Request{SQL: early.SQL, Scope: &Scope{Table: "events"}}, "6", false)

	wider := definition(append(slices.Clone(table().Def.Columns), schema.Column{Name: "new", Type: schema.Long})...)
	f.create("events", wider, [][]any{{time.Date(2025, 1, 11, 0, 0, 0, 0, time.UTC), 50}})
	check(early, "6", true)
	f.create("events", wider, [][]any{{time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC), 100}})
	check(early, "106", false)
	check(early, "106", true)

	deletes, err := table().WriteDeletes(table().Files[0], []int64{0})
	require.NoError(t, err)
	_, err = f.lake.Commit(t.Context(), "events", func(*lake.Table) (*lake.Change, error) { return &lake.Change{Add: []*lake.File{deletes}}, nil })
	require.NoError(t, err)
	check(early, "105", false)

	kept, err := filepath.Glob(f.lake.Path(resultsDir + "/*"))
	require.NoError(t, err)
	for _, path := range kept {
		require.NoError(t, os.Truncate(path, 40))
	}
	check(early, "105", false)
	check(early, "105", true)
	require.NoError(t, ForgetResults(f.lake))
	check(early, "105", false)
}

func TestAResultFollowsItsAudience(t *testing.T) {
	f := tenDays(t)
	for i, step := range []struct {
		member, sum string
		cached      bool
	}{{"a", "2", false}, {"a", "2", true}, {"b", "4", false}} {
		r := f.remembering(Request{
			SQL: "SELECT sum(n) FROM events WHERE page IN (FROM audience('x'))",
			Audiences: func(ctx context.Context, s *engine.Session, _, table string) error {
				return s.Exec(ctx, "CREATE TEMP TABLE "+table+" AS SELECT "+engine.Literal(step.member))
			},
		})
		require.Equal(t, []any{step.sum, step.cached}, []any{r.rows[0], r.Stats.Cached}, i)
	}
}

func TestNothingVolatileIsReused(t *testing.T) {
	f := tenDays(t)
	file := filepath.Join(t.TempDir(), "a.csv")
	require.NoError(t, os.WriteFile(file, []byte("a\n1\n"), 0o600))
	for _, text := range []string{
		"SELECT now() FROM events", "SELECT CURRENT_DATE FROM events", "SELECT localtime FROM events", "SELECT current_date.year() FROM events",
		"FROM events ORDER BY main.Random()", "SELECT (SELECT uuid()) FROM events", "SELECT timestamp.age() FROM events",
		"FROM events WHERE timestamp > ago(INTERVAL 1 DAY)", "SELECT list_transform([1], lambda x: random()) FROM events",
		"SELECT reservoir_quantile(n, 0.5) OVER () FROM events", "FROM events USING SAMPLE 3", "FROM events TABLESAMPLE 50%",
		"FROM events, " + engine.Literal(file), "FROM events, read_csv(" + engine.Literal(file) + ")", "FROM events, (SHOW TABLES)",
		"SELECT count(*) FROM events, range(1000000) GROUP BY n, range % 20000", // too large
	} {
		f.remembering(Request{SQL: text})
		kept, err := os.ReadDir(f.lake.Path(resultsDir))
		require.NoError(t, err)
		require.Empty(t, kept, text)
	}
}

func TestTheListOfVolatileFunctionsIsDuckDBs(t *testing.T) {
	const catalog = `SELECT function_name, stability <> 'CONSISTENT', coalesce(macro_definition, '') FROM duckdb_functions()
		WHERE stability <> 'CONSISTENT' OR function_type = 'macro'`
	word, seen := regexp.MustCompile(`\w+`), 0
	require.NoError(t, newFixture(t).engine.Query(t.Context(), engine.Statement{SQL: catalog}, func(rows *sql.Rows) error {
		for rows.Next() {
			var name, body string
			var unstable sql.NullBool
			require.NoError(t, rows.Scan(&name, &unstable, &body))
			// Calling error() gives no result to keep.
			if unstable.Bool || slices.ContainsFunc(word.FindAllString(ast.Fold(body), -1), func(w string) bool {
				return w != "error" && (slices.Contains(volatileNames, w) || slices.Contains(volatileWords, w))
			}) {
				seen++
				require.Contains(t, volatileNames, name)
			}
		}
		return nil
	}))
	require.Greater(t, seen, 20)
}

func TestResultsAreBounded(t *testing.T) {
	f := newFixture(t)
	results, now := openShelf(f.lake), time.Now()
	defer results.Close()
	names := []string{"new", "older", "oldest"}
	for i, name := range names {
		results.put(name, keptResult{})
		require.NoError(t, results.Chtimes(name, now, now.Add(-time.Duration(i)*time.Hour)))
	}
	left := func() []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return results.get(name) == nil })
	}
	results.trim(now, 2*leastResultBytes)
	require.Equal(t, names[:2], left())
	ExpireResults(f.lake, now.Add(resultLife-time.Minute))
	require.Equal(t, names[:1], left())

	require.NoError(t, ForgetResults(f.lake))
	results.put("late", keptResult{})
	after := openShelf(f.lake)
	defer after.Close()
	require.Nil(t, after.get("late"), "a query that began before must keep nothing")
}
