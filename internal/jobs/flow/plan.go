package flow

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"tarn/internal/jobs/calendar"
	"tarn/internal/state"
)

// want is the work that an interval wants.
type want int

const (
	nothing want = iota
	check        // a run, if the rows that it read are others now
	run
)

// cell is one interval of one job, as a plan sees it.
type cell struct {
	job *job
	calendar.Interval
	record *state.Run // nil if nothing has happened yet

	want want
	// why says why an interval that has succeeded wants a run, and wait what keeps it from starting.
	why, wait string
	// soon is set where the wait will end by itself.
	soon bool
	// active is set while a living node has it.
	active bool

	jobs   map[string]uint64
	inputs []input
	tried  uint64
}

// input is the rows of a table that an interval needs.
type input struct {
	table string
	span  calendar.Interval
}

func (c *cell) due() bool { return c.want != nothing && c.wait == "" }

func (c *cell) success() *state.Success {
	if c.record == nil {
		return nil
	}
	return c.record.Success
}

func (c *cell) is(s state.RunState) bool { return c.record != nil && c.record.State == s }
func (c *cell) done() bool               { return c.want == nothing && c.is(state.Done) }

// was is like is, and looks through a check.
func (c *cell) was(s state.RunState) bool { return c.record != nil && c.record.Verdict() == s }

// doubtful is true for a success that may yet stand.
func (c *cell) doubtful() bool {
	return c.was(state.Done) && (c.want == check || c.active && c.is(state.Checking))
}

// lastRead stands for the rows with which the interval has succeeded or failed.
func (c *cell) lastRead() map[string]state.TableRead {
	if c.was(state.Failed) {
		return c.record.Read
	}
	return c.success().Tables
}

// plan judges intervals at one moment. To judge one is to want it, and so all that it needs.
type plan struct {
	*board
	ctx context.Context //nolint:containedctx // a plan lasts for one call
	now time.Time
	// backfill is nil in a server's plan.
	backfill *backfill
	// lookUntil, if set, ends the looks for files, so that a slow store holds no other job up.
	lookUntil time.Time
	// changed, if set, tells at once whether a check would find other rows.
	changed func(*cell) (changed, known bool)

	// abandoned are the tokens of runs that a living node does not work on.
	abandoned map[string]bool

	cells map[*job]map[int64]*cell
	feeds map[string][]Feed
}

func (b *board) newPlan(ctx context.Context) *plan {
	return &plan{board: b, ctx: ctx, now: b.Now(), cells: map[*job]map[int64]*cell{}, feeds: map[string][]Feed{}}
}

// judgeAll judges what runs by itself: the schedules, and every interval that has a record. Unless thorough, it
// takes those that were done for done.
func (p *plan) judgeAll(thorough bool) {
	for _, j := range p.jobs {
		h := p.histories[j.ID]
		starts := maps.Keys(h.open)
		if thorough {
			starts = maps.Keys(h.runs)
		}
		for start := range starts {
			p.judge(j, intervalOf(h.runs[start]))
		}
		for i := range p.scheduled(j, p.now) {
			p.judge(j, i)
		}
	}
	for j, cells := range p.cells {
		for start, c := range cells {
			if open := p.histories[j.ID].open; c.done() || c.record == nil {
				delete(open, start)
			} else {
				open[start] = true
			}
		}
	}
}

// sorted lists a job's cells that pass a test, oldest first.
func (p *plan) sorted(j *job, keep func(*cell) bool) (cells []*cell) {
	for _, c := range p.cells[j] {
		if keep(c) {
			cells = append(cells, c)
		}
	}
	slices.SortFunc(cells, func(a, b *cell) int { return a.Start.Compare(b.Start) })
	return cells
}

func (p *plan) judge(j *job, i calendar.Interval) *cell {
	if c := p.cells[j][i.Start.Unix()]; c != nil {
		return c
	} else if p.cells[j] == nil {
		p.cells[j] = map[int64]*cell{}
	}
	c := &cell{job: j, Interval: i, record: p.run(j, i.Start)}
	p.cells[j][i.Start.Unix()] = c
	if c.record.Active() && !p.abandoned[c.record.Token] {
		if _, c.active = p.node(c.record.Node); c.active {
			return c
		}
	}
	switch again := p.backfill.repeats(c); {
	case c.is(state.Killed) && !again:
	case c.was(state.Failed) && !again:
		p.reviewFailure(c)
	case c.was(state.Done) && !again:
		p.review(c)
	default:
		c.want = run
		p.gather(c)
	}
	if c.want == nothing {
		c.wait = ""
	} else {
		p.holdBack(c)
	}
	return c
}

// upstreamOf lists the intervals of a job that a cell needs: all that overlap it. But a cron job starts when its line
// says, so it does without one that has not ended by then.
func (p *plan) upstreamOf(c *cell, up *job) []calendar.Interval {
	intervals := slices.Collect(p.over(up, c.job.reads(c.Interval)))
	if last := len(intervals) - 1; c.job.Definition.Schedule != "" && intervals[last].End.After(c.End) {
		if last == 0 {
			return []calendar.Interval{up.calendar.Before(c.End)}
		}
		return intervals[:last]
	}
	return intervals
}

// gather finds all of a cell's needs, and waits for the jobs among them.
func (p *plan) gather(c *cell) {
	p.gatherWhere(c, func(*job) bool { return true })
	c.tried = xxh3.HashString(fmt.Sprint(c.job.recipe, c.job.timeout, c.job.memory, c.jobs))
}

// gatherWhere reports whether the cell waits for a job that is sure to run.
func (p *plan) gatherWhere(c *cell, counts func(*job) bool) (unsettled bool) {
	c.jobs, c.inputs = map[string]uint64{}, nil
	for _, name := range c.job.tables {
		c.inputs = append(c.inputs, input{name, c.job.reads(c.Interval)})
	}
	for _, up := range c.job.upstream {
		if !counts(up) {
			continue
		}
		intervals := p.upstreamOf(c, up)
		var pending []*cell
		for _, i := range intervals {
			needed := p.judge(up, i)
			if s := needed.success(); s != nil {
				c.jobs[up.name] += xxh3.HashString(s.Token)
			}
			if !needed.done() {
				pending, unsettled = append(pending, needed), unsettled || !needed.doubtful()
			}
		}
		if len(pending) > 0 {
			c.hold("the job %s: %d of its %d interval(s), first %s (%s)", up.name, len(pending), len(intervals), up.label(pending[0].Interval), pending[0].state())
		}
		if into := up.Definition.Into; into != "" { // so that an amendment of it counts
			c.inputs = append(c.inputs, input{into, calendar.Interval{Start: intervals[0].Start, End: intervals[len(intervals)-1].End}})
		}
	}
	return unsettled
}

// hold keeps the first reason to wait.
func (c *cell) hold(format string, args ...any) {
	if c.wait == "" {
		c.wait = fmt.Sprintf(format, args...)
	}
}

// holdBack adds the reasons to wait that are not other jobs.
func (p *plan) holdBack(c *cell) {
	j := c.job
	if j.Disabled && !p.backfill.names(j) {
		c.wait = "`tarn job enable " + j.name + "`"
	}
	if start := c.End.Add(j.delay); p.now.Before(start) {
		c.wait = "the clock: it is due at " + j.clock(start)
	}
	for _, name := range j.tables {
		if wait := p.tableWait(c, name); wait != "" {
			c.hold("the table %s: %s", name, wait)
		}
	}
	for _, template := range j.markers {
		if c.success() != nil || p.backfill.impatient() || c.wait != "" {
			break
		}
		for _, path := range j.markerPaths(template, j.reads(c.Interval)) {
			if c.wait = p.markers.wait(p.ctx, path, p.now, p.lookUntil.IsZero() || time.Now().Before(p.lookUntil)); c.wait != "" {
				break
			}
		}
	}
	if c.wait == "" && c.is(state.Retrying) && p.now.Before(c.record.RetryAt) && !p.backfill.repeats(c) {
		c.wait, c.soon = "its retry at "+j.clock(c.record.RetryAt), true
	}
}

func (p *plan) tableWait(c *cell, name string) string {
	t := p.tables[name]
	switch {
	case t.err != nil:
		return t.err.Error()
	case t.Table == nil:
		return "it does not exist yet"
	case c.success() != nil || p.backfill.impatient():
		return ""
	}
	feeds, known := p.feeds[name]
	if !known {
		var err error
		if feeds, err = p.Feeds(p.ctx, name, p.now); err != nil {
			feeds = []Feed{{Lag: err.Error()}}
		}
		p.feeds[name] = feeds
	}
	return t.lag(c.job, c.Interval, feeds)
}
