package main

import (
	"fmt"
	"math"
	"time"

	"tarn/bench/peer"
)

// profileSuite times Tarn from the start of its process, and DuckDB's SUMMARIZE of the same files without its start.
// DuckDB's exact counts then judge the distinct counts of both.
func profileSuite(b *bench) ([]figure, error) {
	d := b.largeAuctions()
	auctions, err := b.lakeOf(d)
	if err != nil {
		return nil, err
	}
	info, err := auctions.show()
	if err != nil {
		return nil, err
	}
	var profile struct {
		Columns []struct {
			Name            string
			Distinct, Nulls float64
		}
	}
	var peakMemory int64
	ourTime, err := b.best("Tarn profiles", func() (time.Duration, error) {
		used, err := auctions.tarn(&profile, "table", "profile", auctions.name)
		peakMemory = max(peakMemory, used.peakMemory)
		return used.wall, err
	})
	if err != nil {
		return nil, err
	}
	duck := b.duckDB(auctions.name, info.dataFolder())
	// One run, since it takes long enough for noise not to matter.
	summary, err := duck.last("SELECT approx_unique FROM (SUMMARIZE SELECT * EXCLUDE (_source, _extra) FROM auctions)")
	if err != nil {
		return nil, err
	}
	var queries []string
	for _, c := range profile.Columns {
		queries = append(queries, fmt.Sprintf(`SELECT count(DISTINCT "%s"), count(*) - count("%[1]s") FROM auctions`, c.Name))
	}
	exact, err := duck(queries...)
	if err != nil {
		return nil, err
	}
	if len(summary.Rows) != len(profile.Columns) {
		return nil, fmt.Errorf("there are %d columns from Tarn and %d from DuckDB", len(profile.Columns), len(summary.Rows))
	}
	const tolerance = 0.03
	var ourError, theirError float64
	for i, c := range profile.Columns {
		distinct := exact[i].Rows[0][0].(float64)
		if err := agree("DuckDB", peer.Rows{{c.Nulls}}, peer.Rows{exact[i].Rows[0][1:]}); err != nil {
			return nil, fmt.Errorf("the nulls of %s: %w", c.Name, err)
		}
		if ourError = max(ourError, math.Abs(c.Distinct/distinct-1)); ourError > tolerance {
			return nil, fmt.Errorf("%s has %.0f distinct values, and Tarn says %.0f", c.Name, distinct, c.Distinct)
		}
		theirError = max(theirError, math.Abs(summary.Rows[i][0].(float64)/distinct-1))
	}
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	return []figure{
		faster("profile "+count(d.options.Rows)+" auctions", ourTime, "DuckDB's SUMMARIZE", summary.Elapsed, 2),
		{name: fmt.Sprintf("worst error of %d distinct counts", len(profile.Columns)), tarn: percent(ourError), peer: "SUMMARIZE " + percent(theirError), goal: "within " + percent(tolerance), met: true},
		under("profile, peak memory", peakMemory),
	}, nil
}
