package rollup

import (
	"database/sql"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

var sales = &schema.Table{
	Columns: []schema.Column{
		{Name: "at", Type: schema.Timestamp}, {Name: "app", Type: schema.Text}, {Name: "tags", Type: schema.JSON},
		{Name: "unit_price", Spelling: "Unit Price", Type: schema.Double}, {Name: "n", Type: schema.Long},
	},
	Roles: schema.Roles{Time: "at", App: "app"},
}

func resolved(d Definition) (Definition, error) {
	d, err := d.Resolve(sales)
	if err != nil {
		return d, err
	}
	return d.fit(sales)
}

func TestWrittenDefinitions(t *testing.T) {
	d, err := resolved(Definition{
		Table: "sales", Dimensions: []string{"N", "sign(n)", "at"}, Measures: []string{"AVG(Unit Price)", "count(*)", "sum(n * (n - unit_price))"},
		Zones: []string{"", "Asia/Kolkata"},
	})
	require.NoError(t, err)
	require.Equal(t, "count(*), count(unit_price), sum(n*(n-unit_price)), sum(unit_price) by app, n, day (also in Asia/Kolkata)", d.String())
	owner, _ := schema.Owner(d.Name())
	require.Equal(t, "sales", owner)
	require.False(t, schema.IsRollup("sales_rollup_20240101"))

	for measure, problem := range map[string]string{
		"sum(app)": "app is text", "max(tags)": "tags is json", "sum(m)": `unknown column "m"`, "median(n)": "no measure",
		"n": "no measure", "sum(n--n)": "no measure", "sum(n)+(n)": "no measure", "sum(n*2)": `unknown column "2"`, "sum()": "column",
	} {
		_, err := resolved(Definition{Measures: []string{measure}})
		require.ErrorContains(t, err, problem, measure)
	}
}

func TestServesAndMerge(t *testing.T) {
	needs := []Definition{
		{Dimensions: []string{"sign(n)"}, Measures: []string{"sum(unit_price)"}, Grain: Month},
		{Dimensions: []string{"n"}, Grain: Day, Zones: []string{"Europe/Oslo"}},
		{Measures: []string{"max(n)"}, Grain: Hour, Zones: []string{"Asia/Kolkata"}},
	}
	for i, a := range needs {
		for j, b := range needs {
			require.Equal(t, i == j, a.Serves(b), "%s for %s", a, b)
			require.True(t, a.Merge(b).Serves(b))
			require.Equal(t, a.Merge(b).Name(), b.Merge(a).Name())
		}
	}
	require.True(t, Definition{Dimensions: []string{"n"}, Grain: QuarterHour}.Serves(needs[1].Merge(needs[2])))
	require.False(t, Definition{Dimensions: []string{"n"}, Grain: Hour}.Serves(needs[2]))
}

// FuzzMeasures checks that a measure which passes is SQL that DuckDB can bind, and no more than one expression.
func FuzzMeasures(f *testing.F) {
	for _, seed := range []string{"sum(n)", "min((n-n)*unit_price)", "sum(n/*n)", "count(tags)", "max(n),(n)", "sum("} {
		f.Add(seed)
	}
	eng := engine.New("")
	f.Cleanup(func() { require.NoError(f, eng.Close()) })
	f.Fuzz(func(t *testing.T, text string) {
		d, err := resolved(Definition{Measures: []string{text}})
		for i := 0; err == nil && i < len(d.Measures); i++ {
			query := "SELECT " + measure(d.Measures[i]).termSQL() + ` AS one FROM (SELECT now() AS "at", '' AS app, '' AS tags, 1.0 AS unit_price, 1 AS n) WHERE false`
			require.NoError(t, eng.Exec(t.Context(), engine.Statement{SQL: query}), text)
		}
	})
}

func TestTheListsOfFunctionsAreDuckDBs(t *testing.T) {
	eng := engine.New("")
	defer eng.Close()
	for test, list := range map[string][]string{
		"function_type = 'aggregate'": aggregateNames,
		"stability = 'VOLATILE'":      perRowNames,
		`function_type = 'macro' AND EXISTS (FROM duckdb_functions() g WHERE g.function_type = 'aggregate' AND
			NOT contains(f.macro_definition, 'SELECT') AND regexp_matches(f.macro_definition, '(^|[^\w''])' || g.function_name || '\('))`: aggregateNames,
	} {
		query := "SELECT DISTINCT function_name FROM duckdb_functions() f WHERE NOT starts_with(function_name, '__') AND " + test
		var names []string
		require.NoError(t, eng.Query(t.Context(), engine.Statement{SQL: query}, func(rows *sql.Rows) (err error) {
			for err == nil && rows.Next() {
				names = append(names, "")
				err = rows.Scan(&names[len(names)-1])
			}
			return err
		}))
		require.NotEmpty(t, names, test)
		require.Empty(t, slices.DeleteFunc(names, func(name string) bool { return slices.Contains(list, name) }), test)
	}
}
