package main

import (
	"time"

	"tarn/bench/peer"
	"tarn/internal/sample"
)

// sqlSuite shows what Tarn's planning adds to DuckDB reading the same files,
// and what its pruning saves. Both sides time the first query of a process.
func sqlSuite(b *bench) ([]figure, error) {
	events, err := b.loadEvents(sample.Options{Rows: b.scaled(eventRows)})
	if err != nil {
		return nil, err
	}
	info, err := events.show()
	if err != nil {
		return nil, err
	}
	var figures []figure
	for _, q := range []struct{ name, filter string }{
		{"SQL group-by, all days", ""},
		{"SQL group-by, one day", "WHERE timestamp::DATE = '2025-01-15'"},
	} {
		query := "SELECT context_country, event, count(*), sum(properties_duration_ms) FROM events " + q.filter + " GROUP BY ALL ORDER BY ALL"
		var ours, theirs peer.Result
		ourTime, err := b.best("Tarn: "+q.name, func() (time.Duration, error) {
			ours, err = events.sql(query)
			return ours.Elapsed, err
		})
		if err != nil {
			return nil, err
		}
		theirTime, err := b.best("DuckDB: "+q.name, func() (time.Duration, error) {
			theirs, err = b.duckDB("events", info.dataFolder()).last(query)
			return theirs.Elapsed, err
		})
		if err != nil {
			return nil, err
		}
		if err := agree("DuckDB", ours.Rows, theirs.Rows); err != nil {
			return nil, err
		}
		figures = append(figures, faster(q.name, ourTime, "DuckDB on the same files", theirTime, noGoal))
	}
	return figures, nil
}
