package advisor

import (
	"math"
	"slices"

	"tarn/internal/rollup"
	"tarn/internal/schema"
)

const (
	// maxAutomatic bounds the work of following a table, since each rollup reads every new row.
	maxAutomatic = 24
	// minSpeedup is what a rollup must bring a query for that to count.
	minSpeedup = 1.5
	// overheadRows is about how many rows can be read in the time that any query takes.
	overheadRows = 50_000
	// incumbency is how much better a new rollup must be to push out one that is built.
	incumbency = 2
)

// candidate is a rollup that exists or could.
type candidate struct {
	rollup.Definition
	rows, bytes int64
	exists      bool
}

func candidateOf(r rollup.Rollup) *candidate {
	return &candidate{Definition: r.Definition, rows: r.Rows, bytes: r.Bytes, exists: true}
}

// choice picks rollups one by one, each time the one that gains most for its share of the budget.
type choice struct {
	demands   []*demand
	tableRows int64
	budget    int64

	given, picked []*candidate
	room          int64
	serves        map[*candidate][]*demand
}

func newChoice(demands []*demand, tableRows, budget int64) *choice {
	return &choice{demands: demands, tableRows: max(tableRows, 1), budget: budget, room: budget, serves: map[*candidate][]*demand{}}
}

// grant adds a rollup that takes nothing from the budget.
func (c *choice) grant(r *candidate) { c.given = append(c.given, r) }

func (c *choice) servedBy(r *candidate) []*demand {
	if _, known := c.serves[r]; !known {
		c.serves[r] = slices.DeleteFunc(slices.Clone(c.demands), func(d *demand) bool { return !r.Serves(d.Definition) })
	}
	return c.serves[r]
}

// cost is in rows. A nil rollup stands for a scan.
func (c *choice) cost(d *demand, r *candidate) float64 {
	overhead := min(overheadRows, d.rows/10)
	if r == nil {
		return overhead + d.rows
	}
	return overhead + float64(r.rows)*min(1, d.rows/float64(c.tableRows))
}

// best is the cheapest way to meet a demand so far, without one rollup.
func (c *choice) best(d *demand, without *candidate) (best *candidate) {
	for _, r := range slices.Concat(c.given, c.picked) {
		if r != without && slices.Contains(c.servedBy(r), d) && c.cost(d, r) < c.cost(d, best) {
			best = r
		}
	}
	return best
}

// gain goes by how many times faster queries get, so that one slow query cannot take the budget from many.
func (c *choice) gain(r *candidate) (gain float64) {
	for _, d := range c.servedBy(r) {
		if speedup := c.cost(d, c.best(d, r)) / c.cost(d, r); speedup >= minSpeedup {
			gain += float64(d.runs) * math.Log(speedup)
		}
	}
	return gain
}

func (c *choice) fits(r *candidate) bool {
	return r.bytes <= c.room && len(c.picked) < min(maxAutomatic, schema.MaxRollups-len(c.given)) && !slices.Contains(c.picked, r)
}

func (c *choice) take(r *candidate) { c.picked, c.room = append(c.picked, r), c.room-r.bytes }

// pick gives the rollups to have, from the most worthwhile to the least.
func (c *choice) pick(candidates []*candidate) []*candidate {
	for next := c.next(candidates); next != nil; next = c.next(candidates) {
		c.take(next)
		// A merged rollup may have lost all its queries to smaller ones.
		for _, r := range slices.Clone(c.picked) {
			if c.gain(r) == 0 {
				c.picked, c.room = slices.DeleteFunc(c.picked, func(p *candidate) bool { return p == r }), c.room+r.bytes
				candidates = slices.DeleteFunc(slices.Clone(candidates), func(p *candidate) bool { return p == r && !r.exists })
			}
		}
	}
	for _, r := range candidates {
		if r.exists && c.fits(r) {
			c.take(r)
		}
	}
	return c.picked
}

func (c *choice) next(candidates []*candidate) (next *candidate) {
	var most float64
	for _, r := range candidates {
		if !c.fits(r) {
			continue
		}
		// A place among the rollups is as scarce as its share of the bytes.
		worth := c.gain(r) / float64(1+r.bytes+c.budget/maxAutomatic)
		if r.exists {
			worth *= incumbency
		}
		if worth > most {
			next, most = r, worth
		}
	}
	return next
}

// served counts the queries that a rollup is the best for.
func (c *choice) served(r *candidate) (shapes, runs int) {
	for _, d := range c.servedBy(r) {
		if c.best(d, nil) == r {
			shapes, runs = shapes+d.shapes, runs+d.runs
		}
	}
	return shapes, runs
}

func (c *choice) unserved() []*demand {
	return slices.DeleteFunc(slices.Clone(c.demands), func(d *demand) bool { return c.best(d, nil) != nil })
}
