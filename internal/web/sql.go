package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/app"
	"tarn/internal/engine"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/schema"
	"tarn/internal/web/chart"
)

// A page shows at most so many rows and cells of a result.
const shownRows, shownCells = 1000, 20_000

func init() {
	addSection(section{Name: "SQL", Path: "/sql", Icon: "sql", Order: 50})
	handle("GET /sql", app.AnyReader, showEditor)
	handle("GET /sql/result", app.AnyReader, showResult)
	handle("GET /sql/download", app.AnyReader, downloadResult)
}

// A sqlView is all that the address of the SQL page holds.
type sqlView struct{ SQL, Timezone, Engine, Tab string }

func sqlViewOf(v *visit) sqlView {
	value := func(name string) string { return strings.TrimSpace(v.FormValue(name)) }
	return sqlView{SQL: value("q"), Timezone: value("tz"), Engine: value("engine"), Tab: value("view")}
}

// Link is the view's address at a path, with some parameters changed.
func (s sqlView) Link(path string, pairs ...any) string {
	return link(path, append([]any{"q", s.SQL, "tz", s.Timezone, "engine", s.Engine, "view", s.Tab}, pairs...)...)
}

func (s sqlView) request() query.Request {
	// A reused result has no explanation of its own.
	return query.Request{SQL: s.SQL, Engine: s.Engine, Timezone: s.Timezone, Explain: s.Tab == "explain", NoCache: s.Tab == "explain"}
}

type sqlExample struct{ Title, SQL, Tab string }

func aFewRows(table string) string { return "SELECT *\nFROM " + sqlName(table) + "\nLIMIT 100" }

// sqlExamples start a visitor off with the first table that has events.
func sqlExamples(tables []app.TableSchema) []sqlExample {
	if len(tables) == 0 {
		return nil
	}
	t := tables[0]
	for _, other := range tables {
		if _, companion := schema.Owner(other.Table); !companion && t.Roles.Event == "" && other.Roles.Event != "" {
			t = other
		}
	}
	table := sqlName(t.Table)
	examples := []sqlExample{{"A few rows of " + t.Table, aFewRows(t.Table), ""}}
	if t.Roles.Time != "" {
		examples = append(examples, sqlExample{"Rows per day",
			fmt.Sprintf("SELECT date_trunc('day', %s) AS day, count(*) AS rows\nFROM %s\nGROUP BY day\nORDER BY day", sqlName(t.Roles.Time), table), "chart"})
	}
	if t.Roles.Event != "" {
		examples = append(examples, sqlExample{"The most frequent events",
			fmt.Sprintf("SELECT %s, count(*) AS rows\nFROM %s\nGROUP BY ALL\nORDER BY 2 DESC\nLIMIT 20", sqlName(t.Roles.Event), table), "chart"})
	}
	return examples
}

func showEditor(v *visit) error {
	tables, err := v.Node.Schemas(v.Context(), v.Scope)
	if err != nil {
		return err
	}
	return v.page("sql", "SQL", struct {
		sqlView
		Text     string
		Engines  []string
		Tables   []app.TableSchema
		Examples []sqlExample
	}{sqlViewOf(v), v.FormValue("q"), v.Node.Engines(), tables, sqlExamples(tables)})
}

// A sqlResult has either a Problem or a Preview.
type sqlResult struct {
	sqlView
	*app.Preview
	Problem string
	Chart   drawing
	// ChartNote says what the chart leaves out.
	ChartNote string
}

// Numeric says of each column whether it holds numbers.
func (r sqlResult) Numeric() []bool {
	numeric := make([]bool, len(r.Columns))
	for i := range numeric {
		numeric[i] = isNumeric(r.Rows, i)
	}
	return numeric
}

// Ranking is the chart as a list, where it has one series with more labels than fit under bars.
func (r sqlResult) Ranking() (rows []rankedRow) {
	bars, ok := r.Chart.(chart.Bars)
	if !ok || len(bars.Lines) > 1 || len(bars.Labels) <= 8 || isNumeric(r.Rows, 0) || !(slices.Min(bars.Lines[0].Values) >= 0) { // nor with a NaN
		return nil
	}
	most := slices.Max(bars.Lines[0].Values)
	for i, value := range bars.Lines[0].Values {
		rows = append(rows, rankedRow{bars.Labels[i], value, value / most})
	}
	return rows
}

type rankedRow struct {
	Label        string
	Value, Share float64
}

func (r sqlResult) Elapsed() time.Duration {
	return time.Duration(r.Summary.Stats.ElapsedMS * float64(time.Millisecond))
}

func isNumeric(rows [][]engine.Cell, column int) (numeric bool) {
	for _, row := range rows {
		switch cell := row[column]; {
		case cell.Kind == engine.Number:
			numeric = true
		case cell.Kind != engine.Null && cell.Text != "NaN" && strings.TrimPrefix(cell.Text, "-") != "Infinity":
			return false
		}
	}
	return numeric
}

func showResult(v *visit) (err error) {
	r := sqlResult{sqlView: sqlViewOf(v)}
	if r.Preview, err = v.Node.Workers.Preview(v.Context(), v.Scope, r.request(), shownRows); err != nil {
		r.Problem = v.explain(err)
	} else if r.Tab == "chart" {
		r.Chart, r.ChartNote = chartOf(r.Preview)
	} else {
		r.Rows = r.Rows[:min(len(r.Rows), max(shownCells/max(len(r.Columns), 1), 10))]
	}
	return v.fragment("sql", "result", r)
}

func downloadResult(v *visit) error {
	format := output.Format(cmp.Or(v.FormValue("format"), string(output.CSV)))
	if format != output.CSV && format != output.JSONLines {
		return invalid("the format is csv or jsonl")
	}
	reply, err := v.Node.Workers.SQL(v.Context(), v.Scope, sqlViewOf(v).request(), app.Encoding{Format: format})
	if err != nil {
		return err
	}
	v.download("result."+string(format), reply)
	return nil
}
