package app

import (
	"context"
	"time"

	"tarn/internal/jobs"
	"tarn/internal/query"
	"tarn/internal/state"
)

// duties are what features have registered with addDuty.
var duties []func(*Node) jobs.Duty

// addDuty gives every node with the jobs role a duty. A feature calls it from an init function.
func addDuty(duty func(*Node) jobs.Duty) { duties = append(duties, duty) }

// scheduler has all of Tarn's own work, and does nothing until it is run.
func (n *Node) scheduler() *jobs.Scheduler {
	s := jobs.New(n.lake, n.engine)
	s.When("sources", n.anySourceDue, n.pollDue)
	s.Every("results", time.Hour, func(context.Context) error {
		query.ExpireResults(n.lake, time.Now())
		return nil
	})
	for _, duty := range duties {
		s.Add(duty(n))
	}
	return s
}

func (n *Node) startJobs() task {
	n.upkeep = n.scheduler()
	n.upkeep.Busy = func() bool { return n.pipeline != nil && n.pipeline.live.Behind() }
	// With SQLite, whatever ingests is on this machine.
	offer := n.offer(n.settings.Jobs, n.Has(CollectRole) || n.Has(IngestRole) || n.lake.DB().Kind == state.SQLite)
	offer.Alert = n.alertOfJob
	return func(ctx context.Context) { n.upkeep.Run(ctx, offer) }
}
