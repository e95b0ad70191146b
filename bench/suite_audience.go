package main

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"tarn/internal/sample"
)

// The audience: one app's users who saw a screen in these weeks, and browsed
// from one of two countries, but never bought.
var audience = tree{"except": []tree{
	{"intersect": []tree{
		{"app": "com.demo.app1", "event": "screen_view", "from": "2025-01-03", "to": "2025-01-30"},
		{"app": "com.demo.app1", "event": []string{"search", "item_view"}, "attrs": tree{"context_country": []string{"US", "DE"}}},
	}},
	{"app": "com.demo.app1", "event": "purchase"},
}}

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

// peerAudience is the true size, and ClickHouse's fastest query that comes near enough to it.
type peerAudience struct {
	truth   float64
	name    string
	elapsed time.Duration
}

func (b *bench) clickHouseAudience(insert string) (best peerAudience, err error) {
	ch, err := b.clickHouse()
	if err != nil {
		return best, err
	}
	if _, err := ch(createEvents, insert, mergeEvents); err != nil {
		return best, err
	}
	for i, query := range audienceQueries() {
		result, err := b.warm("ClickHouse sizes the audience, "+query.name, ch, query.sql)
		if err != nil {
			return best, err
		}
		size, err := result.Rows.Number()
		if err != nil {
			return best, err
		}
		if i == 0 {
			best.truth, best.elapsed = size, math.MaxInt64
		}
		if math.Abs(size-best.truth) <= maxError*best.truth && result.Elapsed < best.elapsed {
			best.name, best.elapsed = "ClickHouse ("+query.name+"), warm", result.Elapsed
		}
	}
	return best, nil
}

type audienceSize struct {
	timed
	Estimate, Lower, Upper float64
	Exact                  bool
	Method                 string
}

// check allows twice the 95% bounds, which a right answer almost never leaves.
func (s audienceSize) check(truth float64) error {
	if truth < 2*s.Lower-s.Estimate || truth > 2*s.Upper-s.Estimate || math.Abs(s.Estimate-truth) > 2*maxError*truth {
		return fmt.Errorf("the audience is %g (%g to %g) from Tarn, and in truth %g", s.Estimate, s.Lower, s.Upper, truth)
	}
	return nil
}

// sizeAudience runs the command.
func (t *table) sizeAudience(flag string) (size audienceSize, used usage, err error) {
	definition, err := json.Marshal(audience)
	if err == nil {
		used, err = t.tarn(&size, "audience", "size", t.name, string(definition), flag)
	}
	return size, used, err
}

func (t *table) exactAudience() (float64, error) {
	size, _, err := t.sizeAudience("--exact")
	return size.Estimate, err
}

// warmAudience leaves out upkeep, which would begin to sample the new table's users during the measurement.
func (t *table) warmAudience(truth float64) (elapsed time.Duration, err error) {
	err = t.ask(func(a *asker) (err error) {
		elapsed, err = a.warm("Tarn sizes the audience through HTTP", audience, truth)
		return err
	}, "--roles", "query")
	return elapsed, err
}

func audienceSuite(b *bench) ([]figure, error) {
	o := sample.Options{Rows: b.scaled(eventRows)}
	path, err := b.input("events", o)
	if err != nil {
		return nil, err
	}
	peer, err := b.clickHouseAudience(clickHouseInsert("events", path, eventStructure))
	if err != nil {
		return nil, err
	}
	events, err := b.loadEvents(o)
	if err != nil {
		return nil, err
	}
	if exact, err := events.exactAudience(); err != nil {
		return nil, err
	} else if exact != peer.truth {
		return nil, fmt.Errorf("the exact audience is %g from Tarn and %g from ClickHouse", exact, peer.truth)
	}
	served, err := events.warmAudience(peer.truth)
	if err != nil {
		return nil, err
	}
	wall := time.Duration(math.MaxInt64)
	first, err := b.best("Tarn sizes the audience in a new process", func() (time.Duration, error) {
		size, used, err := events.sizeAudience("--no-cache")
		if err != nil {
			return 0, err
		}
		wall = min(wall, used.wall)
		return size.elapsed(), size.check(peer.truth)
	})
	name := "Audience of three criteria, " + count(o.Rows) + " events"
	return []figure{
		faster(name+", through HTTP", served, peer.name, peer.elapsed, 10),
		faster(name+": first query of a process", first, peer.name, peer.elapsed, noGoal),
		faster(name+": the whole process", wall, peer.name, peer.elapsed, noGoal),
	}, err
}
