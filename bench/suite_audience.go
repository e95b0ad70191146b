package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"tarn/internal/sample"
)

// The audience: one app's users who saw a screen in these weeks, and browsed
// from one of two countries, but never bought.
const audience = `{except: [{intersect: [
	{app: com.demo.app1, event: screen_view, from: 2025-01-03, to: 2025-01-30},
	{app: com.demo.app1, event: [search, item_view], attrs: {context_country: [US, DE]}}]},
	{app: com.demo.app1, event: purchase}]}`

// maxError is Tarn's default. ClickHouse's estimates are held to it too.
const maxError = 0.05

// audienceQueries are the ways to ask ClickHouse. The first is the truth.
func audienceQueries() []struct{ name, sql string } {
	criteria := strings.NewReplacer(
		"$a", "(app_id = 'com.demo.app1' AND event = 'screen_view' AND timestamp >= '2025-01-03' AND timestamp < '2025-01-31')",
		"$b", "(app_id = 'com.demo.app1' AND event IN ('search', 'item_view') AND context_country IN ('US', 'DE'))",
		"$c", "(app_id = 'com.demo.app1' AND event = 'purchase')")
	const users = "SELECT cityHash64(user_id) FROM events WHERE "
	queries := []struct{ name, sql string }{
		{"group by user", `SELECT count() FROM (SELECT user_id FROM events WHERE $a OR $b OR $c
			GROUP BY user_id HAVING max($a) AND max($b) AND NOT max($c))`},
		{"group by hash", `SELECT count() FROM (SELECT cityHash64(user_id) AS u FROM events WHERE $a OR $b OR $c
			GROUP BY u HAVING max($a) AND max($b) AND NOT max($c))`},
		{"semi-joins", `SELECT uniq(cityHash64(user_id) AS u) FROM events WHERE $a
			AND u IN (` + users + `$b AND cityHash64(user_id) NOT IN (` + users + `$c))`},
		{"bitmaps", `SELECT bitmapAndnotCardinality(bitmapAnd(groupBitmapStateIf(xxHash32(user_id) AS u, $a),
			groupBitmapStateIf(u, $b)), groupBitmapStateIf(u, $c)) FROM events WHERE $a OR $b OR $c`},
		{"inclusion-exclusion", `SELECT uniqCombined64If(cityHash64(user_id) AS u, $a OR $c) + uniqCombined64If(u, $b OR $c)
			- uniqCombined64(u) - uniqCombined64If(u, $c) FROM events WHERE $a OR $b OR $c`},
	}
	for i := range queries {
		queries[i].sql = criteria.Replace(queries[i].sql)
	}
	return queries
}

// clickHouseAudience returns the true size, and the fastest query that comes near enough to it.
func (b *bench) clickHouseAudience(o sample.Options) (truth float64, name string, best time.Duration, err error) {
	path, err := b.input("events", o)
	if err != nil {
		return 0, "", 0, err
	}
	ch, err := b.clickHouse()
	if err != nil {
		return 0, "", 0, err
	}
	if _, err := ch(createEvents, clickHouseInsert("events", path, eventStructure), mergeEvents); err != nil {
		return 0, "", 0, err
	}
	for i, query := range audienceQueries() {
		result, err := b.warm("ClickHouse sizes the audience, "+query.name, ch, query.sql)
		if err != nil {
			return 0, "", 0, err
		}
		size, err := result.Rows.Number()
		if err != nil {
			return 0, "", 0, err
		}
		if i == 0 {
			truth, best = size, math.MaxInt64
		}
		if math.Abs(size-truth) <= maxError*truth && result.Elapsed < best {
			name, best = "ClickHouse ("+query.name+")", result.Elapsed
		}
	}
	return truth, name, best, nil
}

type audienceSize struct {
	timed
	Estimate, Lower, Upper float64
	Method                 string
}

// check allows twice the 95% bounds, which a right answer almost never leaves.
func (s audienceSize) check(truth float64) error {
	if truth < 2*s.Lower-s.Estimate || truth > 2*s.Upper-s.Estimate || math.Abs(s.Estimate-truth) > 2*maxError*truth {
		return fmt.Errorf("the audience is %g (%g to %g) from Tarn and %g from ClickHouse", s.Estimate, s.Lower, s.Upper, truth)
	}
	return nil
}

func audienceSuite(b *bench) ([]figure, error) {
	o := sample.Options{Rows: b.scaled(eventRows)}
	truth, peerName, peerTime, err := b.clickHouseAudience(o)
	if err != nil {
		return nil, err
	}
	events, err := b.loadEvents(o)
	if err != nil {
		return nil, err
	}
	var size audienceSize
	if _, err := events.tarn(&size, "audience", "size", "events", audience, "--exact"); err != nil {
		return nil, err
	}
	if size.Estimate != truth {
		return nil, fmt.Errorf("the exact audience is %g from Tarn and %g from ClickHouse", size.Estimate, truth)
	}
	wall := time.Duration(math.MaxInt64)
	first, err := b.best("Tarn sizes the audience", func() (time.Duration, error) {
		used, err := events.tarn(&size, "audience", "size", "events", audience, "--no-cache")
		if err != nil {
			return 0, err
		}
		wall = min(wall, used.wall)
		return size.elapsed(), size.check(truth)
	})
	name := "Audience of three criteria, by " + size.Method
	return []figure{
		faster(name+": first query of a process", first, peerName+", warm", peerTime, 10),
		faster(name+": the whole process", wall, peerName+", warm", peerTime, noGoal),
	}, err
}
