package jobs

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"

	"tarn/internal/clock"
	"tarn/internal/crew"
	"tarn/internal/jobs/flow"
	"tarn/internal/jobs/member"
	"tarn/internal/state"
)

const tick = time.Second

// Offer is what a node brings to users' jobs.
type Offer struct {
	flow.Env
	// Node has its cores and memory, and says whether it allows commands.
	Node state.Node
	// Environment is what every command gets, as NAME=VALUE.
	Environment []string
	Alert       func(context.Context, flow.Alert) error
}

// Run works until ctx ends, and returns once its jobs have stopped. Every node of a lake runs users' jobs. One of them
// also does the upkeep, and another takes that over when it ends or dies.
func (s *Scheduler) Run(ctx context.Context, offer Offer) {
	var runner *flow.Runner
	s.When("alerts", func(context.Context) (bool, error) { return runner.HasAlerts(), nil },
		func(ctx context.Context) error { return runner.Alert(ctx, offer.Alert) })
	offer.Node.Server = true
	for wait := tick; ctx.Err() == nil; wait = min(2*wait, 30*tick) {
		m, life, err := member.Join(ctx, s.lake, offer.Node)
		if err == nil {
			runner = flow.NewRunner(offer.Env, m.Node)
			runner.Busy, runner.Environment = s.Busy, offer.Environment
			if err = s.serve(life, m.Node, runner, s.newHelper(offer.Env, m.Node)); errors.Is(err, member.ErrLost) {
				wait = tick
			}
			m.Leave()
		}
		if ctx.Err() == nil {
			slog.Warn("the scheduler starts anew", "error", err)
			clock.Pause(ctx, wait)
		}
	}
}

// serve is one life of the node.
func (s *Scheduler) serve(ctx context.Context, node state.Node, runner *flow.Runner, help *helper) error {
	defer runner.Close()
	queue, err := s.startQueue(ctx, node, runner, help)
	if err != nil {
		return fmt.Errorf("start the job queue: %w", err)
	}
	var users sync.WaitGroup
	users.Go(func() {
		repeat(ctx, "plan the jobs", runner.Wait, func() error {
			return runner.Dispatch(ctx, func(c *flow.Claim) error {
				_, err := queue.Insert(ctx, claimed{c.Job(), c.Token}, &river.InsertOpts{Queue: node.ID + runsQueue})
				return err
			})
		})
	})
	if s.lake.Shared() {
		users.Go(func() {
			repeat(ctx, "look for tasks", func(ctx context.Context) { clock.Pause(ctx, crew.Poll) }, func() error { return help.look(ctx, queue) })
		})
	}
	repeat(ctx, "plan all upkeep", func(ctx context.Context) { clock.Pause(ctx, tick) }, func() error { return s.lead(ctx, node, queue) })
	users.Wait()
	<-queue.Stopped()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.progress {
		p.queued = false // its queue is gone
	}
	return context.Cause(ctx)
}

func (s *Scheduler) lead(ctx context.Context, node state.Node, queue *river.Client[*sql.Tx]) error {
	if leads, err := s.lake.DB().Lead(ctx, node.ID); !leads {
		if err == nil {
			s.excuse(ctx, func(target) bool { return true })
		}
		return err
	}
	return s.reconcile(ctx, time.Now(), func(job target, d *duty) error {
		options := &river.InsertOpts{Queue: node.ID + lightQueue}
		if d.Heavy {
			options.Queue = node.ID + heavyQueue
		}
		_, err := queue.Insert(ctx, job, options)
		return err
	})
}

// repeat logs a failure when it is new.
func repeat(ctx context.Context, doing string, wait func(context.Context), do func() error) {
	for last := ""; ctx.Err() == nil; wait(ctx) {
		if err := do(); err == nil {
			last = ""
		} else if ctx.Err() == nil && err.Error() != last {
			slog.Warn("could not "+doing, "error", err)
			last = err.Error()
		}
	}
}
