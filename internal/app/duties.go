package app

import (
	"context"
	"time"

	"tarn/internal/jobs"
	"tarn/internal/query"
)

// duties are what features have registered with addDuty.
var duties []func(*Node) jobs.Duty

// addDuty gives every node with the jobs role a duty. A feature calls it from an init function.
func addDuty(duty func(*Node) jobs.Duty) { duties = append(duties, duty) }

func (n *Node) startJobs() ([]task, error) {
	n.upkeep = jobs.New(n.lake, n.engine)
	n.upkeep.When("sources", n.anySourceDue, n.pollDue)
	n.upkeep.Every("results", time.Hour, func(context.Context) error {
		query.ExpireResults(n.lake, time.Now())
		return nil
	})
	for _, duty := range duties {
		n.upkeep.Add(duty(n))
	}
	n.upkeep.Busy = func() bool { return n.pipeline != nil && n.pipeline.live.Behind() }
	offer := n.offer(n.settings.Jobs, n.Has(CollectRole) || n.Has(IngestRole))
	offer.Alert = n.alertOfJob
	return []task{func(ctx context.Context) { n.upkeep.Run(ctx, offer) }}, nil
}
