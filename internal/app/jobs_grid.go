package app

import (
	"context"
	"time"

	"tarn/internal/jobs/flow"
)

// JobsWithIntervals is Jobs, with the intervals of each user's job.
func (a *App) JobsWithIntervals(ctx context.Context) (users []JobStatus, own []JobSummary, err error) {
	statuses, err := flow.Statuses(ctx, a.jobsEnv(), a.engine, flow.Range{})
	if err != nil {
		return nil, nil, err
	}
	for _, s := range statuses {
		users = append(users, JobStatus{JobSummary: summarizeJob(s, time.Now()), Definition: &s.Definition, Intervals: s.Intervals})
	}
	own, err = a.ownJobs(ctx, "")
	return users, own, err
}
