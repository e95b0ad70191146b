package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"

	"tarn/internal/jobs/flow"
	"tarn/internal/jobs/member"
	"tarn/internal/state"
)

const (
	// Each node has these queues, after its id. Light work has its own, so that it never waits for a long merge.
	lightQueue, heavyQueue, runsQueue = "_upkeep", "_upkeep_heavy", "_runs"
	// keptJobs is how long finished jobs stay in the database.
	keptJobs = 5 * time.Minute
	// migrationTurn has a character that no table's name has.
	migrationTurn = "job-queue"
)

// Kind implements river.JobArgs.
func (target) Kind() string { return "upkeep" }

// claimed is a run of a user's job that this node has claimed.
type claimed struct {
	Job   string `json:"job"`
	Token string `json:"token"`
}

// Kind implements river.JobArgs.
func (claimed) Kind() string { return "run" }

func driverFor(db *state.DB) riverdriver.Driver[*sql.Tx] {
	if db.Kind == state.PostgreSQL {
		return riverdatabasesql.New(db.DB)
	}
	return riversqlite.New(db.DB)
}

func (s *Scheduler) migrate(ctx context.Context, logger *slog.Logger) error {
	turn := s.lake.Turn(migrationTurn)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(driverFor(s.lake.DB()), &rivermigrate.Config{Logger: logger})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

func (s *Scheduler) startQueue(ctx context.Context, node state.Node, runner *flow.Runner, help *helper) (*river.Client[*sql.Tx], error) {
	logger := slog.New(problemsOnly{slog.Default().Handler(), ctx.Done()})
	if err := s.migrate(ctx, logger); err != nil {
		return nil, err
	}
	if err := s.dropOrphans(ctx); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[target]) error {
		if s.duty(job.Args.Duty).Heavy || job.Args.Table == "" { // the others are over before anybody looks
			_ = s.lake.DB().StartDuty(ctx, job.Args.Duty, job.Args.Table, node.ID) // it is only for show
		}
		err := s.work(ctx, job.Args, time.Now())
		if err != nil && ctx.Err() == nil {
			slog.Warn("upkeep failed, and will be tried again", "job", job.Args.Duty, "table", job.Args.Table, "error", err)
		}
		return nil // an error may quote values, and an erasure reaches only the copy that work has stored
	}))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[claimed]) error {
		runner.Work(ctx, job.Args.Token)
		return nil
	}))
	river.AddWorker(workers, help)
	client, err := river.NewClient(driverFor(s.lake.DB()), &river.Config{
		ID: node.ID, Workers: workers, Logger: logger,
		Queues: map[string]river.QueueConfig{
			node.ID + lightQueue: {MaxWorkers: 4}, node.ID + heavyQueue: {MaxWorkers: 1},
			node.ID + helpQueue: {MaxWorkers: 1, FetchPollInterval: 500 * time.Millisecond},
			node.ID + runsQueue: {MaxWorkers: min(node.Cores, river.QueueNumWorkersMax), FetchPollInterval: 500 * time.Millisecond},
		},
		FetchCooldown: time.Millisecond, MaxAttempts: 1, JobTimeout: -1, RescueStuckJobsAfter: 24 * time.Hour,
		CompletedJobRetentionPeriod: keptJobs, DiscardedJobRetentionPeriod: keptJobs, CancelledJobRetentionPeriod: keptJobs,
	})
	if err != nil {
		return nil, err
	}
	return client, client.Start(ctx)
}

// dropOrphans removes the unfinished jobs of the nodes that are gone. The reconciler finds their work again.
func (s *Scheduler) dropOrphans(ctx context.Context) error {
	_, err := s.lake.DB().ExecContext(ctx, fmt.Sprintf(`DELETE FROM river_job
		WHERE finalized_at IS NULL AND substr(queue, 1, %d) NOT IN (SELECT id FROM tarn_nodes)`, member.IDLength))
	return err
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
