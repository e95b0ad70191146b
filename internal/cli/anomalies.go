package cli

import (
	"context"
	"fmt"
	"math"

	"tarn/internal/anomaly"
	"tarn/internal/app"
	"tarn/internal/explore"
	"tarn/internal/schema"
)

type anomaliesCommand struct {
	Table     string            `arg:"" help:"The table."`
	Measure   explore.Measure   `default:"count" help:"Such as count, users, sum(bid), avg(bid) or sum(spend)/count."`
	Filter    []explore.Filter  `sep:"none" placeholder:"COL=VALUE,…" help:"Only these rows. != leaves values out."`
	Range     explore.Range     `default:"7d" help:"Such as 24h, 30d, all or 2025-01-01..2025-01-07."`
	By        []string          `placeholder:"COL" help:"The columns that may explain a finding. The default is the likeliest six."`
	MinChange schema.Percentage `default:"10%" help:"Leave smaller changes out."`
}

func (anomaliesCommand) Help() string {
	return "Each complete hour is held against the same hour and weekday of the six weeks before."
}

func (c *anomaliesCommand) Run(ctx context.Context, g *globals) error {
	view := explore.View{Table: c.Table, Measures: []explore.Measure{c.Measure}, Filters: c.Filter, Range: c.Range, Dimensions: c.By, Timezone: g.Timezone}
	return g.with(ctx, app.Open, func(a *app.App) error {
		list, err := a.Explorer(nil).ListAnomalies(ctx, view, float64(c.MinChange))
		if err != nil {
			return err
		}
		if list.Note != "" {
			notef("%s", list.Note)
		}
		var rows [][]any
		for _, f := range list.Findings {
			cause := "no value stands out"
			if len(f.Causes) > 0 {
				cause = f.Causes[0].Text
			}
			rows = append(rows, append(findingRow(f.Finding), cause))
		}
		return g.print(list, append(findingColumns(), "cause"), rows...)
	})
}

func findingColumns() []string { return []string{"kind", "from", "to", "actual", "expected", "change"} }

func findingRow(f anomaly.Finding) []any {
	// Four digits are more than an expectation deserves.
	rounded := func(x float64) float64 {
		unit := math.Pow(10, max(0, 3-math.Floor(math.Log10(max(math.Abs(x), 1e-12)))))
		return math.Round(x*unit) / unit
	}
	return []any{f.Kind, f.From, f.To, rounded(f.Actual), rounded(f.Expected), fmt.Sprintf("%+.0f%%", 100*f.Change)}
}
