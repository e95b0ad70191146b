package web

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tarn/internal/anomaly"
	"tarn/internal/app"
	"tarn/internal/explore"
	"tarn/internal/web/chart"
	"tarn/internal/web/format"
)

const anomaliesPath = "/anomalies"

func init() {
	addSection(section{Name: "Anomalies", Path: anomaliesPath, Icon: "anomaly", Order: 40})
	handle("GET "+anomaliesPath, app.AnyReader, showAnomalies)
	handle("GET /anomalies/causes", app.AnyReader, showCauses)
}

func findingTitle(f anomaly.Finding) string {
	if f.Expected == 0 {
		return explore.Label(f.Kind) + " from none"
	}
	return explore.Label(f.Kind) + " of " + format.Percent(math.Round(100*math.Abs(f.Change))/100)
}

// findingAddress shows a view's anomalies with this one explained.
func findingAddress(view explore.View, f anomaly.Finding) string {
	view.Grain, view.Compare, view.Top = "", false, 0
	return addressAt(anomaliesPath, view, f)
}

func addressAt(path string, view explore.View, f anomaly.Finding) string {
	return viewAddress(path, view) + "&at=" + string(explore.Between(f.From, f.To))
}

type anomaliesPage struct {
	viewControls
	Measure  explore.Measure
	Chart    chart.Series
	Note     string
	Findings []findingRow
	// Chosen is the finding to explain, or nil.
	Chosen *findingRow
	// Alerts is nil for a key that may not see them.
	Alerts *[]alertRow
}

type findingRow struct {
	anomaly.Finding
	Title, Period, Link, Causes, Actual, Expected string
	Chosen                                        bool
}

func showAnomalies(v *visit) error {
	page, err := newAnomaliesPage(v)
	switch {
	case err != nil:
		return showViewProblem(v, anomaliesPath, err)
	case v.wantsPart():
		return v.fragment("anomalies", "main", page)
	}
	return v.page("anomalies", "Anomalies", page)
}

func newAnomaliesPage(v *visit) (page anomaliesPage, err error) {
	x := v.Node.Explorer(v.Scope)
	start := func(o *explore.Outline) explore.View {
		return explore.View{Table: o.Table, Measures: []explore.Measure{explore.Count}, Range: "14d"}
	}
	if page.viewControls, err = openView(v, x, anomaliesPath, start); err != nil {
		return page, err
	}
	if v.may(app.WholeLake) {
		alerts, err := v.Node.Alerts(v.Context())
		if err != nil {
			return page, err
		}
		page.Alerts = new(alertRows(alerts))
	}
	if page.Plan == nil {
		return page, nil
	}
	page.Measure, page.View.Measures = page.View.Measures[0], page.View.Measures[:1]
	report, err := x.Anomalies(v.Context(), page.View)
	if err != nil {
		return page, err
	}
	page.Note, page.Chart = report.Note, reportChart(page.Plan, page.View, report)
	for _, f := range slices.Backward(report.Findings) {
		page.Findings = append(page.Findings, page.row(f))
	}
	page.choose(explore.Range(v.FormValue("at")))
	return page, nil
}

func (p *anomaliesPage) row(f anomaly.Finding) findingRow {
	f.From, f.To = f.From.In(p.Plan.Zone), f.To.In(p.Plan.Zone)
	return findingRow{
		Finding: f, Title: findingTitle(f), Period: periodText(explore.Span{From: f.From, To: f.To}), Link: findingAddress(p.View, f),
		Causes: addressAt("/anomalies/causes", p.View, f),
		Actual: measureFormat(p.Measure)(f.Actual), Expected: usualText(p.Measure, f.Actual, f.Expected),
	}
}

// usualText has no fraction where what was counted has none.
func usualText(m explore.Measure, actual, expected float64) string {
	if m.Counts() && actual == math.Round(actual) && expected >= 10 {
		expected = math.Round(expected)
	}
	return measureFormat(m)(expected)
}

// choose takes the finding that overlaps some hours, since one that goes on grows. If none is named it takes the largest.
func (p *anomaliesPage) choose(at explore.Range) {
	if span, err := at.Span(p.Plan.Zone); err == nil {
		i := slices.IndexFunc(p.Findings, func(f findingRow) bool { return f.From.Before(span.To) && f.To.After(span.From) })
		if i < 0 { // the range has moved on, and the hours can still be explained
			row := p.row(anomaly.Finding{From: span.From, To: span.To})
			row.Title, p.Chosen = "", &row
			return
		}
		p.Chosen = &p.Findings[i]
	} else if len(p.Findings) > 0 {
		size := func(f findingRow) float64 { return math.Abs(f.Change) * f.To.Sub(f.From).Hours() }
		largest := slices.MaxFunc(p.Findings, func(a, b findingRow) int { return cmp.Compare(size(a), size(b)) })
		p.Chosen = &p.Findings[slices.Index(p.Findings, largest)]
	} else {
		return
	}
	p.Chosen.Chosen = true
}

// ExploreLink opens the same rows and range.
func (p anomaliesPage) ExploreLink() string { return viewAddress(explorePath, p.View) }

func reportChart(p *explore.Plan, view explore.View, report *anomaly.Report) chart.Series {
	m := report.Measure
	c := chart.Series{Title: m.Label(), Format: measureFormat(m), Lines: []chart.Line{{Name: m.Label()}}}
	for _, point := range report.Points {
		complete := !point.Time.Add(time.Hour).After(report.Complete)
		if !complete && !point.Time.Before(p.Until) {
			break
		} else if !complete {
			c.Filling++
		}
		c.Times, c.Lines[0].Values = append(c.Times, point.Time.In(p.Zone)), append(c.Lines[0].Values, float64(point.Value))
	}
	markChart(&c, explore.Hour, view, report)
	return c
}

type causesPart struct {
	Causes []causeRow
	// Whole is "drop" or "rise".
	Whole     string
	HasShares bool
	// Chart is the first cause's own series, in the days around the finding.
	Chart chart.Series
}

type causeRow struct {
	Chips                           []filterChip
	Share                           float64
	Percent, Link, Actual, Expected string
}

func showCauses(v *visit) error {
	view, err := askedView(v)
	if err != nil {
		return err
	}
	x := v.Node.Explorer(v.Scope)
	plan, err := x.Plan(v.Context(), view)
	if err != nil {
		return err
	}
	span, err := explore.Range(v.FormValue("at")).Span(plan.Zone)
	if err != nil {
		return invalid("%v", err)
	}
	explained, err := x.ExplainHours(v.Context(), view, span)
	if err != nil {
		return err
	}
	m, causes, around := plan.Measures[0], explained.Causes, plan.Settled(view)
	if around.Range = explore.Days(span.From.AddDate(0, 0, -2), span.To.AddDate(0, 0, 1)); span.To.AddDate(0, 0, 1).After(plan.Outline.Last) {
		around.Range = explore.Days(span.From.AddDate(0, 0, -3), span.To)
	}
	part := causesPart{Whole: explained.Noun(), HasShares: anomaly.HasShares(m)}
	for _, c := range causes {
		part.Causes = append(part.Causes, causeRow{
			Chips: viewControls{View: explore.View{Filters: c.Filters}}.Chips(), Share: c.Share, Link: viewAddress(explorePath, around.Narrowed(c.Filters...)),
			Percent: format.Percent(math.Round(100*c.Share) / 100), Actual: measureFormat(m)(c.Actual), Expected: usualText(m, c.Actual, c.Expected),
		})
	}
	if len(causes) > 0 {
		first := around.Narrowed(causes[0].Filters...)
		if report, err := x.Anomalies(v.Context(), first); err == nil {
			part.Chart = reportChart(&explore.Plan{Zone: plan.Zone, Until: plan.Outline.Last}, first, report)
			part.Chart.Size, part.Chart.Marks = chart.Small, []chart.Mark{{From: span.From, To: span.To, Label: "The hours in question"}}
		}
	}
	return v.fragment("anomalies", "causes", part)
}

type alertRow struct {
	app.AlertStatus
	Link  string
	Chips []filterChip
	// Latest is the last finding that was sent, or empty.
	Latest viewLink
}

func alertRows(alerts []app.AlertStatus) (rows []alertRow) {
	for _, a := range alerts {
		view := a.View
		view.Range = "14d"
		row := alertRow{AlertStatus: a, Link: viewAddress(anomaliesPath, view), Chips: viewControls{View: view}.Chips()}
		if len(a.Sent) > 0 {
			f := a.Sent[0].Finding
			view.Range = explore.Days(f.From.AddDate(0, 0, -7), f.To.AddDate(0, 0, 1))
			row.Latest = viewLink{Label: findingTitle(f) + ", " + format.Ago(f.From), Link: findingAddress(view, f)}
		}
		rows = append(rows, row)
	}
	return rows
}
