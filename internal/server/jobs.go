package server

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/jobs/flow"
)

type jobQuery struct {
	Job  string `query:"job" required:"true"`
	From string `query:"from" doc:"A day, an hour such as 2024-04-01T05, or a time."`
	To   string `query:"to" doc:"The last day, hour or time, which is included."`
}

type jobName struct {
	Job string `json:"job"`
}

// Definitions, errors and logs may hold anything, so only an admin key sees them.
func (s *Server) addJobs(a api) {
	registerList(a, operation{"GET /api/job/list", wholeLake, "job-list", "List the jobs, and Tarn's own work"}, s.listJobs)
	register(a, operation{"GET /api/job/status", wholeLake, "job-status", "Show a job's intervals, and what each waits for"}, s.jobStatus)
	register(a, operation{"GET /api/job/logs", admin, "job-logs", "Give the logs of a job's runs"},
		func(ctx context.Context, in *jobQuery) ([]flow.Log, error) {
			return orInvalid(s.node.JobLogs(ctx, flow.Range(*in)))
		})
	register(a, operation{"POST /api/job/run", admin, "job-run", "Have the servers run a job's intervals"},
		func(ctx context.Context, in *body[flow.Request]) (app.JobAsked, error) {
			return orInvalid(s.node.AskForJob(ctx, in.Body))
		})
	register(a, operation{"POST /api/job/kill", admin, "job-kill", "End a job's runs"},
		func(ctx context.Context, in *body[flow.Range]) (app.JobKilled, error) {
			return orInvalid(s.node.KillJob(ctx, in.Body))
		})
	for action, summary := range map[string]string{"disable": "Stop starting a job's runs", "enable": "Run a job again"} {
		register(a, operation{"POST /api/job/" + action, admin, "job-" + action, summary},
			func(ctx context.Context, in *body[jobName]) (app.JobSwitched, error) {
				return orInvalid(s.node.EnableJob(ctx, in.Body.Job, action == "enable"))
			})
	}
	register(a, operation{"POST /api/job/remove", admin, "job-remove", "Remove a job and its history"},
		func(ctx context.Context, in *body[jobName]) (jobName, error) {
			return orInvalid(in.Body, s.node.RemoveJob(ctx, in.Body.Job))
		})
}

const adminOnly = "an admin key sees this error"

func hide(message *string) {
	if *message != "" {
		*message = adminOnly
	}
}

func (s *Server) listJobs(ctx context.Context) ([]app.JobSummary, error) {
	jobs, err := s.node.Jobs(ctx)
	for i := 0; i < len(jobs) && !scopeOf(ctx).Rejects; i++ {
		hide(&jobs[i].Error)
	}
	return jobs, err
}

func (s *Server) jobStatus(ctx context.Context, in *jobQuery) (app.JobStatus, error) {
	status, err := s.node.JobStatus(ctx, flow.Range(*in))
	if !scopeOf(ctx).Rejects {
		status.Definition = nil
		hide(&status.Error)
		for i := range status.Intervals {
			hide(&status.Intervals[i].Error)
		}
		for i := range status.Tables {
			hide(&status.Tables[i].Error)
		}
	}
	return orInvalid(status, err)
}
