package app

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"tarn/internal/jobs/flow"
	"tarn/internal/jobs/member"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// JobSummary is one of the users' jobs, or one kind of Tarn's own work for a table or the lake.
type JobSummary struct {
	Name string `json:"name"`
	Kind string `json:"kind" enum:"sql,export,command,upkeep"`
	// Table is the one that it writes or keeps.
	Table    string `json:"table,omitempty"`
	Schedule string `json:"schedule,omitempty"`
	Timezone string `json:"timezone,omitempty"`
	Enabled  bool   `json:"enabled"`
	// State is "disabled", or that of the interval that most needs attention, or "idle".
	State string `json:"state"`
	// These count intervals, or for upkeep runs.
	Done    int64 `json:"done"`
	Running int64 `json:"running"`
	Waiting int64 `json:"waiting"`
	Failed  int64 `json:"failed"`
	Late    int64 `json:"late"`

	LastRun time.Time `json:"last_run,omitzero"`
	Next    time.Time `json:"next_run,omitzero"`
	Error   string    `json:"error,omitempty"`
}

// JobStatus is a job with its intervals, or a kind of upkeep with its tables.
type JobStatus struct {
	JobSummary
	Definition *schema.Job           `json:"definition,omitempty"`
	Intervals  []flow.IntervalStatus `json:"intervals"`
	Tables     []JobSummary          `json:"tables,omitempty"`
}

// byUrgency has the states that most need attention first.
var byUrgency = []state.RunState{state.Failed, state.Killed, state.Retrying, state.Running, flow.Stale, flow.Waiting, state.Checking, "idle"}

func mostUrgent(a, b string) string {
	if slices.Index(byUrgency, state.RunState(a)) <= slices.Index(byUrgency, state.RunState(b)) {
		return a
	}
	return b
}

func statusOf(s flow.Status) JobStatus {
	return JobStatus{JobSummary: summarizeJob(s, time.Now()), Definition: &s.Definition, Intervals: s.Intervals}
}

func summarizeJob(status flow.Status, now time.Time) JobSummary {
	d := status.Definition
	s := JobSummary{
		Name: d.Name, Kind: "sql", Table: cmp.Or(d.Into, d.Export), Schedule: cmp.Or(d.Schedule, d.Interval), Timezone: d.Timezone,
		Enabled: !status.Disabled, State: "idle", Next: status.Next,
	}
	if d.To != "" {
		s.Kind = "export"
	} else if d.Command != nil {
		s.Kind = "command"
	}
	for _, i := range status.Intervals {
		if i.Finished.After(s.LastRun) {
			s.LastRun = i.Finished
		}
		if s.Error = cmp.Or(i.Error, s.Error); i.Late {
			s.Late++
		}
		switch {
		case i.State == state.Done:
			s.Done++
			continue
		case i.End.After(now):
			continue
		case i.State == state.Running:
			s.Running++
		case i.State == state.Failed || i.State == state.Killed:
			s.Failed++
		default:
			s.Waiting++
		}
		s.State = mostUrgent(s.State, string(i.State))
	}
	if status.Disabled {
		s.State, s.Next = "disabled", time.Time{}
	}
	return s
}

// Jobs lists the users' jobs, and then Tarn's own work, as all nodes have recorded it.
func (a *App) Jobs(ctx context.Context) ([]JobSummary, error) {
	users, own, err := a.JobsWithIntervals(ctx)
	all := []JobSummary{}
	for _, job := range users {
		all = append(all, job.JobSummary)
	}
	return append(all, own...), err
}

// ownJobs lists the upkeep of one name, or all.
func (a *App) ownJobs(ctx context.Context, name string) (own []JobSummary, err error) {
	duties, dutiesErr := a.lake.DB().Duties(ctx)
	nodes, nodesErr := member.Alive(ctx, a.lake)
	tables, tablesErr := a.lake.Tables(ctx)
	duties = slices.DeleteFunc(duties, func(d state.Duty) bool {
		return d.Table != "" && !slices.Contains(tables, d.Table) || schema.IsProbe(d.Table) && d.Error == ""
	})
	for _, kind := range (&Node{App: a}).scheduler().Names() {
		if a.lake.DB() != nil && !slices.ContainsFunc(duties, func(d state.Duty) bool { return d.Name == kind }) {
			duties = append(duties, state.Duty{Name: kind})
		}
	}
	slices.SortStableFunc(duties, func(a, b state.Duty) int { return cmp.Compare(a.Name, b.Name) })
	for _, d := range duties {
		if name != "" && d.Name != name {
			continue
		}
		s := JobSummary{
			Name: d.Name, Kind: "upkeep", Table: d.Table, Enabled: true, State: "idle",
			Done: d.Runs - d.Failures, Failed: d.Failures, LastRun: d.Finished, Error: d.Error,
		}
		if slices.ContainsFunc(nodes, func(n state.Node) bool { return n.ID == d.Node }) {
			s.State, s.Running = string(state.Running), 1
		} else if d.Error != "" {
			s.State = string(state.Retrying)
		}
		own = append(own, s)
	}
	return own, errors.Join(dutiesErr, nodesErr, tablesErr)
}

func isUnknownJob(err error) bool {
	missing, ok := errors.AsType[*schema.NotFoundError](err)
	return ok && missing.Kind == "job"
}

// JobStatus says how each of a job's intervals stands, and what it waits for.
func (a *App) JobStatus(ctx context.Context, of flow.Range) (JobStatus, error) {
	if of.Job == "" {
		return JobStatus{}, errors.New("name a job")
	}
	statuses, err := flow.Statuses(ctx, a.jobsEnv(), a.engine, of)
	if err == nil {
		return statusOf(statuses[0]), nil
	}
	own, _ := a.ownJobs(ctx, of.Job)
	if !isUnknownJob(err) || len(own) == 0 {
		return JobStatus{}, err
	}
	all := JobSummary{Name: of.Job, Kind: own[0].Kind, Enabled: true, State: "idle"}
	for _, s := range own {
		all.State, all.Error = mostUrgent(all.State, s.State), cmp.Or(all.Error, s.Error)
		if all.Done, all.Running, all.Failed = all.Done+s.Done, all.Running+s.Running, all.Failed+s.Failed; s.LastRun.After(all.LastRun) {
			all.LastRun = s.LastRun
		}
	}
	return JobStatus{JobSummary: all, Intervals: []flow.IntervalStatus{}, Tables: own}, nil
}

// JobsWithIntervals is Jobs, with the intervals of each user's job.
func (a *App) JobsWithIntervals(ctx context.Context) (users []JobStatus, own []JobSummary, err error) {
	statuses, err := flow.Statuses(ctx, a.jobsEnv(), a.engine, flow.Range{})
	if err != nil {
		return nil, nil, err
	}
	for _, s := range statuses {
		users = append(users, statusOf(s))
	}
	own, err = a.ownJobs(ctx, "")
	return users, own, err
}
