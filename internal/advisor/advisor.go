// Package advisor chooses, builds and retires a table's automatic rollups, from what the query log says was asked.
package advisor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/querylog"
	"tarn/internal/rollup"
)

// The defaults.
const (
	DefaultBudget = 0.1
	DefaultIdle   = 14 * 24 * time.Hour
)

// Options say how to tune. Zero fields have defaults.
type Options struct {
	// Budget is the share of the table's bytes that its automatic rollups may take together.
	Budget float64
	// Idle is how long a rollup stays without a hit, and how long a query counts.
	Idle time.Duration
	// MinRuns is how often something must have been asked.
	MinRuns int64
	DryRun  bool
}

// Action is what became of a rollup.
type Action string

// The actions.
const (
	Built   Action = "built"
	Kept    Action = "kept"
	Retired Action = "retired"
	Skipped Action = "skipped"
)

// Decision is about one rollup, which may never have existed.
type Decision struct {
	Action     Action            `json:"action"`
	Name       string            `json:"name"`
	Definition rollup.Definition `json:"definition"`
	Reason     string            `json:"reason"`
	// Rows and Bytes are estimates for a rollup that was not built.
	Rows  int64 `json:"rows"`
	Bytes int64 `json:"bytes"`
	Hits  int64 `json:"hits"`
}

// Report says what tuning did to a table, and why.
type Report struct {
	Table  string `json:"table"`
	Budget int64  `json:"budget"`
	// Bytes are those of the automatic rollups afterwards.
	Bytes     int64      `json:"bytes"`
	Decisions []Decision `json:"decisions"`
}

type tuning struct {
	Options
	lake   *lake.Lake
	engine *engine.Engine
	table  *lake.Table
	now    time.Time
	hits   map[string]querylog.Hits
	Report
}

// Tune brings a table's automatic rollups in line with its queries. It leaves those that people made alone.
func Tune(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string, now time.Time, o Options) (Report, error) {
	defer l.Lease()()
	source, err := l.Table(ctx, table)
	if err != nil {
		return Report{}, err
	}
	t := &tuning{Options: o.withDefaults(), lake: l, engine: eng, table: source, now: now}
	t.Report = Report{Table: source.Name, Budget: int64(t.Options.Budget * float64(source.Bytes())), Decisions: []Decision{}}
	if t.hits, err = querylog.ReadHits(ctx, l.DB()); err != nil {
		return Report{}, err
	}
	chosen, err := t.plan(ctx)
	if err == nil && !t.DryRun {
		err = t.carryOut(ctx, chosen)
	}
	for _, d := range t.Decisions {
		if d.Action == Built || d.Action == Kept {
			t.Bytes += d.Bytes
		}
	}
	order := []Action{Built, Kept, Retired, Skipped}
	slices.SortStableFunc(t.Decisions, func(a, b Decision) int { return slices.Index(order, a.Action) - slices.Index(order, b.Action) })
	return t.Report, err
}

func (o Options) withDefaults() Options {
	o.Budget, o.Idle = cmp.Or(o.Budget, DefaultBudget), cmp.Or(o.Idle, DefaultIdle)
	return o
}

func (t *tuning) decide(action Action, c *candidate, reason string, args ...any) {
	t.Decisions = append(t.Decisions, Decision{
		Action: action, Name: c.Name(), Definition: c.Definition, Reason: fmt.Sprintf(reason, args...),
		Rows: c.rows, Bytes: c.bytes, Hits: t.hits[c.Name()].Count,
	})
}

// plan decides, and returns the rollups to have, from the most worthwhile to the least.
func (t *tuning) plan(ctx context.Context) ([]*candidate, error) {
	demands, err := demandsOn(ctx, t.lake, t.table, t.now, t.Options)
	if err != nil {
		return nil, err
	}
	existing, err := rollup.List(ctx, t.lake, t.table.Name)
	if err != nil {
		return nil, err
	}
	choice := newChoice(demands, t.table.Rows(), t.Report.Budget)
	var candidates []*candidate
	for _, r := range existing {
		switch c := candidateOf(r); {
		case !r.Automatic:
			choice.grant(c)
		case t.now.Sub(r.Created) > t.Idle && t.now.Sub(t.hits[r.Name].Last) > t.Idle:
			t.decide(Retired, c, "no query has used it lately")
		default:
			candidates = append(candidates, c)
		}
	}
	proposed, err := t.propose(ctx, demands, candidates)
	if err != nil {
		return nil, err
	}
	proposed = slices.DeleteFunc(proposed, t.isDecided)
	chosen := choice.pick(append(candidates, proposed...))
	t.explain(choice, chosen, candidates, proposed)
	return chosen, nil
}

func (t *tuning) isDecided(c *candidate) bool {
	return slices.ContainsFunc(t.Decisions, func(d Decision) bool { return d.Name == c.Name() })
}

func (t *tuning) explain(choice *choice, chosen, existing, proposed []*candidate) {
	for _, c := range chosen {
		action := Built
		if c.exists {
			action = Kept
		}
		if shapes, runs := choice.served(c); shapes > 0 {
			t.decide(action, c, "serves %s, run %s", english.Plural(shapes, "query shape", ""), english.Plural(runs, "time", ""))
		} else {
			t.decide(action, c, "it fits the budget, and has not been idle for long")
		}
	}
	for _, c := range existing {
		if !slices.Contains(chosen, c) {
			t.decide(Retired, c, "it does not fit the budget beside better ones")
		}
	}
	for _, d := range choice.unserved() {
		i := slices.IndexFunc(proposed, func(c *candidate) bool { return c.Name() == d.Name() })
		switch {
		case i < 0:
		case choice.gain(proposed[i]) == 0:
			t.decide(Skipped, proposed[i], "it would spare too few rows: the table has %s", humanize.Comma(t.table.Rows()))
		case proposed[i].bytes > choice.room:
			t.decide(Skipped, proposed[i], "only %s of the budget is left", humanize.Bytes(uint64(choice.room)))
		default:
			t.decide(Skipped, proposed[i], "the table has the most rollups that it may have")
		}
	}
}
