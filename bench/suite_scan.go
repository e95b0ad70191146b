package main

import (
	"cmp"
	"fmt"
	"time"
)

// unservedQueries need the rows themselves.
var unservedQueries = []struct{ name, sql string }{
	{"distinct devices", "SELECT country, count(DISTINCT device_id) FROM auctions WHERE " + lastWeek + " GROUP BY country ORDER BY country"},
	{"a median", "SELECT exchange, median(latency_ms) FROM auctions GROUP BY exchange ORDER BY exchange"},
	{"a search in one day", "SELECT id, app, bid FROM auctions WHERE session_id LIKE 'a%' AND " + lastDay + " ORDER BY id LIMIT 100"},
	{"the highest bids", "SELECT id, advertiser, bid FROM auctions ORDER BY bid DESC, id LIMIT 10"},
}

// scanSuite sets queries that no rollup serves beside bare DuckDB, on a table that has rollups for others.
func scanSuite(b *bench) (figures []figure, err error) {
	t, err := b.lakeOf(b.largeAuctions())
	if err != nil {
		return nil, err
	}
	info, err := t.show()
	if err != nil {
		return nil, err
	}
	err = t.askFiles(func(a *asker) error {
		if _, err := a.rounds(auctionDashboard[:4], times(1)); err != nil {
			return err
		}
		if _, err := a.tune(); err != nil {
			return err
		}
		for _, q := range unservedQueries {
			theirs, err := b.warm("DuckDB: "+q.name, b.duckDB(t.name, info.dataFolder()), q.sql)
			if err != nil {
				return err
			}
			ask := func() (time.Duration, error) {
				ours, err := a.query(q.sql, true)
				if err == nil && ours.Stats.Rollup != nil {
					err = fmt.Errorf("the rollup %s answered", *ours.Stats.Rollup)
				}
				return ours.elapsed, cmp.Or(err, agreeNearly("DuckDB", ours.Rows, theirs.Rows))
			}
			if _, err := ask(); err != nil {
				return err
			}
			elapsed, err := b.best("Tarn: "+q.name, ask)
			if err != nil {
				return err
			}
			figures = append(figures, slower("SQL that no rollup serves: "+q.name, elapsed, "DuckDB on the same files", theirs.Elapsed, 1.15))
		}
		return nil
	})
	return figures, err
}
