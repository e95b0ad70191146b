package engines

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/engine/remote"
	"tarn/internal/engine/trinosql"
	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

// world is a lake on PostgreSQL and S3, a real Trino that could write to it, and Athena's API in front of that.
type world struct {
	*site
	athena   *athenaServer
	settings string
}

func TestRealTrino(t *testing.T) {
	testenv.Long(t)
	bucket, _ := testenv.Bucket(t)
	database := testenv.Postgres(t)
	trino := testenv.Trino(t, database)
	w := &world{site: &site{tarntest.New(t)}, athena: startAthena(t, trino)}
	w.settings = fmt.Sprintf("storage: %s\ndatabase: %s\nengines:\n  trino: %s\n  athena: %s\n", bucket, database, strings.Replace(trino, "//", "//ann%40example.com@", 1), athenaURL)
	w.configure("%s", w.settings)
	w.Run("load", "events", w.Write(".jsonl", events()))
	w.Run("table", "delete", "events", "--where", "n % 17 = 0")
	for _, part := range []struct {
		name string
		test func(*world)
	}{
		{"types", (*world).types}, {"layouts", (*world).layouts}, {"zones", (*world).zones}, {"files", (*world).files},
		{"keys", (*world).keys}, {"reuse", (*world).reuse}, {"audiences", (*world).audiences}, {"jobs", (*world).jobs},
	} {
		t.Run(part.name, func(sub *testing.T) {
			defer func() { w.T = t }()
			w.T = sub
			part.test(w)
		})
	}
}

// events lie on twelve days of eight months, one of which has Oslo's repeated hour.
func events() string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var lines strings.Builder
	for n := range 3000 {
		day := time.Date(2024, 10, 27, 0, 0, 0, 0, time.UTC).AddDate(0, 0, -20*random.IntN(12))
		fmt.Fprintf(&lines, `{"timestamp":%q,"user_id":"%s%d","app":%q,"event":%q,"n":%d,"price":%d.5,"country":%s,"tags":%s,"traits":{"plan":%s}}`+"\n",
			day.Add(time.Duration(random.Int64N(86400e6))*time.Microsecond).Format(time.RFC3339Nano), pick("u", "é'"), random.IntN(200),
			pick("shop", "blog"), pick("view", "view", "cart", "buy"), n, random.IntN(5), pick(`"NO"`, `"d'I"`, "null"), pick(`["a"]`, `["a","b"]`, "null"), pick(`"pro"`, `"free"`, "null"))
	}
	return lines.String()
}

// agree requires DuckDB's answer from both other engines.
func (w *world) agree(text string, flags ...string) {
	w.Helper()
	want := w.sql("duckdb", text, flags...)
	require.Greater(w, len(want.Rows), len("[[0]]"), text)
	for _, engine := range remotes {
		got := w.sql(engine, text, flags...)
		assert.Equal(w, engine, got.Stats.Engine)
		assert.Equal(w, want.Columns, got.Columns, text)
		assert.Equal(w, string(want.Rows), string(got.Rows), "%s: %s", engine, text)
	}
}

func (w *world) types() {
	file := filepath.Join(w.Dir, "kinds.parquet")
	w.Run("sql", "--output", file, `SELECT * FROM (VALUES
		(1, true, 9223372036854775807, 0.1::DOUBLE, DATE '1969-12-31', TIMESTAMPTZ '1950-01-02 03:04:05.678901Z', 'é😀 "q" \ <', '\x00\xFFa\x27'::BLOB, 1),
		(2, false, -9223372036854775808, 1e300, DATE '2024-02-29', TIMESTAMPTZ '2024-10-27 01:30:00Z', repeat('é', 100), ''::BLOB, 2),
		(3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 3), (4, true, 0, 'NaN', NULL, NULL, '', NULL, 4), (5, true, 0, '-Infinity', NULL, NULL, 'null', NULL, 5)
		) v(k, yes, whole, part, born, seen, words, bytes, widened)`)
	w.Run("load", "kinds", file, "--time", "none")
	w.Run("load", "kinds", w.Write(".jsonl", `{"k":6,"widened":1.5,"list":[1.10,{"z":12345678901234567890123,"a":null}],"nothing":null}`))
	w.Run("table", "delete", "kinds", "--where", "k = 3")
	w.agree("SELECT * FROM kinds ORDER BY k")
	w.agree("SELECT k, _source FROM kinds WHERE widened > 1.2 AND words >= 'éé' OR part < 0 OR born < DATE '1970-01-01' ORDER BY k DESC")
	w.agree("SELECT 1.50 AS a, 100.0 AS b, CAST(0.1 AS real) AS c, TIMESTAMP '2024-07-01 12:00:00.5' AS d, NULL AS e, 1e-9 AS f", "--timezone", "Europe/Oslo")
	w.agree("SELECT * FROM events ORDER BY n DESC") // three of Athena's pages

	const nested = `SELECT ARRAY[1, NULL], CAST(ROW('a', ARRAY[DATE '2024-01-02']) AS ROW(x varchar, y ARRAY(date))), MAP(ARRAY['k'], ARRAY[1.50]), JSON '{"a":[]}', ARRAY[]`
	assert.Equal(w, `[[[1,null],{"x":"a","y":["2024-01-02"]},{"k":1.5},{"a":[]},[]]]`, w.rows("trino", nested))
	assert.Equal(w, []string{"k"}, w.sql("trino", "SELECT k FROM kinds WHERE false").Columns)
}

func (w *world) layouts() {
	rows := func(from int) string {
		var lines strings.Builder
		for n := from; n < from+40; n++ {
			fmt.Fprintf(&lines, `{"time":"2024-0%d-01T0%d:00:00Z","n":%d,"place":%s,"paid":%t,"due":"2024-01-0%d"}`+"\n", 1+n%2, n%3, n, []string{`"a/b é"`, "null", `""`, `"c"`}[n%4], n%5 == 0, 1+n%2)
		}
		return w.Write(".jsonl", lines.String())
	}
	// Each layout takes over the rows of the one before, and the table keeps all their specs.
	for i, layout := range []string{`partition: [hour, paid]`, `partition: [month, place, due], sort: none`, `partition: [day, "bucket(2, n)", "bucket(2, place)"], sort: [n]`} {
		w.Run("apply", "--force", w.Write(".yaml", "tables: {laid: {time: time, columns: {n: long, place: text, paid: boolean, due: date}, "+layout+"}}"))
		w.Run("load", "laid", rows(40*i))
		w.Run("table", "delete", "laid", "--where", fmt.Sprintf("n %% 13 = %d", i+3))
		w.agree(`SELECT * FROM laid UNION ALL SELECT * FROM laid WHERE place = 'a/b é' AND time < TIMESTAMP '2024-01-01 02:00:00'
			UNION ALL SELECT * FROM laid WHERE n = 7 UNION ALL SELECT * FROM laid WHERE place IS NULL AND paid AND due = DATE '2024-01-02' ORDER BY n`)
	}
	assert.Len(w, w.sql("trino", "SELECT * FROM tarn.tarn.laid LIMIT 0").Columns, 6, "the declaration has left no field behind")
	// A column that has split files is widened, and so loses its field id.
	w.Run("apply", "--force", w.Write(".yaml", "tables: {laid: {partition: [day]}}"))
	w.Run("load", "laid", w.Write(".jsonl", `{"time":"2024-01-01T00:00:00Z","n":0.5}`))
	require.Contains(w, w.rows("duckdb", "SELECT typeof(n) FROM laid LIMIT 1"), "DOUBLE")
	w.agree("SELECT * FROM laid ORDER BY n")
}

func (w *world) zones() {
	oslo := []string{"--timezone", "Europe/Oslo"}
	w.agree(`WITH events AS (SELECT * FROM events WHERE event <> 'cart') SELECT date_trunc('day', e.timestamp) AS d, hour(e.timestamp) AS h, count(*) AS c, max(e.timestamp) AS m
		FROM events e GROUP BY 1, 2 ORDER BY 1, 2;`, oslo...)
	const lastDay = "SELECT timestamp, n FROM events WHERE timestamp >= TIMESTAMP '2024-10-27 01:00:00' ORDER BY timestamp"
	bounded := w.sql("trino", lastDay, append(oslo, "--explain")...)
	assert.Equal(w, string(w.sql("duckdb", lastDay, oslo...).Rows), string(bounded.Rows))
	assert.Contains(w, bounded.Plan, "tarn.events")
	assert.Less(w, 4*bounded.Stats.BytesRead, w.sql("trino", "SELECT timestamp, n FROM events", oslo...).Stats.BytesRead, "the bound prunes files")

	assert.Contains(w, w.fails("sql", "--engine", "trino", "SELECT 1,\n nope FROM events"), "trino: line 2: Column 'nope' cannot be resolved")
	assert.Contains(w, w.fails("sql", "--engine", "trino", "SELECT 1 FROM event"), `"events"`)
}

func (w *world) files() {
	const text = "SELECT k.*, 1.50 AS exact, TIMESTAMP '2024-07-01 12:00:00' AS clock FROM kinds k ORDER BY k"
	saved := func(engine, extension string) string {
		file := filepath.Join(w.Dir, engine+extension)
		w.Run("sql", "--engine", engine, "--timezone", "Europe/Oslo", "--output", file, text)
		if extension == ".parquet" {
			return w.rows("duckdb", "FROM '"+file+"'") + w.rows("duckdb", "DESCRIBE FROM '"+file+"'")
		}
		content, err := os.ReadFile(file)
		require.NoError(w, err)
		return string(content)
	}
	assert.Equal(w, saved("duckdb", ".csv"), saved("trino", ".csv"))
	for _, engine := range remotes {
		assert.Equal(w, saved("duckdb", ".parquet"), saved(engine, ".parquet"))
	}
}

func (w *world) keys() {
	all, oneTable, oneApp := w.Key("read"), w.Key("read", "--table", "events"), w.Key("read", "--app", "shop")
	server, before := w.Serve("--roles", "query"), w.rows("duckdb", "SELECT count(*) FROM events")
	for _, engine := range remotes {
		got, err := server.Call(w.Context(), oneTable, "/api/sql", sqlBody(engine, "SELECT count(e.n) FROM events e"))
		require.NoError(w, err)
		assert.JSONEq(w, before, string(tarntest.Decode[answer](w, got).Rows))
		for _, c := range []struct{ key, text, want string }{
			{all, "DELETE FROM tarn.tarn.events", "400"},
			{all, "WITH x AS (DELETE FROM tarn.tarn.events) SELECT 1", "400"},
			{all, "WITH x AS (SELECT 1) DELETE FROM events", "400"},
			{all, "SELECT * FROM system.runtime.queries", "403"},
			{all, "SELECT * FROM TABLE(sequence(1, 2))", "403"},
			{all, `SELECT * FROM "events$files"`, "404"},
			{all, `SELECT "$path" FROM events`, "400"},
			{oneTable, "SELECT * FROM kinds", "403"},
			{oneTable, "SELECT * FROM tarn.kinds", "403"},
			{oneTable, "SELECT * FROM (WITH kinds AS (SELECT 1) SELECT 1), kinds", "400"}, // which Tarn takes for the query's own
			{oneApp, "SELECT count(*) FROM events", "403"},
		} {
			_, err := server.Call(w.Context(), c.key, "/api/sql", sqlBody(engine, c.text))
			require.Error(w, err, c.text)
			assert.Equal(w, c.want, err.Error()[:3], "%s: %s: %v", engine, c.text, err)
		}
	}
	assert.Equal(w, before, w.rows("trino", "SELECT count(*) FROM tarn.tarn.events"), "the owner may name any table")
	assert.Equal(w, `[["ann@example.com"]]`, w.rows("trino", "SELECT current_user"))

	// The confinement holds without the guess that gives the clear errors, also in a session that has a catalog.
	athena, err := remote.Settings{Athena: athenaURL}.Open(remote.Athena)
	require.NoError(w, err)
	for _, text := range []string{"SELECT 1 FROM tarn.kinds", `SELECT 1 FROM (VALUES 1), ("tarn" . tarn/**/.kinds)`, "TABLE tarn.kinds", "SELECT 1 FROM TABLE(sequence(1, 2))"} {
		s, err := trinosql.Read(text)
		require.NoError(w, err)
		_, err = athena.Texts(w.Context(), remote.Query{SQL: "SELECT 1 FROM " + s.Subquery(false)})
		require.NoError(w, err, text)
		_, err = athena.Texts(w.Context(), remote.Query{SQL: "SELECT 1 FROM " + s.Subquery(true)})
		require.ErrorContains(w, err, "SYNTAX_ERROR", text)
	}
}

func (w *world) reuse() {
	const count = "SELECT count(*) FROM kinds"
	first := w.sql("athena", count)
	assert.False(w, first.Stats.Cached)
	assert.True(w, w.sql("athena", count).Stats.Cached)
	assert.False(w, w.sql("athena", count, "--no-cache").Stats.Cached)
	w.Run("load", "kinds", w.Write(".jsonl", `{"k":7}`))
	assert.Equal(w, "[[6]]", w.rows("athena", count))

	assert.Contains(w, w.fails("sql", "--engine", "trino", "SELECT 1 FROM tarn.tarn.kinds FOR VERSION AS OF 12345678901"), "this lake's catalog", "as a lost snapshot is known")

	asked := len(w.athena.since(0))
	w.sql("athena", "SELECT count(*) FROM tarn.kinds")
	w.sql("athena", "SELECT count(*), now() FROM kinds")
	for _, e := range w.athena.since(asked) {
		assert.False(w, e.reuse, e.sql)
	}
}

var window = regexp.MustCompile(`"timestamp" >= TIMESTAMP '(.*?) UTC' AND "timestamp" < TIMESTAMP '(.*?) UTC'`)

func (w *world) audiences() {
	type result struct {
		Estimate, Lower, Upper int64
		Breakdown              []object
	}
	size := func(definition string, flags ...string) result {
		return tarntest.Decode[result](w, w.Run(append([]string{"audience", "size", "events", definition}, flags...)...).Out)
	}
	for _, c := range [][]string{
		{`{event: view, min_count: 4, max_count: 5}`},
		{`{event: buy, having: "sum(price) / 2 > 3", where: "n > 100 AND price >= 1.5 AND n / 2 <> 70"}`},
		{`{sequence: [{event: cart, attrs: {tags: b}}, {event: buy, attrs: {country: ["d'I", null]}}], within: 70d}`},
		{`{event: buy, from: 2024-09-17, to: 2024-10-27, traits: {plan: pro}}`, "--by", "country", "--timezone", "Europe/Oslo"},
		// With a budget the scan is hashed, and meets stored sketches.
		{`{except: [{event: buy}, {event: cart, where: "price > 2"}]}`, "--budget", "10m"},
	} {
		want := size(c[0], c[1:]...)
		require.Positive(w, want.Estimate, c[0])
		assert.Equal(w, want, size(c[0], append(c[1:], "--engine", "trino")...), c[0])
	}

	const often = `{event: buy, min_count: 3}`
	want := w.Run("audience", "members", "events", often).Out
	asked := len(w.athena.since(0))
	w.configure("%s  audiences: athena", w.settings)
	defer w.configure("%s", w.settings)
	got := w.Run("audience", "members", "events", often).Out
	assert.Equal(w, tarntest.Decode[answer](w, want).Rows, tarntest.Decode[answer](w, got).Rows)
	require.Len(w, w.athena.since(asked), 4)
	for _, e := range w.athena.since(asked) {
		ends := window.FindStringSubmatch(e.sql)
		start, _ := time.Parse(time.DateTime, ends[1])
		end, _ := time.Parse(time.DateTime, ends[2])
		assert.Equal(w, 60*24*time.Hour, end.Sub(start))
	}
}

func (w *world) jobs() {
	const job = `
  %[1]s: {interval: day, timezone: Europe/Oslo, engine: %[1]s, into: by_%[1]s, sql: "SELECT CAST($start AS date) AS d, app, count(*) AS c, sum(price) AS total,
    min(timestamp) AS first FROM events WHERE timestamp >= $start AND timestamp < $end GROUP BY app"}`
	w.Run("apply", w.Write(".yaml", "jobs:"+fmt.Sprintf(job, "duckdb")+fmt.Sprintf(job, "trino")))
	result := func(engine string) string {
		w.Run("job", "run", engine, "--from", "2024-10-07", "--to", "2024-10-09")
		return w.rows("duckdb", "FROM by_"+engine+" ORDER BY ALL") + w.rows("duckdb", "DESCRIBE by_"+engine)
	}
	want := result("duckdb")
	require.Contains(w, want, "2024-10-08")
	assert.Equal(w, want, result("trino"))
	assert.Contains(w, w.fails("apply", w.Write(".yaml", "jobs: {bad: {interval: day, engine: trino, into: bad, sql: SELECT nope FROM events}}")), "'nope' cannot be resolved")
}
