package flow

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"tarn/internal/state"
)

const (
	// Poll is how often a runner should be asked to Dispatch, besides when it wakes.
	Poll = 200 * time.Millisecond
	// replan is how often a plan is made when no record has changed, for the sake of tables, files and the clock.
	replan = time.Second
	// Planning takes at most about one part in so many of the time.
	planningShare = 10
	lookTime      = 250 * time.Millisecond
)

// Runner is the share of one node in the jobs. Dispatch and Wait are for one goroutine.
type Runner struct {
	// Busy, if set, holds new runs back while it reports true.
	Busy func() bool
	// Environment is what every command gets, as NAME=VALUE.
	Environment []string

	board    *board
	node     state.Node
	backfill *backfill
	engines  engines
	wake     chan struct{}

	plan        *plan
	plannedJobs []*job
	// dirty says that a record has changed since the plan, and unreviewed that anything has since a thorough one.
	dirty, unreviewed bool
	planned, reviewed pace
	// due is what is left of the plan, and turns says when each job last started a run here.
	due   map[*job][]*cell
	turns map[string]time.Time
	// unsure has the tokens of claims that gave an error, and may have been stored all the same.
	unsure map[string]bool

	mu     sync.Mutex
	claims map[string]*Claim
	// troubles are those of the last plan.
	troubles map[string]trouble
}

// pace keeps work that has become slow from taking all the time.
type pace struct {
	ended time.Time
	took  time.Duration
}

func (p pace) allows() bool { return time.Since(p.ended) >= p.took*planningShare }

// NewRunner returns the runner of a node that has joined.
func NewRunner(env Env, node state.Node) *Runner {
	return &Runner{
		board: newBoard(env), node: node, engines: engines{scratch: env.Lake.ScratchDir()}, wake: make(chan struct{}, 1),
		turns: map[string]time.Time{}, claims: map[string]*Claim{}, unsure: map[string]bool{},
	}
}

// Close frees the engines, once no run is under way.
func (r *Runner) Close() error { return r.engines.close() }

// Wait returns when Dispatch may have something to do, or ctx ends.
func (r *Runner) Wait(ctx context.Context) {
	pause := Poll
	if r.dirty && !r.planned.allows() { // a plan was put off
		pause = min(pause, r.planned.took*planningShare)
	}
	select {
	case <-ctx.Done():
	case <-r.wake:
	case <-time.After(pause):
	}
}

// Dispatch claims the intervals that are due and that the node has room for. start must see to it that Work is called
// for the claim, or fail. Dispatch also ends the runs that were killed or taken over.
func (r *Runner) Dispatch(ctx context.Context, start func(*Claim) error) error {
	changed, err := r.board.refresh(ctx)
	if err != nil {
		return err
	}
	r.dirty, r.unreviewed = r.dirty || changed, r.unreviewed || changed
	r.enforce()
	if r.wantsPlan() {
		if err := r.makePlan(ctx); err != nil {
			return err
		}
	}
	for len(r.due) > 0 && (r.Busy == nil || !r.Busy()) && ctx.Err() == nil {
		// Jobs take turns, and the next one is not overtaken: else small runs would starve a large one.
		j := slices.MinFunc(slices.Collect(maps.Keys(r.due)), func(a, b *job) int {
			return r.turns[a.ID].Compare(r.turns[b.ID])
		})
		if !r.used().plus(j.takes(r.node)).within(capacity(r.node)) {
			break
		}
		c := r.due[j][0]
		if r.due[j] = r.due[j][1:]; len(r.due[j]) == 0 {
			delete(r.due, j)
		}
		if err := r.claim(ctx, c, start); err != nil && !errors.Is(err, errOutdated) {
			return err
		}
	}
	return nil
}

// wantsPlan lets a plan that still has work serve a little longer, or a long catch-up would do little but plan.
func (r *Runner) wantsPlan() bool {
	return r.plan == nil || !slices.Equal(r.plannedJobs, r.board.jobs) || r.board.Now().Sub(r.plan.now).Abs() >= replan ||
		r.dirty && (len(r.due) == 0 || r.planned.allows())
}

func (r *Runner) makePlan(ctx context.Context) error {
	began := time.Now()
	moved, err := r.board.look(ctx)
	if err != nil {
		return err
	}
	r.unreviewed = r.unreviewed || moved
	p := r.board.newPlan(ctx)
	p.abandoned = r.unsure
	thorough := r.unreviewed && r.reviewed.allows()
	if p.backfill = r.backfill; p.backfill != nil {
		p.backfill.judge(p)
	} else {
		p.lookUntil = time.Now().Add(lookTime)
		p.judgeAll(thorough)
		r.noteTroubles(p)
	}
	maps.DeleteFunc(p.markers, func(_ string, m marker) bool { return p.now.Sub(m.until) > foundPause })
	r.plan, r.plannedJobs, r.dirty, r.due = p, p.jobs, false, map[*job][]*cell{}
	for j := range p.cells {
		if due := p.sorted(j, (*cell).due); len(due) > 0 && j.unfit(r.node) == "" {
			r.due[j] = due
		}
	}
	spent := pace{time.Now(), min(time.Since(began), replan/2/planningShare)}
	if r.planned = spent; thorough {
		r.reviewed, r.unreviewed = pace{spent.ended, time.Since(began)}, false
	}
	return nil
}

func (r *Runner) used() (sum Resources) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.claims {
		sum = sum.plus(c.job.takes(r.node))
	}
	return sum
}

// retries are by default none in a backfill, where somebody watches.
func (r *Runner) retries(j *job) int {
	switch {
	case j.Definition.Retries != nil:
		return *j.Definition.Retries
	case r.backfill != nil:
		return 0
	}
	return defaultRetries
}

func (r *Runner) enforce() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.claims {
		if h := r.board.histories[c.job.ID]; h == nil {
			c.end(errRevoked)
		} else if stored := h.runs[c.Start.Unix()]; stored != nil && stored.Revision > c.revision {
			if err := c.check(stored); err != nil {
				c.end(err)
			}
		}
	}
}

// Work does the work of a claim, records how it went, and frees its resources. If ctx ends, the interval is handed back.
func (r *Runner) Work(ctx context.Context, token string) {
	r.mu.Lock()
	c := r.claims[token]
	r.mu.Unlock()
	if c == nil || c.taken.Swap(true) {
		return
	}
	c.work(ctx)
	r.mu.Lock()
	delete(r.claims, token)
	r.mu.Unlock()
	select {
	case r.wake <- struct{}{}:
	default:
	}
}
