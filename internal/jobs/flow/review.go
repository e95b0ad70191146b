package flow

import (
	"maps"
	"slices"
	"time"

	"tarn/internal/state"
)

// An interval whose rows keep changing rests between runs: ten times as long as it took, within these bounds.
const shortestRest, longestRest = 5 * time.Second, time.Hour

// review finds whether a success still stands. Only the needs that it had then count.
func (p *plan) review(c *cell) {
	s := c.success()
	if p.outlives(c) {
		return
	}
	unsettled := p.gatherWhere(c, func(up *job) bool { _, had := s.Jobs[up.name]; return had })
	switch target := p.tables[c.job.Definition.Into]; {
	case unsettled:
		c.why = "a job that it needs runs again"
	case slices.ContainsFunc(slices.Collect(maps.Keys(c.jobs)), func(name string) bool { return c.jobs[name] != s.Jobs[name] }):
		c.why = "a job that it needs has run again"
	case s.Recipe != c.job.recipe && p.backfill != nil:
		c.why = "its definition has changed"
	case s.Recipe == c.job.recipe && target != nil && target.err == nil && (target.Table == nil || target.UUID != s.Target):
		c.why = "its table was dropped"
	case c.wait == "" && !p.wantsCheck(c):
		return
	}
	if p.gather(c); c.why != "" {
		c.want = run
	} else {
		p.doubt(c)
	}
}

// reviewFailure wants what failed anew once its definition or its input is another.
func (p *plan) reviewFailure(c *cell) {
	if p.gather(c); c.tried != c.record.Tried {
		c.want = run
		p.rest(c)
	} else if p.wantsCheck(c) {
		p.doubt(c)
	}
}

// wantsCheck reports whether the files that a cell read are others, or a check of them was left unfinished.
func (p *plan) wantsCheck(c *cell) bool {
	return c.is(state.Checking) || slices.ContainsFunc(c.inputs, func(in input) bool {
		read, had := c.lastRead()[in.table]
		t := p.tables[in.table]
		return had && t.Table != nil && t.mark(in.span) != read.Files
	})
}

// doubt wants a check, unless the plan can tell at once how that would end.
func (p *plan) doubt(c *cell) {
	if c.want = check; p.changed != nil && c.wait == "" {
		if changed, known := p.changed(c); changed {
			c.want, c.why = run, rowsChanged
		} else if known && !c.is(state.Checking) {
			c.want = nothing
		}
	}
	p.rest(c)
}

const rowsChanged = "the rows that it read have changed"

func (p *plan) rest(c *cell) {
	r := c.record
	if until := r.Finished.Add(min(max(10*r.Finished.Sub(r.Started), shortestRest), longestRest)); p.backfill == nil && p.now.Before(until) {
		c.hold("more changes, until %s", c.job.clock(until))
	}
}
