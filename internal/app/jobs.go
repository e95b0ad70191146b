package app

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"tarn/internal/ingest"
	"tarn/internal/jobs"
	"tarn/internal/jobs/flow"
	"tarn/internal/state"
)

func (a *App) jobsEnv() flow.Env {
	return flow.Env{Lake: a.lake, Feeds: a.feeds, Audiences: a.audiences.InSQL(nil), Now: time.Now}
}

// harmlessVariables are those that every command gets.
var harmlessVariables = []string{"PATH", "HOME", "LANG", "TMPDIR"}

// offer gives users' jobs half of the machine's memory, and its cores. Beside ingestion they leave a quarter of those.
func (a *App) offer(s JobSettings, besideIngestion bool) jobs.Offer {
	node := state.Node{Cores: s.Cores, Memory: int64(s.Memory), Commands: s.AllowCommands}
	if cores := runtime.GOMAXPROCS(0); node.Cores == 0 && besideIngestion {
		node.Cores = max(1, cores-(cores+3)/4)
	} else if node.Cores == 0 {
		node.Cores = cores
	}
	if node.Memory == 0 {
		total, _ := memlimit.FromSystem()
		if limit, err := memlimit.FromCgroup(); err == nil {
			total = min(total, limit)
		}
		node.Memory = max(int64(total/2), 256<<20)
	}
	offer := jobs.Offer{Env: a.jobsEnv(), Node: node}
	for _, name := range slices.Concat(harmlessVariables, s.PassEnv) {
		if value, set := os.LookupEnv(name); set {
			offer.Environment = append(offer.Environment, name+"="+value)
		}
	}
	return offer
}

func (n *Node) alertOfJob(ctx context.Context, a flow.Alert) error {
	if a.Firing {
		slog.Error("alert: " + a.Text)
	}
	return n.settings.Alerts.alert(ctx, a.Kind, a.Firing, a.Text, "job", a)
}

func (a *App) planJobs(ctx context.Context, request ApplyRequest, tables *ingest.Applier) ([]*flow.Change, error) {
	sources, err := a.Sources(ctx)
	if err != nil {
		return nil, err
	}
	definer := &flow.Definer{Env: a.jobsEnv(), Engine: a.engine, Table: tables.Planned, Timezone: request.Timezone, Attributed: map[string][]string{}}
	for _, rule := range request.Definitions.Attributions {
		for _, set := range rule.Set {
			definer.Attributed[rule.To] = append(definer.Attributed[rule.To], set.Column)
		}
	}
	for _, s := range sources {
		definer.Sourced = append(definer.Sourced, s.Table)
	}
	for _, s := range request.Definitions.Sources {
		definer.Sourced = append(definer.Sourced, s.Table)
	}
	return definer.Plan(ctx, request.Definitions.Jobs)
}

// RunJob runs what a request lacks in this process, with or without a server. It first polls the sources that the job needs.
func (a *App) RunJob(ctx context.Context, s JobSettings, request flow.Request, progress *flow.Progress) (*flow.Backfilled, error) {
	tables, err := flow.TablesNeeded(ctx, a.jobsEnv(), request.Job)
	if err != nil {
		return nil, a.explainJob(ctx, request.Job, err)
	}
	due, err := a.dueSources(ctx)
	for _, source := range due {
		if err == nil && slices.Contains(tables, source.Table) {
			_, err = a.poll(ctx, source, false)
		}
	}
	if err != nil {
		return nil, err
	}
	servers, err := a.servers(ctx)
	if err != nil {
		return nil, err
	}
	offer := a.offer(s, slices.ContainsFunc(servers, func(r Report) bool { return r.Collect != nil || r.Ingest != nil }))
	offer.Crew = a.crew(ctx)
	result, err := flow.Backfill(ctx, offer.Env, offer.Node, offer.Environment, a.ingestionBehind(ctx), request, progress)
	if err == nil {
		a.sweepIfDue(ctx)
	}
	return result, err
}

// ingestionBehind tells one goroutine whether a server on this machine last reported so.
func (a *App) ingestionBehind(ctx context.Context) func() bool {
	var asked time.Time
	behind := false
	return func() bool {
		if time.Since(asked) > time.Second {
			servers, _ := a.servers(ctx) // without reports, the work goes on
			asked, behind = time.Now(), slices.ContainsFunc(servers, func(r Report) bool { return r.Host == hostname() && r.Ingest != nil && r.Ingest.Behind })
		}
		return behind
	}
}

// JobAsked says how many intervals the servers are to run, with those of the jobs that it needs.
type JobAsked struct {
	Job       string `json:"job"`
	Requested int    `json:"requested"`
}

// AskForJob leaves a backfill to the servers.
func (a *App) AskForJob(ctx context.Context, request flow.Request) (JobAsked, error) {
	asked, err := flow.Ask(ctx, a.jobsEnv(), request)
	return JobAsked{request.Job, asked}, a.explainJob(ctx, request.Job, err)
}

// JobKilled lists the intervals whose runs were ended.
type JobKilled struct {
	Job    string   `json:"job"`
	Killed []string `json:"killed"`
}

// KillJob ends runs, on whatever node, and returns once they have ended.
func (a *App) KillJob(ctx context.Context, of flow.Range) (JobKilled, error) {
	killed, err := flow.Kill(ctx, a.jobsEnv(), of)
	return JobKilled{of.Job, killed}, a.explainJob(ctx, of.Job, err)
}

// JobSwitched says whether servers run a job.
type JobSwitched struct {
	Job     string `json:"job"`
	Enabled bool   `json:"enabled"`
}

// EnableJob lets servers run a job, and catch up, or stops them from starting its runs.
func (a *App) EnableJob(ctx context.Context, name string, enabled bool) (JobSwitched, error) {
	return JobSwitched{name, enabled}, a.explainJob(ctx, name, flow.SetDisabled(ctx, a.jobsEnv(), name, !enabled))
}

// RemoveJob removes a job and its history. What it has written stays.
func (a *App) RemoveJob(ctx context.Context, name string) error {
	return a.explainJob(ctx, name, flow.Remove(ctx, a.jobsEnv(), name))
}

// JobLogs are those of a range of intervals, or of the latest run.
func (a *App) JobLogs(ctx context.Context, of flow.Range) ([]flow.Log, error) {
	logs, err := flow.Logs(ctx, a.jobsEnv(), of)
	return logs, a.explainJob(ctx, of.Job, err)
}

// explainJob replaces the error about an unknown job that is Tarn's own.
func (a *App) explainJob(ctx context.Context, name string, err error) error {
	if !isUnknownJob(err) {
		return err
	}
	if own, _ := a.ownJobs(ctx, name); len(own) > 0 {
		return fmt.Errorf("%s is Tarn's own work, which runs when it is needed: `tarn job status %[1]s` shows how it goes", name)
	}
	return err
}
