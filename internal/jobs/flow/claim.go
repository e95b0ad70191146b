package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tarn/internal/engine"
	"tarn/internal/state"
)

const (
	logInterval = time.Second
	// lastWords is how long a node that stops tries to record an outcome.
	lastWords = 5 * time.Second
)

var errStopped = errors.New("its process was stopped")

// Claim is a node's sole right to work on an interval.
type Claim struct {
	Token string

	*cell
	runner    *Runner
	run       state.Run
	revision  int64
	takenOver bool
	taken     atomic.Bool
	// ended has the cause for which the runner has ended the work.
	ended context.Context //nolint:containedctx // it may end before the work begins
	end   context.CancelCauseFunc

	engine *engine.Engine
	// read stands for the inputs as the attempt found them.
	read map[string]state.TableRead
	log  runLog
}

// Job names the claim's job.
func (c *Claim) Job() string { return c.job.name }

// check says why the claim may no longer commit, given the interval's record, or is nil.
func (c *Claim) check(stored *state.Run) error {
	switch {
	case !stored.Active() || stored.Token != c.Token:
		return errRevoked
	case stored.Kill:
		return errKilled
	}
	return nil
}

// holds asks the database.
func (c *Claim) holds(ctx context.Context) error {
	stored, err := c.runner.board.Lake.DB().Run(ctx, c.job.ID, c.Start)
	if err != nil {
		return err
	}
	return c.check(stored)
}

// save changes the record, if it is still the claim's, and adds what has been logged.
func (c *Claim) save(ctx context.Context, edit func(*state.Run)) error {
	b := c.runner.board
	return c.log.drain(func(text string) error {
		return b.Lake.DB().ChangeJobs(ctx, func(change *state.JobChange) error {
			stored, err := change.Run(ctx, c.job.ID, c.Start)
			if err != nil {
				return err
			} else if errors.Is(c.check(stored), errRevoked) {
				return errRevoked
			}
			if edit != nil {
				edit(stored)
				if err := change.SaveRun(ctx, stored); err != nil {
					return err
				}
			}
			return change.AppendLog(ctx, stored, text, b.Now())
		})
	})
}

func (c *Claim) logf(format string, args ...any) {
	c.log.line(c.job.clock(c.runner.board.Now()) + " tarn: " + fmt.Sprintf(format, args...))
}

// announce logs the start of an attempt.
func (c *Claim) announce() {
	if c.takenOver {
		c.why = "the node that had it has died"
	}
	if c.why != "" {
		c.logf("running again: %s", c.why)
	}
	c.logf("attempt %d on %s (process %d)", c.run.Attempts, c.runner.node.Host, c.runner.node.PID)
}

func (c *Claim) work(node context.Context) {
	ctx, cancel := context.WithTimeoutCause(c.ended, c.job.timeout, fmt.Errorf("timed out after %s", c.job.timeout))
	defer cancel()
	defer context.AfterFunc(node, func() { c.end(errStopped) })()
	var logger sync.WaitGroup
	logger.Go(func() {
		for ticks := time.Tick(logInterval); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if c.log.pending() {
				_ = c.save(context.WithoutCancel(ctx), nil) // the text waits for the next time
			}
		}
	})
	success, err := c.attempt(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	cancel()
	logger.Wait()
	c.report(node, success, err)
}

// attempt gives the success that stands from now on. That is the one before, if any, where the task was not run.
func (c *Claim) attempt(ctx context.Context) (_ *state.Success, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("internal error: %v", failure)
		}
	}()
	r := c.runner
	eng := r.engines.take(c.job.takes(r.node))
	defer r.engines.give(eng)
	c.engine = eng.Engine
	var known map[string]state.TableRead
	if c.want == check {
		known = c.lastRead()
	}
	before, err := measure(ctx, r.board.Env, c.engine, c.cell, known)
	if err != nil {
		return nil, err
	}
	if c.read = before; c.want == check {
		if sameRows(known, before) {
			return c.success(), nil
		}
		c.why = rowsChanged
		begin(&c.run, r.board.Now())
		c.announce()
		if err := c.save(ctx, func(stored *state.Run) { begin(stored, c.run.Started) }); err != nil {
			return nil, err
		}
	}
	success := &state.Success{Token: c.Token, Recipe: c.job.recipe, Jobs: c.jobs}
	if err := c.perform(ctx, success); errors.Is(err, errOutlives) {
		c.logf("%v", err)
		return c.success(), nil
	} else if err != nil {
		return nil, err
	}
	// The task read some state between the two, so where they differ it must run again, even after an undo.
	after, err := measure(ctx, r.board.Env, c.engine, c.cell, before)
	success.Tables = maps.Clone(before)
	for name, read := range after {
		if success.Tables[name] = read; read.Rows != before[name].Rows {
			success.Tables[name] = state.TableRead{Files: read.Files + 1}
		}
	}
	if err != nil { // the work is done, and a check will tell the rest
		success.Tables = before
	}
	return success, nil
}

// measure reads a cell's inputs as they are now, but for known ones whose files are the same or have expired.
func measure(ctx context.Context, env Env, eng *engine.Engine, c *cell, known map[string]state.TableRead) (map[string]state.TableRead, error) {
	defer env.Lake.Lease()()
	reads := map[string]state.TableRead{}
	for _, in := range c.inputs {
		t, err := env.Lake.Table(ctx, in.table)
		if err != nil {
			return nil, err
		}
		read := state.TableRead{Files: (&table{Table: t}).mark(in.span)}
		if old, ok := known[in.table]; ok && (old.Files == read.Files || in.span.Start.Before(t.ExpiredBefore())) {
			read = old
		} else if read.Rows, err = hashRows(ctx, eng, t, in.span, c.job.columnsOf(in.table)); err != nil {
			return nil, fmt.Errorf("read %s: %w", in.table, err)
		}
		reads[in.table] = read
	}
	return reads, nil
}

func sameRows(then, now map[string]state.TableRead) bool {
	for name, read := range now {
		if old, had := then[name]; had && old.Rows != read.Rows {
			return false
		}
	}
	return true
}

// report keeps trying, since the interval stays claimed for as long as this node lives.
func (c *Claim) report(node context.Context, success *state.Success, failure error) {
	edit := c.outcome(success, failure)
	ctx, cancel := context.WithCancel(context.WithoutCancel(node))
	defer cancel()
	defer context.AfterFunc(node, func() { time.AfterFunc(lastWords, cancel) })()
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		if err = c.save(ctx, edit); errors.Is(err, errRevoked) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(0))
	if c.runner.backfill != nil {
		c.runner.backfill.count(c, failure, err)
	} else if err = cmp.Or(err, failure); err != nil && !errors.Is(err, errStopped) {
		slog.Warn("a run did not succeed", "job", c.job.name, "interval", c.job.label(c.Interval), "error", err)
	}
}

func (c *Claim) outcome(success *state.Success, failure error) func(*state.Run) {
	now, r := c.runner.board.Now(), &c.run
	checked := r.State == state.Checking
	switch {
	case failure == nil && r.Verdict() == state.Failed:
		r.State, r.Read = state.Failed, c.read
	case failure == nil && checked:
		same := *success
		r.State, r.Success, same.Tables = state.Done, &same, c.read
	case failure == nil:
		r.State, r.Success, r.Error, r.Read, r.Finished = state.Done, success, "", nil, now
		c.logf("done in %s", now.Sub(r.Started).Round(time.Millisecond))
	case errors.Is(failure, errStopped) && checked:
		r.State = r.Verdict()
	case errors.Is(failure, errStopped):
		r.State = state.Requested
		c.logf("handed back: %v", failure)
	default:
		if checked {
			begin(r, now)
		}
		r.State, r.Error, r.Finished, r.Tried, r.Read = state.Failed, brief(failure.Error()), now, c.tried, c.read
		if errors.Is(failure, errKilled) {
			r.State = state.Killed
		} else if r.Attempts <= c.runner.retries(c.job) {
			r.State, r.RetryAt = state.Retrying, now.Add(c.job.pause(r.Attempts))
		}
		c.logf("%s: %v", r.State, failure)
	}
	return func(stored *state.Run) {
		killed := stored.Kill && r.State != state.Done
		if *stored = *r; killed {
			stored.State, stored.Error = state.Killed, errKilled.Error()
		}
	}
}

// pause doubles with each failure.
func (j *job) pause(failures int) time.Duration {
	pause := j.backoff
	for ; failures > 1 && pause < longestBackoff; failures-- {
		pause = min(2*pause, longestBackoff)
	}
	return pause
}

// brief cuts an error short. The log has all of it.
func brief(message string) string {
	const most = 1000
	if len(message) > most {
		return message[:most] + "…"
	}
	return message
}
