package jobs

import (
	"context"
	"database/sql"
	"log/slog"
	"sync/atomic"

	"github.com/riverqueue/river"

	"tarn/internal/crew"
	"tarn/internal/derive"
	"tarn/internal/ingest"
	"tarn/internal/jobs/flow"
	"tarn/internal/state"
)

// helpQueue has one worker, since a task uses all cores.
const helpQueue = "_help"

// offered is a task of a command's.
type offered struct{ Task state.Task }

// Kind implements river.JobArgs.
func (offered) Kind() string { return "help" }

// helper takes the tasks that commands offer, one at a time.
type helper struct {
	river.WorkerDefaults[offered]
	hand    *crew.Hand
	busy    func() bool
	working atomic.Bool
}

func (s *Scheduler) newHelper(env flow.Env, node state.Node) *helper {
	h := &helper{hand: crew.NewHand(s.lake), busy: func() bool { return s.Busy != nil && s.Busy() }}
	ingest.TeachLoading(h.hand, s.lake, s.engine)
	derive.TeachBuilding(h.hand, s.lake, s.engine)
	flow.TeachBackfills(h.hand, env, node, h.busy)
	return h
}

// look enqueues a task if the node is free.
func (h *helper) look(ctx context.Context, queue *river.Client[*sql.Tx]) error {
	if h.working.Load() || h.busy() {
		return nil
	}
	task, err := h.hand.Next(ctx)
	if task == nil {
		return err
	}
	h.working.Store(true)
	if _, err = queue.Insert(ctx, offered{*task}, &river.InsertOpts{Queue: queue.ID() + helpQueue}); err != nil {
		h.working.Store(false)
	}
	return err
}

// Work implements river.Worker. It goes on for as long as there are tasks.
func (h *helper) Work(ctx context.Context, job *river.Job[offered]) (err error) {
	defer h.working.Store(false)
	for task := &job.Args.Task; task != nil && err == nil && !h.busy(); {
		if err = h.hand.Work(ctx, *task); err == nil {
			task, err = h.hand.Next(ctx)
		}
	}
	if err != nil && ctx.Err() == nil {
		slog.Warn("could not help a command", "error", err)
	}
	return nil
}
