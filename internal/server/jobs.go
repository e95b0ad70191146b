package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/valyala/fasthttp"

	"tarn/internal/app"
	"tarn/internal/jobs/flow"
)

// jobRoutes work on any node. Definitions, errors and logs may hold anything, so only an admin key sees them.
func jobRoutes(api fasthttp.RequestHandler) map[string]route {
	routes := map[string]route{
		"/api/job/list":   {fasthttp.MethodGet, wholeLake, "", api},
		"/api/job/status": {fasthttp.MethodGet, wholeLake, "", api},
		"/api/job/logs":   {fasthttp.MethodGet, admin, "", api},
	}
	for _, action := range []string{"run", "kill", "disable", "enable", "remove"} {
		routes["/api/job/"+action] = route{fasthttp.MethodPost, admin, "", api}
	}
	return routes
}

type jobQuery struct {
	Job  string `query:"job" required:"true"`
	From string `query:"from" doc:"A day, an hour such as 2024-04-01T05, or a time."`
	To   string `query:"to" doc:"The last day, hour or time, which is included."`
}

type jobName struct {
	Job string `json:"job"`
}

func jobAnswer[T any](value T, err error) (*body[T], error) {
	if err != nil {
		return nil, app.RefusalOf(err, app.Invalid)
	}
	return &body[T]{value}, nil
}

func (s *Server) registerJobs(api huma.API) {
	operation := func(method, action, summary string) huma.Operation {
		return huma.Operation{Method: method, Path: "/api/job/" + action, OperationID: "job-" + action, Summary: summary}
	}
	register(api, operation(http.MethodGet, "list", "List the jobs, and Tarn's own work"), s.listJobs)
	register(api, operation(http.MethodGet, "status", "Show a job's intervals, and what each waits for"), s.jobStatus)
	register(api, operation(http.MethodGet, "logs", "Give the logs of a job's runs"), func(ctx context.Context, in *jobQuery) (*body[[]flow.Log], error) {
		return jobAnswer(s.node.JobLogs(ctx, flow.Range(*in)))
	})
	register(api, operation(http.MethodPost, "run", "Have the servers run a job's intervals"), func(ctx context.Context, in *body[flow.Request]) (*body[app.JobAsked], error) {
		return jobAnswer(s.node.AskForJob(ctx, in.Body))
	})
	register(api, operation(http.MethodPost, "kill", "End a job's runs"), func(ctx context.Context, in *body[flow.Range]) (*body[app.JobKilled], error) {
		return jobAnswer(s.node.KillJob(ctx, in.Body))
	})
	for action, summary := range map[string]string{"disable": "Stop starting a job's runs", "enable": "Run a job again"} {
		register(api, operation(http.MethodPost, action, summary), func(ctx context.Context, in *body[jobName]) (*body[app.JobSwitched], error) {
			return jobAnswer(s.node.EnableJob(ctx, in.Body.Job, action == "enable"))
		})
	}
	register(api, operation(http.MethodPost, "remove", "Remove a job and its history"), func(ctx context.Context, in *body[jobName]) (*body[jobName], error) {
		return jobAnswer(in.Body, s.node.RemoveJob(ctx, in.Body.Job))
	})
}

const adminOnly = "an admin key sees this error"

func hide(message *string) {
	if *message != "" {
		*message = adminOnly
	}
}

func (s *Server) listJobs(ctx context.Context, _ *struct{}) (*body[[]app.JobSummary], error) {
	jobs, err := s.node.Jobs(ctx)
	for i := 0; i < len(jobs) && !scopeOf(ctx).Rejects; i++ {
		hide(&jobs[i].Error)
	}
	return &body[[]app.JobSummary]{jobs}, err
}

func (s *Server) jobStatus(ctx context.Context, in *jobQuery) (*body[app.JobStatus], error) {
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
	return jobAnswer(status, err)
}
