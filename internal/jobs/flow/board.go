package flow

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"tarn/internal/crew"
	"tarn/internal/jobs/calendar"
	"tarn/internal/jobs/member"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// Env is what jobs work on.
type Env struct {
	Lake *lake.Lake
	// Feeds says what brings rows to a table by itself. A table without any is fed by loads.
	Feeds func(ctx context.Context, table string, now time.Time) ([]Feed, error)
	// Audiences answers audience('NAME') in a job's SQL.
	Audiences query.Audiences
	// Now is the clock of schedules, retries and alerts.
	Now func() time.Time
	// Crew joins a backfill.
	Crew crew.Crew
}

// Feed is the collector or a source.
type Feed struct {
	// Through is the time up to which it has brought its rows, and Lag says so to a user who waits for more.
	Through time.Time
	Lag     string
	// Live is set for the collector, whose rows are of about the time at which they come.
	Live bool
}

// board is this process's copy of the jobs and their runs. It is for one goroutine.
type board struct {
	Env
	revision int64
	jobs     []*job
	// histories are by job id.
	histories map[string]*history
	nodes     []state.Node
	tables    map[string]*table
	markers   markers
}

// history is a job's runs, by the second of their start.
type history struct {
	runs map[int64]*state.Run
	// open are the runs that the last plan did not find done, and those that have changed since.
	open map[int64]bool
	// Every interval from since to frontier has a run.
	since, frontier time.Time
}

func newBoard(env Env) *board {
	return &board{Env: env, histories: map[string]*history{}, tables: map[string]*table{}, markers: markers{}}
}

func readBoard(ctx context.Context, env Env) (*board, error) {
	b := newBoard(env)
	_, err := b.refresh(ctx)
	return b, err
}

// refresh reads what has changed. If nothing has, that costs one query.
func (b *board) refresh(ctx context.Context) (changed bool, err error) {
	db := b.Lake.DB()
	revision, err := db.JobsRevision(ctx)
	if err != nil || revision == b.revision {
		return false, err
	}
	// Runs come first, so that their jobs are known.
	runs, err := db.RunsAfter(ctx, b.revision)
	if err != nil {
		return false, err
	}
	stored, err := db.Jobs(ctx)
	if err != nil {
		return false, err
	}
	if !slices.EqualFunc(stored, b.jobs, func(s state.Job, j *job) bool { return s.ID == j.ID && s.Revision == j.Revision }) {
		if err := b.setJobs(stored); err != nil {
			return false, err
		}
	}
	for _, r := range runs {
		if h := b.histories[r.JobID]; h != nil {
			h.runs[r.Start.Unix()], h.open[r.Start.Unix()] = r, true
		}
	}
	b.revision = revision
	return true, nil
}

func (b *board) setJobs(stored []state.Job) (err error) {
	jobs := make([]*job, len(stored))
	for i, s := range stored {
		if jobs[i], err = compile(s); err != nil {
			return fmt.Errorf("job %s: %w", s.Definition.Name, err)
		}
		if b.histories[s.ID] == nil {
			b.histories[s.ID] = &history{runs: map[int64]*state.Run{}, open: map[int64]bool{}}
		}
		if h := b.histories[s.ID]; !h.since.Equal(s.Since) {
			h.since, h.frontier = s.Since, s.Since
		}
	}
	link(jobs)
	b.jobs = jobs
	maps.DeleteFunc(b.histories, func(id string, _ *history) bool {
		return !slices.ContainsFunc(jobs, func(j *job) bool { return j.ID == id })
	})
	return nil
}

// look reads the nodes and the tables, and reports whether a table has changed. It comes after refresh: a node that
// has claimed a run is then missing only if it is gone.
func (b *board) look(ctx context.Context) (changed bool, err error) {
	if len(b.jobs) == 0 {
		return false, nil
	}
	if b.nodes, err = member.Alive(ctx, b.Lake); err != nil {
		return false, err
	}
	tables := map[string]*table{}
	for _, j := range b.jobs {
		for _, name := range append(slices.Clip(j.tables), j.Definition.Into) {
			if name == "" || tables[name] != nil {
				continue
			}
			t, err := b.Lake.Find(ctx, name) // a table that cannot be read holds up only its own jobs
			if tables[name] = b.tables[name]; tables[name] == nil || tables[name].Table != t || err != nil || tables[name].err != nil {
				tables[name], changed = &table{Table: t, err: err}, true
			}
		}
	}
	b.tables = tables
	return changed, ctx.Err()
}

func (b *board) node(id string) (state.Node, bool) {
	if i := slices.IndexFunc(b.nodes, func(n state.Node) bool { return n.ID == id }); i >= 0 {
		return b.nodes[i], true
	}
	return state.Node{}, false
}

func (b *board) job(name string) (*job, error) {
	var names []string
	for _, j := range b.jobs {
		if names = append(names, j.name); j.name == name {
			return j, nil
		}
	}
	if names == nil {
		return nil, fmt.Errorf("%w: there are no jobs; `tarn apply` defines them", schema.NotFound("job", name, nil))
	}
	return nil, schema.NotFound("job", name, names)
}

func (b *board) run(j *job, start time.Time) *state.Run { return b.histories[j.ID].runs[start.Unix()] }

func intervalOf(r *state.Run) calendar.Interval { return calendar.Interval{Start: r.Start, End: r.End} }

// over is Calendar.Over, which it spares where there are runs.
func (b *board) over(j *job, span calendar.Interval) iter.Seq[calendar.Interval] {
	return func(yield func(calendar.Interval) bool) {
		for t := span.Start; t.Before(span.End); {
			var i calendar.Interval
			if r := b.run(j, t); r != nil {
				i = intervalOf(r)
			} else if t.Equal(span.Start) {
				i = j.calendar.At(t)
			} else {
				i = calendar.Interval{Start: t, End: j.calendar.Next(t)}
			}
			if t = i.End; !yield(i) {
				return
			}
		}
	}
}

// scheduled yields the intervals of a job that have ended, and may have no run.
func (b *board) scheduled(j *job, now time.Time) iter.Seq[calendar.Interval] {
	h := b.histories[j.ID]
	for r := b.run(j, h.frontier); r != nil; r = b.run(j, h.frontier) {
		h.frontier = r.End
	}
	return func(yield func(calendar.Interval) bool) {
		for i := range b.over(j, calendar.Interval{Start: h.frontier, End: now}) {
			if i.End.After(now) || !yield(i) {
				return
			}
		}
	}
}
