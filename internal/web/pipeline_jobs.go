package web

import (
	"context"
	"slices"
	"strconv"
	"time"

	"tarn/internal/app"
	"tarn/internal/jobs/flow"
	"tarn/internal/web/format"
)

// The list shows so many of a job's latest intervals, and a job's own page so many rows of them at a time.
const listedIntervals, gridRows = 48, 14

func init() {
	handle("GET /pipeline/jobs", app.WholeLake, func(v *visit) error { return v.pipelinePage("jobs", "Jobs", nil) })
	handle("GET /pipeline/job-list", app.WholeLake, showJobList)
	handle("GET /pipeline/jobs/{job}", app.WholeLake, showJob)
	handle("GET /pipeline/jobs/{job}/grid", app.WholeLake, showJobGrid)
	handle("POST /pipeline/jobs/{job}/{action}", app.Admin, actOnJob)
}

func showJobList(v *visit) error {
	jobs, own, err := v.Node.JobsWithIntervals(v.Context())
	if err != nil {
		return err
	}
	for i, job := range jobs {
		jobs[i].Intervals = job.Intervals[max(0, len(job.Intervals)-listedIntervals):]
	}
	return v.fragment("pipeline_jobs", "list", struct {
		Jobs []app.JobStatus
		Own  []app.JobSummary
	}{jobs, own})
}

// A jobView is all that the address of a job's page holds. Page 0 has the latest intervals.
type jobView struct {
	Job, At string
	Page    int
}

func jobViewOf(v *visit) jobView {
	page, _ := strconv.Atoi(v.FormValue("page"))
	return jobView{v.PathValue("job"), v.FormValue("at"), min(max(page, 0), 1<<20)}
}

// Link is the view's address below the job's, with some parameters changed.
func (j jobView) Link(below string, pairs ...any) string {
	if j.Page > 0 {
		pairs = append([]any{"page", j.Page}, pairs...)
	}
	return link("/pipeline/jobs/"+j.Job+below, append([]any{"at", j.At}, pairs...)...)
}

func (j jobView) Older() string { return jobView{Job: j.Job, Page: j.Page + 1}.Link("") }
func (j jobView) Newer() string { return jobView{Job: j.Job, Page: j.Page - 1}.Link("") }

func showJob(v *visit) error {
	view := jobViewOf(v)
	return v.pipelinePage("jobs", view.Job, view)
}

// A gridRow is the intervals of one hour, day, month or year.
type gridRow struct {
	// Cell is the layout of the time on each interval.
	Title, Cell string
	Intervals   []flow.IntervalStatus
	// Before counts the places that are empty before the first.
	Before int
}

// gridOf has the latest row first.
func gridOf(intervals []flow.IntervalStatus) (rows []gridRow) {
	if len(intervals) == 0 {
		return nil
	}
	layout, cell, place := "2006", "1/2", func(time.Time) int { return 0 }
	switch length := intervals[0].End.Sub(intervals[0].Start); {
	case length < 15*time.Minute:
		layout, cell, place = "Jan 2, 15:00", "04", func(t time.Time) int { return int(time.Duration(t.Minute()) * time.Minute / length) }
	case length < 12*time.Hour:
		layout, cell, place = format.Day, "15", func(t time.Time) int { return int(time.Duration(60*t.Hour()+t.Minute()) * time.Minute / length) }
	case length < 48*time.Hour:
		layout, cell, place = "Jan 2006", "2", func(t time.Time) int { return t.Day() - 1 }
	}
	for _, interval := range intervals {
		if title := interval.Start.Format(layout); len(rows) == 0 || rows[len(rows)-1].Title != title {
			rows = append(rows, gridRow{Title: title, Cell: cell, Before: place(interval.Start)})
		}
		rows[len(rows)-1].Intervals = append(rows[len(rows)-1].Intervals, interval)
	}
	slices.Reverse(rows)
	return rows
}

type jobGrid struct {
	jobView
	Status app.JobStatus
	Rows   []gridRow
	More   bool
	Chosen *flow.IntervalStatus
	Log    string
}

func showJobGrid(v *visit) (err error) {
	g := jobGrid{jobView: jobViewOf(v)}
	if g.Status, err = v.Node.JobStatus(v.Context(), flow.Range{Job: g.Job}); err != nil {
		return app.RefusalOf(err, app.Invalid)
	}
	for i, interval := range g.Status.Intervals { // without a choice, the latest that has run
		if interval.Label == g.At || g.At == "" && (!interval.Started.IsZero() || i == 0) {
			g.Chosen = &g.Status.Intervals[i]
		}
	}
	rows := gridOf(g.Status.Intervals)
	rows = rows[min(len(rows), g.Page*gridRows):]
	g.Rows, g.More = rows[:min(len(rows), gridRows)], len(rows) > gridRows
	if g.Chosen != nil && v.Admin() {
		logs, err := v.Node.JobLogs(v.Context(), flow.Range{Job: g.Job, From: g.Chosen.Label, To: g.Chosen.Label})
		if err != nil {
			return err
		}
		for _, log := range logs {
			g.Log += log.Text
		}
	}
	return v.fragment("pipeline_jobs", "grid", g)
}

func actOnJob(v *visit) (err error) {
	view, ctx, note := jobViewOf(v), context.WithoutCancel(v.Context()), ""
	chosen := flow.Range{Job: view.Job, From: view.At, To: view.At}
	switch action := v.PathValue("action"); action {
	case "run":
		note = "The run is asked for."
		_, err = v.Node.AskForJob(ctx, flow.Request{Range: chosen, Force: true})
	case "kill":
		note = "The run is stopped."
		_, err = v.Node.KillJob(ctx, chosen)
	case "enable", "disable":
		note = "The job is " + action + "d."
		_, err = v.Node.EnableJob(ctx, view.Job, action == "enable")
	default:
		err = invalid("a job has no action %q", action)
	}
	if err != nil {
		return app.RefusalOf(err, app.Invalid)
	}
	return v.redirect(view.Link(""), note)
}
