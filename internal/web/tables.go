package web

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/app"
	"tarn/internal/doctor"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/rollup"
	"tarn/internal/schema"
	"tarn/internal/web/chart"
	"tarn/internal/web/format"
)

// The pages of a table show at most so many commits, partitions, reasons and rejects.
const shownCommits, shownPartitions, shownReasons, shownRejects = 10, 366, 20, 50

func init() {
	addSection(section{Name: "Tables", Path: "/tables", Icon: "table", Order: 60, Needs: app.AllApps})
	handle("GET /tables", app.AllApps, listTables)
	handle("GET /tables/{table}", app.AllApps, tableTab("columns", nil))
	handle("GET /tables/{table}/layout", app.AllApps, tableTab("layout", layoutOf))
	handle("GET /tables/{table}/doctor", app.AllApps, tableTab("doctor", nil))
	handle("GET /tables/{table}/rollups", app.AllApps, tableTab("rollups", rollupsOf))
	handle("GET /tables/{table}/rejects", app.Admin, tableTab("rejects", rejectsOf))
	handle("GET /tables/{table}/profile", app.AllApps, showProfile)
	handle("GET /tables/{table}/advice", app.AllApps, showAdvice)
	handle("GET /tables/{table}/findings", app.AllApps, showFindings)
	handle("POST /tables/{table}/rollups/drop", app.Admin, dropRollup)
}

// A listedTable has the count of its rejects, if the key may know it.
type listedTable struct {
	app.TableSummary
	Rejects int64
}

func listTables(v *visit) error {
	tables, err := v.Node.TablesIn(v.Context(), v.Scope, false)
	if err != nil {
		return err
	}
	var list struct {
		Tables []listedTable
		Total  app.TableSummary
	}
	for _, t := range tables {
		owner, rejects := strings.CutSuffix(t.Table, schema.RejectsSuffix)
		if i := slices.IndexFunc(list.Tables, func(l listedTable) bool { return l.Table == owner }); rejects && i >= 0 {
			list.Tables[i].Rejects = t.Rows
			continue
		}
		list.Tables = append(list.Tables, listedTable{TableSummary: t})
		list.Total.Rows, list.Total.Files, list.Total.Bytes = list.Total.Rows+t.Rows, list.Total.Files+t.Files, list.Total.Bytes+t.Bytes
	}
	return v.page("tables", "Tables", list)
}

// A tablePage is what all tabs of a table share, and the tab's own data.
type tablePage struct {
	app.TableDetails
	Path, Tab, Query string
	// Owner is set for a table that follows another.
	Owner   string
	Rejects int64
	Data    any
}

// Role names what a column is to its table.
func (p tablePage) Role(column string) string {
	r := p.Roles
	if slices.Contains(strings.Split(r.ID, ","), column) {
		return "id"
	}
	return map[string]string{r.Time: "time", r.User: "user", r.App: "app", r.Event: "event"}[column]
}

func tablePageOf(v *visit) (p tablePage, err error) {
	if p.TableDetails, err = v.Node.TableIn(v.Context(), v.Scope, v.PathValue("table")); err != nil {
		return p, err
	}
	p.Path, p.Query = "/tables/"+p.Table, aFewRows(p.Table)
	p.Columns = slices.DeleteFunc(slices.Clone(p.Columns), func(c schema.Column) bool { return c.Name == schema.SourceColumn })
	if owner, ok := schema.Owner(p.Table); ok {
		p.Owner = owner
	}
	rejects, err := v.Node.TableIn(v.Context(), v.Scope, p.Table+schema.RejectsSuffix)
	if p.Rejects = rejects.Rows; err != nil && app.RefusalOf(err, app.Broken).Cause >= app.Unavailable {
		return p, err
	}
	return p, nil
}

func tableTab(tab string, data func(*visit, tablePage) (any, error)) func(*visit) error {
	return func(v *visit) error {
		p, err := tablePageOf(v)
		if p.Tab = tab; err == nil && data != nil {
			p.Data, err = data(v, p)
		}
		if err != nil {
			return err
		}
		return v.page("table", p.Table, p)
	}
}

func showProfile(v *visit) error {
	p, err := tablePageOf(v)
	if err == nil {
		p.Data, err = v.Node.Profile(v.Context(), &v.Scope, p.Table, nil)
	}
	if err != nil {
		return err
	}
	return v.fragment("table", "profile", p)
}

func showAdvice(v *visit) error {
	advice, err := v.Node.Advise(v.Context(), &v.Scope, v.PathValue("table"), 0)
	if err != nil {
		return err
	}
	return v.fragment("table", "advice", advice)
}

func showFindings(v *visit) error {
	report, err := v.Node.Doctor(v.Context(), &v.Scope, v.PathValue("table"), doctor.Shell{})
	if err != nil {
		return err
	}
	return v.fragment("table", "findings", report)
}

type tableLayout struct {
	// Measure is what the chart counts, and Span "day" or "month".
	Measure, Span, Note string
	Chart               chart.Bars
	Commits             []lake.Snapshot
}

func layoutOf(v *visit, p tablePage) (any, error) {
	partitions, err := v.Node.Partitions(v.Context(), v.Scope, p.Table)
	if err != nil {
		return nil, err
	}
	l := tableLayout{Measure: "Files", Span: "day"}
	size := func(p app.PartitionSize) int64 { return p.Files }
	switch v.FormValue("show") {
	case "rows":
		l.Measure, size = "Rows", func(p app.PartitionSize) int64 { return p.Rows }
	case "bytes":
		l.Measure, size, l.Chart.Format = "Bytes", func(p app.PartitionSize) int64 { return p.Bytes }, format.Bytes
	}
	if slices.Contains(p.Partition, "month") {
		l.Span = "month"
	}
	if len(partitions) > shownPartitions {
		partitions, l.Note = partitions[len(partitions)-shownPartitions:], fmt.Sprintf("The last %d of %d", shownPartitions, len(partitions))
	}
	l.Chart.Title, l.Chart.Lines = l.Measure+" per "+l.Span, []chart.Line{{Name: l.Measure}}
	for _, partition := range partitions {
		l.Chart.Labels = append(l.Chart.Labels, partition.Label)
		l.Chart.Lines[0].Values = append(l.Chart.Lines[0].Values, float64(size(partition)))
	}
	l.Commits, err = v.Node.History(v.Context(), p.Table)
	l.Commits = l.Commits[:min(len(l.Commits), shownCommits)]
	return l, err
}

func rollupsOf(v *visit, p tablePage) (any, error) {
	rollups, err := v.Node.Rollups(v.Context(), &v.Scope, p.Table)
	slices.SortStableFunc(rollups, func(a, b rollup.Rollup) int { return int(b.Hits - a.Hits) })
	return rollups, err
}

func dropRollup(v *visit) error {
	if err := v.Node.DropRollup(context.WithoutCancel(v.Context()), v.PostFormValue("name")); err != nil {
		return err
	}
	return v.redirect(link("/tables/"+v.PathValue("table")+"/rollups"), "The rollup is dropped.")
}

type tableRejects struct {
	Reason, Query string
	Reasons       []rejectReason
	// Rows have a reason, a source and the raw text.
	Rows [][]engine.Cell
}

type rejectReason struct {
	Text  string
	Count float64
}

func rejectsOf(v *visit, p tablePage) (any, error) {
	r, table, where := tableRejects{Reason: v.FormValue("reason")}, sqlName(p.Table+schema.RejectsSuffix), ""
	if p.Rejects == 0 {
		return r, nil
	} else if r.Reason != "" {
		where = "\nWHERE reason = " + engine.Literal(r.Reason)
	}
	ask := func(sql string, rows int) (*app.Preview, error) {
		return v.Node.Workers.Preview(v.Context(), v.Scope, query.Request{SQL: fmt.Sprint(sql, " LIMIT ", rows), Unlogged: true}, rows)
	}
	reasons, err := ask("SELECT reason, count(*) FROM "+table+" GROUP BY 1 ORDER BY 2 DESC, 1", shownReasons)
	if err != nil {
		return nil, err
	}
	for _, row := range reasons.Rows {
		r.Reasons = append(r.Reasons, rejectReason{row[0].Text, cellNumber(row[1])})
	}
	rows, err := ask("SELECT reason, source, left(raw, 2001) FROM "+table+where+" ORDER BY source DESC, line", shownRejects)
	if err != nil {
		return nil, err
	}
	r.Rows, r.Query = rows.Rows, "SELECT *\nFROM "+table+where
	return r, nil
}
