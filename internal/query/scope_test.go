package query

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// twoApps has one file of events, in which the other app's page is no number.
func twoApps(t *testing.T) *fixture {
	f, at := tenDays(t), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, name := range []string{"views", "views_rejects", "views_sketches", schema.ProbeTable} {
		def := definition(schema.Column{Name: "timestamp", Type: schema.Timestamp},
			schema.Column{Name: "app", Type: schema.Text}, schema.Column{Name: "page", Type: schema.Text})
		def.Roles.App = "app"
		f.create(name, def, [][]any{{at, "ours", "1"}, {at, "theirs", "secret"}})
	}
	return f
}

func TestAScopeReadsOnlyTheLake(t *testing.T) {
	f := twoApps(t)
	file := filepath.Join(t.TempDir(), "x.csv")
	require.NoError(t, os.WriteFile(file, []byte("a\n1\n"), 0o600))
	for _, text := range []string{
		"FROM 'FILE'", "FROM read_csv('FILE')", "FROM read_text('FILE')", "FROM glob('FILE')", "DESCRIBE 'FILE'", "SUMMARIZE 'FILE'",
		"SELECT (SELECT max(a) FROM 'FILE')", "WITH x AS (FROM 'FILE') SELECT 1", "FROM range((SELECT a FROM 'FILE'))",
		"SELECT 1 ORDER BY (FROM 'FILE')", "SELECT 1 LIMIT (FROM 'FILE')", "VALUES ((FROM 'FILE'))", "PIVOT 'FILE' ON a",
		"PIVOT events ON page IN (SELECT a FROM 'FILE')", "SELECT sum(n) OVER (ORDER BY (FROM 'FILE')) FROM events",
		"SELECT * REPLACE ((FROM 'FILE') AS n) FROM events", "FROM events, LATERAL (FROM 'FILE')",
		`WITH "FILE" AS (FROM "FILE") FROM "FILE"`, "FROM x.csv",
		"SELECT json_serialize_plan('FROM ''FILE''')", "SELECT current_setting('temp_directory')", "SELECT ('threads').current_setting()",
		"SELECT system.main.current_setting('threads')", "SELECT pg_get_viewdef(1)",
		"FROM duckdb_views", "FROM sqlite_master", "FROM PG_SETTINGS", "FROM information_schema.views", "SHOW TABLES", "SHOW ALL TABLES",
		"FROM views_rejects", "FROM _probe", "DESCRIBE _probe",
	} {
		_, err := f.try(Request{SQL: strings.ReplaceAll(text, "FILE", file), Scope: &Scope{}})
		if strings.HasPrefix(text, "PIVOT events") { // DuckDB gives no tree for it
			require.Error(t, err, text)
		} else {
			require.ErrorIs(t, err, ErrForbidden, text)
		}
	}
	for _, text := range []string{
		"DESCRIBE events", "SUMMARIZE events", "PIVOT views ON app", "FROM range(3), unnest([1]), (VALUES (1))",
		"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) FROM r JOIN events USING (n)",
	} {
		_, err := f.try(Request{SQL: text, Scope: &Scope{}})
		require.NoError(t, err, text)
	}
	_, err := f.try(Request{SQL: "FROM views_rejects", Scope: &Scope{Rejects: true}})
	require.NoError(t, err)
}

func TestAScopeHidesOtherTables(t *testing.T) {
	f, scope := twoApps(t), &Scope{Table: "views"}
	for _, text := range []string{"FROM events", "FROM nothing", "FROM views_sketches", "FROM views WHERE EXISTS (FROM EVENTS)", "WITH events AS (FROM events) FROM events"} {
		_, err := f.try(Request{SQL: text, Scope: scope})
		require.ErrorIs(t, err, ErrForbidden, text)
	}
	r, err := f.try(Request{SQL: "SELECT count(*) FROM Views", Scope: scope})
	require.NoError(t, err)
	require.Equal(t, []string{"2"}, r.rows)
}

func TestAScopeHidesOtherApps(t *testing.T) {
	f, scope := twoApps(t), &Scope{App: "ours"}
	for text, want := range map[string]string{
		"SELECT count(*) FROM views":                               "1",
		"SELECT max(page) FROM views WHERE app = 'theirs' OR true": "1",
		"SELECT count(*) FROM views WHERE page::INT > 0":           "1",
		"SELECT count(*) FROM views a, views b":                    "1",
		"SELECT count(*) FROM views WHERE app = 'theirs'":          "0",
	} {
		r, err := f.try(Request{SQL: text, Scope: scope, Explain: true})
		require.NoError(t, err, text)
		require.Equal(t, []string{want}, r.rows, text)
		require.Zero(t, r.Stats.FilesRead)
		require.Empty(t, r.Explain)
	}
	for _, text := range []string{"FROM events", "FROM views_sketches"} {
		_, err := f.try(Request{SQL: text, Scope: scope})
		require.ErrorIs(t, err, ErrForbidden, text)
	}
	_, hidden := f.try(Request{SQL: "FROM events", Scope: scope})
	_, unknown := f.try(Request{SQL: "FROM evants", Scope: scope})
	require.EqualError(t, unknown, strings.ReplaceAll(hidden.Error(), "events", "evants"), "no error tells which tables there are")
}

func TestNoErrorQuotesAnotherAppsValue(t *testing.T) {
	f, at := twoApps(t), time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	def := definition(schema.Column{Name: "timestamp", Type: schema.Timestamp},
		schema.Column{Name: "app", Type: schema.Text}, schema.Column{Name: "page", Type: schema.Text})
	def.Roles.App = "app"
	// The values repeat, so that pages have a dictionary, and are enough for DuckDB to try its filters in other orders.
	var rows [][]any
	for range 30000 {
		rows = append(rows, []any{at, "a", "!secret"}, []any{at, "ours", "1"}, []any{at, "theirs", "secret"})
	}
	f.create("many", def, rows)
	for _, clauses := range []string{
		"WHERE page::INT = 1", "WHERE page::INT IN (1, 2)",
		"WHERE if(page = '1', true, error(page))", "WHERE app = 'ours' AND page::INT > 0", "WHERE strptime(page, '%d') IS NOT NULL",
		"WHERE page <> 'x' AND page::JSON IS NOT NULL", "JOIN (SELECT 1 AS n) ON page::INT = n", "WHERE page::INT IN (FROM range(3))",
		"WHERE page = (SELECT max(page) FROM many) AND page = (SELECT min(page) FROM many)",
		"WHERE page = (SELECT page FROM many ORDER BY page::INT DESC LIMIT 1)", "WHERE 1 = (SELECT sum(DISTINCT page::INT) FROM many)",
		"WHERE EXISTS (FROM (VALUES (1)) v(n) WHERE n = page::INT)", "WHERE len(page) + 9223372036854775806 > 0",
	} {
		r, err := f.try(Request{SQL: "SELECT count(*) FROM many " + clauses, Scope: &Scope{App: "ours"}})
		require.NoError(t, err, clauses)
		require.Equal(t, []string{"30000"}, r.rows, clauses)
	}
}

func TestEveryFunctionThatMayPryWasJudged(t *testing.T) {
	harmless := strings.Fields(`error random uuid uuidv4 uuidv7 gen_random_uuid vector_type now today ago current_date get_current_time
		get_current_timestamp transaction_timestamp txid_current current_connection_id current_query current_query_id current_transaction_id
		current_database current_schema current_schemas in_search_path duckdb_format_sql json_serialize_sql json_deserialize_sql`)
	r := newFixture(t).run(`SELECT DISTINCT function_name FROM duckdb_functions()
		WHERE function_type = 'scalar' AND NOT starts_with(function_name, '__internal') AND (stability <> 'CONSISTENT' OR regexp_matches(function_name, 'sql|plan|setting|getenv'))
		OR function_type = 'macro' AND regexp_matches(macro_definition, '(?i)duckdb_|pragma_|current_setting')`)
	require.Subset(t, slices.Concat(harmless, pryingFunctions), r.rows)
}

func TestAConfinedEngineBacksTheGuardUp(t *testing.T) {
	f := twoApps(t)
	f.engine = engine.NewConfined(f.lake.ScratchDir(), engine.Confinement{Dir: f.lake.TablesDir(), MemoryBytes: 64e6, SpillBytes: 256e6})
	defer f.engine.Close()
	require.Equal(t, []string{"20"}, f.run("SELECT count(page) FROM events").rows)
	require.Equal(t, []string{"4000000"}, f.run("SELECT count(DISTINCT hash(range)) FROM range(4000000)").rows, "it can spill")
	_, err := f.try(Request{SQL: "FROM read_blob(" + engine.Literal(f.lake.Path("tarn.db")) + ")"})
	require.ErrorContains(t, err, "Permission")
	require.ErrorContains(t, f.engine.Exec(t.Context(), engine.Statement{SQL: "SET memory_limit = '1TB'"}), "locked")
	_, err = f.try(Request{SQL: "SELECT len(list(range)) FROM range(100000000)"})
	require.ErrorIs(t, err, ErrTooHungry)
}
