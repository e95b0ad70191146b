package web

import (
	"context"
	"math"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/anomaly"
	"tarn/internal/app"
	"tarn/internal/explore"
	"tarn/internal/web/chart"
	"tarn/internal/web/format"
)

// An amountText is a measure's value, and how it has changed from the period before.
type amountText struct {
	Short, Full string
	// Change is empty unless the view compares, and Trend is its class.
	Change, Trend, Before string
}

func measureFormat(m explore.Measure) func(float64) string {
	if m.Rate() {
		return format.Percent
	}
	return format.Number
}

func shortText(m explore.Measure, amount float64) string {
	if math.Abs(amount) >= 1000 && !m.Rate() {
		return format.Compact(amount)
	}
	return measureFormat(m)(amount)
}

func amountOf(m explore.Measure, amount explore.Number, before *explore.Number) amountText {
	now := float64(amount)
	a := amountText{Short: shortText(m, now), Full: measureFormat(m)(now)}
	if before == nil {
		return a
	}
	change := (now - float64(*before)) / math.Abs(float64(*before))
	a.Before, a.Change, a.Trend = shortText(m, float64(*before)), format.Change(change), "muted"
	switch {
	case math.IsInf(change, 0):
		a.Change = "new"
	case change >= 0.0005:
		a.Trend = "up"
	case change <= -0.0005:
		a.Trend = "down"
	}
	return a
}

// A measurePanel is one measure's total and chart.
type measurePanel struct {
	Measure explore.Measure
	Total   amountText
	Chart   chart.Series
}

func floats(numbers []explore.Number) []float64 {
	values := make([]float64, len(numbers))
	for i, n := range numbers {
		values[i] = float64(n)
	}
	return values
}

func measurePanels(s *explore.Series) (panels []measurePanel) {
	for _, line := range s.Lines {
		m := line.Measure
		c := chart.Series{Title: m.Label(), Times: s.Times, Filling: s.Filling, Format: measureFormat(m)}
		if c.Lines = []chart.Line{{Name: m.Label(), Values: floats(line.Values)}}; line.Before != nil {
			c.Lines = append(c.Lines, chart.Line{Name: "Period before", Values: floats(line.Before), Comparison: true})
		}
		panels = append(panels, measurePanel{Measure: m, Total: amountOf(m, line.Total, line.TotalBefore), Chart: c})
	}
	return panels
}

// markable reports whether a range is short enough for findings of a few hours to show.
func markable(p *explore.Plan) bool {
	return p.To.Sub(p.From) <= 93*24*time.Hour && p.Until.After(p.From)
}

// markPanels adds the dips and spikes to each chart. A chart whose search fails is still right, so it stays as it is.
func markPanels(ctx context.Context, x *app.Explorer, p *explore.Plan, view explore.View, panels []measurePanel) {
	var searches errgroup.Group
	searches.SetLimit(2)
	for i := range panels {
		searches.Go(func() error {
			view := view
			view.Measures, view.Sort = []explore.Measure{panels[i].Measure}, explore.Measure{}
			if report, err := x.Anomalies(ctx, view); err == nil {
				markChart(&panels[i].Chart, p.Grain, view, report)
			}
			return nil
		})
	}
	_ = searches.Wait()
}

// markChart also shades the usual range, if the chart goes by the hour as the report does.
func markChart(c *chart.Series, grain explore.Grain, view explore.View, report *anomaly.Report) {
	for _, f := range report.Findings {
		mark := chart.Mark{From: f.From, To: f.To, Kind: f.Kind, Label: findingTitle(f) + ". Click to see why.", Link: findingAddress(view, f)}
		if grain.Length() > time.Hour { // the mark covers the buckets that the hours lie in
			i, exact := slices.BinarySearchFunc(c.Times, f.From, time.Time.Compare)
			if !exact && i > 0 {
				mark.From = c.Times[i-1]
			}
			for mark.To = grain.Next(mark.From.In(c.Times[0].Location())); mark.To.Before(f.To); {
				mark.To = grain.Next(mark.To)
			}
		}
		c.Marks = append(c.Marks, mark)
	}
	if grain != explore.Hour {
		return
	}
	none := slices.Repeat([]float64{math.NaN()}, len(c.Times))
	band := &chart.Band{Name: "Usual range", Low: none, High: slices.Clone(none)}
	for _, point := range report.Points {
		if i, ok := slices.BinarySearchFunc(c.Times, point.Time, time.Time.Compare); ok && point.Judged {
			band.Low[i], band.High[i], c.Band = point.Low, point.High, band
		}
	}
}

// A listPanel is one dimension's top values.
type listPanel struct {
	Column, Label string
	Filter        explore.Filter
	Rows          []listRow
	// More counts the values that are left out.
	More int
}

type listRow struct {
	Value       explore.Value
	Link, Share string
	Amount      amountText
	Bar         float64
	// Named is set if the list's filter names the value.
	Named bool
}

// newListPanel links each value to the Explore page after a click on it.
func newListPanel(view explore.View, by explore.Measure, list explore.List) listPanel {
	panel := listPanel{Column: list.Dimension, Label: explore.Label(list.Dimension), Filter: view.FilterOn(list.Dimension), More: max(0, list.Values-len(list.Entries))}
	var largest float64
	for _, e := range list.Entries {
		if !e.Amount.None() {
			largest = max(largest, math.Abs(float64(e.Amount)))
		}
	}
	for _, e := range list.Entries {
		row := listRow{
			Value: e.Value, Link: viewAddress(explorePath, view.Toggled(list.Dimension, e.Value)), Amount: amountOf(by, e.Amount, e.Before),
			Bar: math.Abs(float64(e.Amount)) / largest, Named: slices.Contains(panel.Filter.Values, e.Value),
		}
		if list.Total != nil && *list.Total > 0 {
			row.Share = format.Percent(float64(e.Amount / *list.Total))
		}
		panel.Rows = append(panel.Rows, row)
	}
	return panel
}
