package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/lake"
)

// errOutlives ends an attempt that would replace a result by one of fewer rows. The result stands.
var errOutlives = errors.New("it keeps its result, since `retain` has dropped rows that it read")

// inputTables are those that a job needs, and those of the jobs that it needs.
func (j *job) inputTables() []string {
	names := slices.Clip(j.tables)
	for _, up := range j.upstream {
		if into := up.Definition.Into; into != "" {
			names = append(names, into)
		}
	}
	return names
}

// lostRowsOf reports whether retention has reached what a cell reads of a table, which may be nil.
func (c *cell) lostRowsOf(t *lake.Table) bool {
	return t != nil && c.job.reads(c.Interval).Start.Before(t.ExpiredBefore())
}

// outlives reports whether a result is older than the rows that its tables retain. To run it again would lose it.
func (p *plan) outlives(c *cell) bool {
	return slices.ContainsFunc(c.job.inputTables(), func(name string) bool { return c.lostRowsOf(p.tables[name].Table) })
}

// checkRetained refuses to make a result of what retention has left, unless the run is forced. Even that does not
// give up a result for no rows at all.
func (c *Claim) checkRetained(ctx context.Context) error {
	for _, name := range c.job.inputTables() {
		t, err := c.runner.board.Lake.Find(ctx, name)
		switch {
		case err != nil:
			return err
		case !c.lostRowsOf(t):
		case c.success() != nil && (!c.run.Forced || len(filesIn(t, c.job.reads(c.Interval))) == 0):
			return errOutlives
		case !c.run.Forced:
			return fmt.Errorf("`retain` has dropped the rows of %s before %s, so the result could lack some: `tarn job run %s --force` takes those that are left",
				name, c.job.clock(t.ExpiredBefore()), c.job.name)
		}
	}
	return nil
}
