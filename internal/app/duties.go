package app

import (
	"context"
	"time"

	"tarn/internal/jobs"
	"tarn/internal/query"
	"tarn/internal/state"
)

// scheduler has all of Tarn's own work, and does nothing until it is run.
func (n *Node) scheduler() *jobs.Scheduler {
	s := jobs.New(n.lake, n.engine)
	s.When("sources", n.anySourceDue, n.pollDue)
	s.Every("results", time.Hour, n.expireResults)
	for _, duty := range []jobs.Duty{n.alertDuty(), n.attributeDuty(), n.linkDuty(), n.retainDuty(), n.rollupsDuty(), n.tuneDuty()} {
		s.Add(duty)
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

func (n *Node) expireResults(context.Context) error {
	query.ExpireResults(n.lake, time.Now())
	return nil
}
