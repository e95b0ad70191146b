package flow

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"tarn/internal/state"
)

var (
	errOutdated = errors.New("the plan is out of date")
	errKilled   = errors.New("killed by `tarn job kill`")
	errRevoked  = errors.New("the run has passed to another node, or its job has changed")
	errDied     = errors.New("its node died")
)

// extraLives is how many attempts beyond its retries an interval gets when nodes die, which is seldom its fault.
const extraLives = 3

// claim takes a cell for this node, and starts the work on it.
func (r *Runner) claim(ctx context.Context, c *cell, start func(*Claim) error) error {
	claim := &Claim{cell: c, runner: r, takenOver: c.is(state.Running), run: r.nextRecord(c)}
	if claim.Token = claim.run.Token; claim.run.State == state.Running {
		claim.announce()
	}
	err := claim.log.drain(func(text string) error { return claim.take(ctx, text) })
	if err != nil && !errors.Is(err, errOutdated) {
		r.unsure[claim.Token] = true
	}
	if err != nil || !claim.run.Active() {
		return err
	}
	claim.revision, r.turns[c.job.ID] = claim.run.Revision, time.Now()
	claim.ended, claim.end = context.WithCancelCause(context.Background())
	r.mu.Lock()
	r.claims[claim.Token] = claim
	r.mu.Unlock()
	if err := start(claim); err != nil {
		claim.end(errStopped)
		r.Work(ctx, claim.Token) // which hands it back
		return err
	}
	return nil
}

// nextRecord is a cell's record once this node has taken it. That ends a dead node's run if it is not to be repeated.
func (r *Runner) nextRecord(c *cell) state.Run {
	now, next := r.board.Now(), state.Run{JobID: c.job.ID, Start: c.Start, End: c.End}
	if c.record != nil {
		next = *c.record
	}
	lost := c.is(state.Running) && !r.backfill.repeats(c)
	if c.want == run && !lost && (!c.is(state.Retrying) || r.backfill.repeats(c)) {
		next.Attempts = 0
	}
	if goesOn := c.is(state.Requested) || c.is(state.Running) || c.is(state.Retrying); r.backfill != nil || !goesOn {
		next.Forced = r.backfill.forces(c.job)
	}
	switch {
	case lost && next.Kill:
		next.State, next.Error, next.Finished = state.Killed, errKilled.Error(), now
	case lost && next.Attempts > r.retries(c.job)+extraLives:
		next.State, next.Error, next.Finished, next.Tried = state.Failed, errDied.Error(), now, c.tried
	case c.want == check:
		next.State = state.Checking
	default:
		begin(&next, now)
	}
	next.Token, next.Node, next.Kill = rand.Text(), r.node.ID, false
	return next
}

func begin(r *state.Run, now time.Time) {
	if r.State == state.Checking {
		r.Attempts = 0
	}
	r.State, r.Started, r.Finished, r.RetryAt, r.Attempts = state.Running, now, time.Time{}, time.Time{}, r.Attempts+1
}

// take succeeds only if the job and the interval's record are as the plan saw them. So of all nodes, one does.
func (c *Claim) take(ctx context.Context, log string) error {
	b := c.runner.board
	return b.Lake.DB().ChangeJobs(ctx, func(change *state.JobChange) error {
		j, err := change.Job(ctx, c.job.name)
		if err != nil {
			return err
		}
		stored, err := change.Run(ctx, c.job.ID, c.Start)
		if err != nil {
			return err
		}
		if j == nil || j.Revision != c.job.Revision || revisionOf(stored) != revisionOf(c.record) {
			return errOutdated
		}
		if err := change.SaveRun(ctx, &c.run); err != nil {
			return err
		}
		return change.AppendLog(ctx, &c.run, log, b.Now())
	})
}

func revisionOf(r *state.Run) int64 {
	if r == nil {
		return 0
	}
	return r.Revision
}
