package flow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"tarn/internal/engine"
	"tarn/internal/jobs/calendar"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// The states that a plan gives, beside those of a record.
const (
	Waiting state.RunState = "waiting"
	Stale   state.RunState = "stale"
)

// checkTime is how long a status may read rows, to tell stale intervals from those whose files were only rewritten.
const checkTime = 2 * time.Second

// IntervalStatus says how an interval stands.
type IntervalStatus struct {
	calendar.Interval
	// Label is its start, as options take it.
	Label string         `json:"interval"`
	State state.RunState `json:"state" enum:"waiting,running,retrying,failed,killed,done,checking,stale"`
	// WaitsFor is set for an interval that is to run, and Why for one that is to run again.
	WaitsFor string `json:"waits_for,omitempty"`
	Why      string `json:"why,omitempty"`
	Late     bool   `json:"late,omitempty"`
	// Outdated is set for a success under an earlier definition.
	Outdated bool      `json:"outdated,omitempty"`
	Attempts int       `json:"attempts"`
	Node     string    `json:"node,omitempty"`
	Started  time.Time `json:"started_at,omitzero"`
	Finished time.Time `json:"finished_at,omitzero"`
	Rows     int64     `json:"rows"`
	Error    string    `json:"error,omitempty"`
}

// Status says how a job stands.
type Status struct {
	Definition schema.Job
	Disabled   bool
	// Next is when the next interval is due.
	Next time.Time
	// Intervals are oldest first.
	Intervals []IntervalStatus
}

func (c *cell) state() state.RunState {
	switch {
	case c.active || c.want == nothing || c.is(state.Retrying):
		return c.record.State
	case c.want == check:
		return state.Checking
	case c.success() != nil:
		return Stale
	}
	return Waiting
}

func (p *plan) late(c *cell) bool {
	j := c.job
	return c.success() == nil && !j.Disabled && !c.is(state.Killed) && !c.Start.Before(j.Since) && p.now.After(j.deadline(c.Interval))
}

func (p *plan) describe(c *cell) IntervalStatus {
	zone := c.job.calendar.Zone
	s := IntervalStatus{
		Interval: calendar.Interval{Start: c.Start.In(zone), End: c.End.In(zone)},
		Label:    c.job.label(c.Interval), State: c.state(), WaitsFor: c.wait, Why: c.why, Late: p.late(c),
	}
	if c.due() {
		s.WaitsFor = p.waitForNode(c.job)
	}
	if r := c.record; r != nil {
		s.Attempts, s.Started, s.Finished, s.Error = r.Attempts, r.Started.In(zone), r.Finished.In(zone), r.Error
		if n, alive := p.node(r.Node); alive && c.active {
			s.Node = fmt.Sprintf("%s (process %d)", n.Host, n.PID)
		} else if c.is(state.Running) {
			s.Why = errDied.Error()
		}
	}
	if success := c.success(); success != nil {
		s.Rows, s.Outdated = success.Rows, success.Recipe != c.job.recipe
	}
	return s
}

func (p *plan) waitForNode(j *job) string {
	wait := "a server with the role jobs, or `tarn job run " + j.name + "`"
	for _, n := range p.nodes {
		if !n.Server {
			continue
		}
		if wait = j.unfit(n); wait == "" {
			return fmt.Sprintf("its turn: %s free on a node whose ingestion keeps up", j.takes(n))
		}
	}
	return wait
}

// Statuses says how all jobs stand, or with a name that one. If the range has an end, it picks the intervals, which
// need not be wanted. Otherwise they are all that have run or are to, and the next.
func Statuses(ctx context.Context, env Env, eng *engine.Engine, only Range) ([]Status, error) {
	p, err := readPlan(ctx, env)
	if err != nil {
		return nil, err
	}
	jobs, deadline := p.jobs, time.Now().Add(checkTime)
	p.lookUntil = deadline
	p.changed = func(c *cell) (changed, known bool) {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		reads, err := measure(ctx, env, eng, c, c.lastRead())
		return err == nil && !sameRows(c.lastRead(), reads), err == nil
	}
	var picked []calendar.Interval
	if only.Job != "" {
		j, err := p.job(only.Job)
		if jobs = []*job{j}; err == nil && only.From+only.To != "" {
			picked, err = only.intervals(p.board, j)
		}
		if err != nil {
			return nil, err
		}
	}
	if picked == nil {
		p.judgeAll(true)
	}
	statuses := make([]Status, len(jobs))
	for i, j := range jobs {
		next := j.calendar.At(p.now)
		if next.Start.Before(j.Since) {
			next = j.calendar.At(j.Since)
		}
		if picked == nil && only.Job != "" {
			p.judge(j, next)
		}
		for _, interval := range picked {
			p.judge(j, interval)
		}
		statuses[i] = Status{Definition: j.Definition, Disabled: j.Disabled, Next: next.End.Add(j.delay).In(j.calendar.Zone)}
		for _, c := range p.sorted(j, func(*cell) bool { return true }) {
			statuses[i].Intervals = append(statuses[i].Intervals, p.describe(c))
		}
	}
	return statuses, ctx.Err()
}

// Log is what the attempts at an interval have written.
type Log struct {
	Interval string `json:"interval"`
	Text     string `json:"text"`
}

// Logs are those of the intervals in a range that have run, or without a range that of the latest run.
func Logs(ctx context.Context, env Env, of Range) ([]Log, error) {
	b, j, runs, err := readRuns(ctx, env, of)
	if err != nil {
		return nil, err
	}
	if runs = slices.DeleteFunc(runs, func(r *state.Run) bool { return r.Started.IsZero() }); of.From+of.To == "" && len(runs) > 0 {
		runs = []*state.Run{slices.MaxFunc(runs, func(a, b *state.Run) int { return cmp.Or(a.Started.Compare(b.Started), a.Start.Compare(b.Start)) })}
	}
	logs, size := []Log{}, 0
	for _, r := range runs {
		text, err := b.Lake.DB().RunLog(ctx, j.ID, r.Start)
		if err != nil {
			return nil, err
		}
		if size += len(text); size > 128*schema.MaxJobLogBytes {
			return nil, fmt.Errorf("these logs hold over %s: give a shorter range", schema.Size(128*schema.MaxJobLogBytes))
		}
		logs = append(logs, Log{j.label(intervalOf(r)), text})
	}
	return logs, nil
}

// readRuns lists the records in a range, or without one all of the job's, oldest first.
func readRuns(ctx context.Context, env Env, of Range) (b *board, j *job, runs []*state.Run, err error) {
	if b, err = readBoard(ctx, env); err != nil {
		return nil, nil, nil, err
	}
	if j, err = b.job(of.Job); err != nil {
		return nil, nil, nil, err
	}
	var intervals []calendar.Interval
	if of.From+of.To != "" {
		if intervals, err = of.intervals(b, j); err != nil {
			return nil, nil, nil, err
		}
	}
	return b, j, slices.DeleteFunc(b.sortedRuns(j), func(r *state.Run) bool {
		return intervals != nil && (r.Start.Before(intervals[0].Start) || !r.Start.Before(intervals[len(intervals)-1].End))
	}), nil
}

func (b *board) sortedRuns(j *job) []*state.Run {
	return slices.SortedFunc(maps.Values(b.histories[j.ID].runs), func(a, b *state.Run) int { return a.Start.Compare(b.Start) })
}
