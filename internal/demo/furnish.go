package demo

import (
	"context"
	"fmt"
	"time"

	"tarn/internal/app"
	"tarn/internal/audience"
	"tarn/internal/rollup"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// definitions takes the first days of its two jobs, which the server then catches up on.
const definitions = `
tables:
  auctions:
    check: ["bid >= 0"]
jobs:
  daily_spend:
    interval: day
    from: %s
    sql: >-
      SELECT advertiser, count(*) AS auctions, sum(spend) AS spend FROM auctions
      WHERE timestamp >= $start AND timestamp < $end GROUP BY advertiser
    into: daily_spend
  hourly_orders:
    interval: hour
    from: %s
    sql: >-
      SELECT app_id, count(*) AS orders, sum(properties_revenue) AS revenue FROM events
      WHERE event = 'purchase' AND timestamp >= $start AND timestamp < $end GROUP BY app_id
    into: hourly_orders
alerts:
  spend:
    table: auctions
    measure: sum(spend)
    on: dip
`

var audiences = []state.Audience{
	{Name: "buyers", Definition: `{event: purchase, last: 90d}`},
	{Name: "cart-abandoners", Definition: `{except: [{event: add_to_cart, last: 30d}, {event: purchase, last: 30d}]}`},
	{Name: "big-spenders", Definition: `{event: purchase, last: 90d, having: "sum(properties_revenue) > 250"}`},
	{Name: "quick-converters", Definition: `{sequence: [{event: signup}, {event: add_to_cart}, {event: purchase}], within: 7d, last: 90d}`},
	{Name: "win-back", Definition: `{except: [{intersect: [{saved: buyers}, {traits: {newsletter: true}}]}, {last: 14d}]}`},
}

func (d *Demo) furnish(ctx context.Context, a *app.App) error {
	daysAgo := func(n int) string { return d.history.To.AddDate(0, 0, -n).Format(time.DateOnly) }
	parsed, err := schema.ParseDefinitions(fmt.Appendf(nil, definitions, daysAgo(14), daysAgo(1)))
	if err != nil {
		return err
	}
	if _, err := a.Apply(ctx, app.ApplyRequest{Definitions: parsed}); err != nil {
		return err
	}
	if err := saveDashboards(ctx, a); err != nil {
		return err
	}
	for _, saved := range audiences {
		saved.Table = Events
		if _, err := a.SaveAudience(ctx, saved, false, audience.Options{}); err != nil {
			return err
		}
	}
	_, err = a.CreateRollup(ctx, rollup.Definition{Table: Auctions, Dimensions: []string{"advertiser", "country"}, Measures: []string{"sum(spend)"}})
	return err
}
