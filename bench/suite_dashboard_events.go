package main

import "tarn/internal/sample"

// productDashboard is what the makers of some apps watch. Nothing in Tarn was tuned on it: keep it so.
var productDashboard = []string{
	"SELECT event, count(*) AS n FROM events GROUP BY event ORDER BY n DESC, event",
	"SELECT CAST(timestamp AS DATE) AS d, app_id, count(*) FROM events GROUP BY d, app_id ORDER BY d, app_id",
	"SELECT CAST(timestamp AS DATE) AS d, sum(properties_revenue) FROM events WHERE event = 'purchase' GROUP BY d ORDER BY d",
	"SELECT context_country, sum(CASE WHEN event = 'refund' THEN -properties_revenue ELSE properties_revenue END) FROM events WHERE event IN ('purchase', 'refund') GROUP BY context_country ORDER BY context_country",
	"SELECT properties_plan, count(*) FILTER (WHERE event = 'purchase') / count(*) FILTER (WHERE event = 'item_view') FROM events GROUP BY properties_plan ORDER BY properties_plan",
	"SELECT context_app_version, context_os, avg(properties_duration_ms) FROM events WHERE " + lastWeek + " GROUP BY 1, 2 ORDER BY 1, 2",
	"SELECT hour(timestamp) AS h, count(*) FROM events WHERE event = 'app_open' GROUP BY h ORDER BY h",
	"SELECT app_id, count(*) FILTER (WHERE properties_from_push) / count(*) FROM events WHERE " + lastWeek + " GROUP BY app_id ORDER BY app_id",
	"SELECT context_os, count(DISTINCT context_country) FROM events WHERE event = 'signup' GROUP BY context_os ORDER BY context_os",
	"SELECT upper(context_os) AS platform, max(properties_duration_ms), min(properties_duration_ms) FROM events GROUP BY platform ORDER BY platform",
	"SELECT CAST(timestamp AS DATE) AS d, context_app_version, count(*) FROM events WHERE app_id = 'com.demo.app1' GROUP BY 1, 2 ORDER BY 1, 2",
	"SELECT count(*), sum(properties_revenue) FROM events WHERE timestamp >= '2025-01-10 06:00:00' AND timestamp < '2025-01-20 18:00:00'",
	"SELECT context_country, count(*) AS n FROM events WHERE properties_plan <> 'free' AND " + lastWeek + " GROUP BY context_country ORDER BY n DESC, context_country LIMIT 10",
	"SELECT event, count(*) FILTER (WHERE " + lastDay + "), count(*) FROM events WHERE " + lastWeek + " GROUP BY event ORDER BY event",
	"SELECT app_id, avg(n) FROM (SELECT app_id, CAST(timestamp AS DATE) AS d, count(*) AS n FROM events WHERE event = 'search' GROUP BY 1, 2) AS daily GROUP BY app_id ORDER BY app_id",
	"SELECT app_id, properties_plan, avg(properties_revenue) FROM events WHERE event = 'purchase' GROUP BY 1, 2 HAVING count(*) > 5 ORDER BY 1, 2",
	"SELECT CASE WHEN context_country IN ('US', 'CA') THEN 'home' ELSE 'abroad' END AS market, sum(properties_duration_ms) / 1000 FROM events GROUP BY market ORDER BY market",
	"SELECT event, count(*) FROM events WHERE event LIKE '%view' AND context_os = 'ios' AND context_country = 'US' GROUP BY event ORDER BY event",
	"SELECT app_id, count(DISTINCT user_id) FROM events WHERE " + lastDay + " GROUP BY app_id ORDER BY app_id",
	"SELECT context_os, count(*) FILTER (WHERE properties_duration_ms > 10000) / count(*) FROM events WHERE " + lastWeek + " GROUP BY context_os ORDER BY context_os",
}

func eventsDashboardSuite(b *bench) ([]figure, error) {
	return b.dashboard(b.largeEvents(), productDashboard)
}

func (b *bench) largeEvents() dataset {
	return dataset{
		kind: "events", options: sample.Options{Rows: b.scaled(20_000_000)}, loadFlags: []string{"--user", "none"},
		structure: `id String, timestamp DateTime64(3, 'UTC'), user_id String, app_id LowCardinality(String), event LowCardinality(String),
			context_country LowCardinality(String), context_os LowCardinality(String), context_app_version LowCardinality(String),
			properties_plan LowCardinality(String), properties_from_push Bool, properties_duration_ms Int32, properties_revenue Nullable(Float64)`,
		order: "app_id, event, timestamp",
	}
}
