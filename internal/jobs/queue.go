package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	tick = time.Second
	// Light work has a queue of its own, so that it never waits for a long merge.
	lightQueue, heavyQueue = "upkeep", "upkeep_heavy"
	// keptJobs is how long finished jobs stay in the database.
	keptJobs = time.Hour
	// upkeepTurn has a character that no table's name has.
	upkeepTurn = "upkeep-jobs"
)

// Kind implements river.JobArgs.
func (target) Kind() string { return "upkeep" }

// Run works until ctx ends, and then returns nil once its jobs have stopped. Of several processes on one lake, one
// does the work, and another takes over when that ends or dies.
func (s *Scheduler) Run(ctx context.Context) error {
	defer s.Close()
	turn := s.lake.Turn(upkeepTurn)
	defer turn.Release()
	err := turn.Take(ctx)
	var client *river.Client[*sql.Tx]
	if err == nil {
		client, err = s.startQueue(ctx)
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("start the job queue: %w", err)
	} else if err != nil {
		return nil //nolint:nilerr // it was asked to stop
	}
	for ctx.Err() == nil {
		err := s.reconcile(ctx, time.Now(), func(job target, d *duty) error {
			options := &river.InsertOpts{Queue: lightQueue}
			if d.Heavy {
				options.Queue = heavyQueue
			}
			_, err := client.Insert(ctx, job, options)
			return err
		})
		if err != nil && ctx.Err() == nil {
			slog.Warn("could not plan all upkeep", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(tick):
		}
	}
	<-client.Stopped()
	return nil
}

func (s *Scheduler) startQueue(ctx context.Context) (*river.Client[*sql.Tx], error) {
	driver, logger := riversqlite.New(s.lake.DB().DB), slog.New(problemsOnly{slog.Default().Handler(), ctx.Done()})
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err != nil {
		return nil, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return nil, err
	}
	// This process has the turn, so unfinished jobs are a dead one's. The reconciler finds their work again.
	_, err = s.lake.DB().ExecContext(ctx, `DELETE FROM river_job WHERE kind = ? AND finalized_at IS NULL`, target{}.Kind())
	if err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[target]) error {
		err := s.work(ctx, job.Args, time.Now())
		if err != nil && ctx.Err() == nil {
			slog.Warn("upkeep failed, and will be tried again", "job", job.Args.Duty, "table", job.Args.Table, "error", err)
		}
		return err
	}))
	client, err := river.NewClient(driver, &river.Config{
		Queues: map[string]river.QueueConfig{lightQueue: {MaxWorkers: 2}, heavyQueue: {MaxWorkers: 1}}, Workers: workers, Logger: logger,
		MaxAttempts: 1, JobTimeout: -1, RescueStuckJobsAfter: 24 * time.Hour,
		CompletedJobRetentionPeriod: keptJobs, DiscardedJobRetentionPeriod: keptJobs, CancelledJobRetentionPeriod: keptJobs,
	})
	if err != nil {
		return nil, err
	}
	return client, client.Start(ctx)
}

// problemsOnly keeps River's routine out of the log, and what it says about being stopped.
type problemsOnly struct {
	slog.Handler
	stopped <-chan struct{}
}

// Enabled implements slog.Handler.
func (h problemsOnly) Enabled(_ context.Context, level slog.Level) bool {
	select {
	case <-h.stopped:
		return false
	default:
		return level >= slog.LevelWarn
	}
}
