package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"tarn/internal/jobs/calendar"
	"tarn/internal/jobs/member"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// Range picks intervals of a job. Both ends are included, and are written as calendar.Span reads them.
type Range struct {
	Job  string `json:"job"`
	From string `json:"from,omitempty" doc:"A day, an hour such as 2024-04-01T05, or a time."`
	To   string `json:"to,omitempty" doc:"The last day, hour or time, which is included."`
}

// Request asks for the intervals of a range. Without From it is the last that has ended, and without To it reaches that.
type Request struct {
	Range
	Force bool `json:"force,omitempty" doc:"Run the intervals that are done too."`
	// NoWait does not wait for ingestion or for files.
	NoWait bool `json:"-"`
}

// intervals of a cron job count by their start, since they seldom begin with the day.
func (r Range) intervals(b *board, j *job) (intervals []calendar.Interval, err error) {
	first := j.calendar.Before(b.Now())
	last := first
	if r.To != "" {
		if last, err = calendar.Span(r.To, j.calendar.Zone); err != nil {
			return nil, fmt.Errorf("to: %w", err)
		}
		first = last
	}
	if r.From != "" {
		if first, err = calendar.Span(r.From, j.calendar.Zone); err != nil {
			return nil, fmt.Errorf("from: %w", err)
		}
	}
	if !first.Start.Before(last.End) && r.To != "" {
		return nil, fmt.Errorf("from (%s) is after to (%s)", r.From, r.To)
	} else if !first.Start.Before(last.End) {
		last = first
	}
	for i := range j.calendar.Over(calendar.Interval{Start: first.Start, End: last.End}) {
		if intervals = append(intervals, i); len(intervals) > schema.MaxJobIntervals {
			return nil, fmt.Errorf("the range has more than %d intervals", schema.MaxJobIntervals)
		}
	}
	if j.Definition.Schedule != "" && len(intervals) > 1 && intervals[0].Start.Before(first.Start) {
		return intervals[1:], nil
	}
	return intervals, nil
}

// mostFailures in a row end a backfill.
const mostFailures = 10

// backfill is a request under way. Its methods take nil for a server's own work.
type backfill struct {
	Request
	jobID     string
	intervals []calendar.Interval
	// began is the revision before it did anything.
	began int64
	// shared says that other nodes run it too. succeeded has the tokens of the successes from before it.
	shared    bool
	succeeded map[string]bool

	mu       sync.Mutex
	ran      map[string]int
	failures int
	killed   bool
}

func newBackfill(b *board, request Request) (*backfill, error) {
	j, err := b.job(request.Job)
	if err != nil {
		return nil, err
	}
	intervals, err := request.intervals(b, j)
	return &backfill{Request: request, jobID: j.ID, intervals: intervals, began: b.revision, ran: map[string]int{}}, err
}

func (f *backfill) names(j *job) bool  { return f != nil && j.ID == f.jobID }
func (f *backfill) forces(j *job) bool { return f.names(j) && f.Force }
func (f *backfill) impatient() bool    { return f != nil && f.NoWait }

// repeats reports whether an interval gets a new start, whatever became of it before the backfill.
func (f *backfill) repeats(c *cell) bool {
	if f == nil || c.record == nil || c.record.Revision > f.began {
		return false
	}
	return !c.was(state.Done) || f.forces(c.job)
}

func (f *backfill) judge(p *plan) {
	for _, j := range p.jobs {
		for i := 0; f.names(j) && i < len(f.intervals); i++ {
			p.judge(j, f.intervals[i])
		}
	}
}

func (f *backfill) count(c *Claim, failure, unsaved error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case errors.Is(failure, errKilled):
		f.killed = true
	case failure != nil && c.run.State == state.Failed:
		f.failures++
	case failure == nil && unsaved == nil && c.run.State == state.Done && c.run.Success.Token == c.Token:
		f.ran[c.job.name], f.failures = f.ran[c.job.name]+1, 0
	}
}

func (f *backfill) givenUp() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.killed || f.failures >= mostFailures
}

// Progress counts a backfill's intervals, with those of the jobs that it needs.
type Progress struct{ Done, Total atomic.Int64 }

// Outcome says how a backfill has left the intervals of a job.
type Outcome struct {
	Job       string `json:"job"`
	Intervals int    `json:"intervals"`
	Ran       int    `json:"ran"`
	// Skipped were done already, or meanwhile by another node.
	Skipped int `json:"skipped"`
	Failed  int `json:"failed"`
	Waiting int `json:"waiting"`
	// Unfinished are the first of those that failed or wait.
	Unfinished []IntervalStatus `json:"unfinished,omitempty"`
}

// Backfilled is the outcome for the job that was asked for, and for those that it needs.
type Backfilled struct {
	Outcome
	Needs []Outcome `json:"needs"`
}

// Backfill runs what a request lacks, and first what that needs, in this process and with the crew. Servers may work beside it.
// It returns once all that is left has failed, or waits for something else than a run. It starts no run while busy reports true.
func Backfill(ctx context.Context, env Env, node state.Node, environment []string, busy func() bool, request Request, progress *Progress) (*Backfilled, error) {
	b, err := readBoard(ctx, env)
	if err != nil {
		return nil, err
	}
	f, err := newBackfill(b, request)
	if err != nil {
		return nil, err
	}
	end, err := f.invite(ctx, b)
	if err != nil {
		return nil, err
	}
	defer end()
	return f.run(ctx, b, node, environment, busy, progress)
}

func (f *backfill) run(ctx context.Context, b *board, node state.Node, environment []string, busy func() bool, progress *Progress) (*Backfilled, error) {
	m, ctx, err := member.Join(ctx, b.Lake, node)
	if err != nil {
		return nil, err
	}
	defer m.Leave()
	r := NewRunner(b.Env, m.Node)
	defer r.Close()
	r.board, r.backfill, r.Environment, r.Busy = b, f, environment, func() bool { return f.givenUp() || busy() }
	var runs sync.WaitGroup
	defer runs.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	for ; ctx.Err() == nil; r.Wait(ctx) {
		idle := r.used().Cores == 0
		err := r.Dispatch(ctx, func(c *Claim) error {
			idle = false
			runs.Go(func() { r.Work(ctx, c.Token) })
			return nil
		})
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		if b.histories[f.jobID] == nil {
			return nil, fmt.Errorf("the job %s was removed or changed meanwhile", f.Job)
		}
		f.observe(r.plan)
		if expecting := r.plan.measure(progress); idle && !r.dirty && (f.givenUp() || !expecting && len(r.due) == 0 && !r.outdated(ctx)) {
			return r.backfilled(), nil
		}
	}
	return nil, context.Cause(ctx)
}

// outdated reports whether a record has changed since the board was read.
func (r *Runner) outdated(ctx context.Context) bool {
	revision, err := r.board.Lake.DB().JobsRevision(ctx)
	return err != nil || revision != r.board.revision
}

// measure reports whether more will happen by itself.
func (p *plan) measure(progress *Progress) (expecting bool) {
	var done, total int64
	for _, cells := range p.cells {
		for _, c := range cells {
			if total, expecting = total+1, expecting || c.active || c.soon; c.done() {
				done++
			}
		}
	}
	progress.Total.Store(total)
	progress.Done.Store(done)
	return expecting
}

func (r *Runner) backfilled() *Backfilled {
	const listed = 20
	result := &Backfilled{Needs: []Outcome{}}
	ordered, _ := upstreamFirst(r.plan.jobs)
	for _, j := range ordered {
		o := Outcome{Job: j.name, Intervals: len(r.plan.cells[j])}
		unfinished := r.plan.sorted(j, func(c *cell) bool { return !c.done() })
		for _, c := range unfinished {
			if c.want == nothing && !c.active {
				o.Failed++
			} else {
				o.Waiting++
			}
			if c.due() {
				c.wait = cmp.Or(j.unfit(r.node), "another `tarn job run`: this one was killed, or gave up after failures")
			}
			if len(o.Unfinished) < listed {
				o.Unfinished = append(o.Unfinished, r.plan.describe(c))
			}
		}
		o.Ran = min(r.backfill.ran[j.name], o.Intervals-len(unfinished))
		if o.Skipped = o.Intervals - len(unfinished) - o.Ran; r.backfill.names(j) {
			result.Outcome = o
		} else if o.Intervals > 0 {
			result.Needs = append(result.Needs, o)
		}
	}
	return result
}

// Ask leaves a request to the servers, and returns how many intervals they are to run, with those of other jobs.
func Ask(ctx context.Context, env Env, request Request) (asked int, err error) {
	p, err := readPlan(ctx, env)
	if err != nil {
		return 0, err
	}
	if p.backfill, err = newBackfill(p.board, request); err != nil {
		return 0, err
	}
	if j, _ := p.job(request.Job); j.Disabled {
		return 0, fmt.Errorf("servers do not run the job %s, which is disabled", j.name)
	}
	p.backfill.NoWait = true // the servers will wait
	p.backfill.judge(p)
	err = env.Lake.DB().ChangeJobs(ctx, func(change *state.JobChange) error {
		for j := range p.cells {
			for _, c := range p.sorted(j, func(c *cell) bool { return c.want == run }) {
				stored, err := change.Run(ctx, j.ID, c.Start)
				if err != nil {
					return err
				}
				if asked++; stored.Active() {
					continue
				}
				stored = cmp.Or(stored, &state.Run{JobID: j.ID, Start: c.Start, End: c.End})
				stored.State, stored.Forced = state.Requested, p.backfill.forces(j)
				if err := change.SaveRun(ctx, stored); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return asked, err
}

func readPlan(ctx context.Context, env Env) (*plan, error) {
	b, err := readBoard(ctx, env)
	if err == nil {
		_, err = b.look(ctx)
	}
	return b.newPlan(ctx), err
}
