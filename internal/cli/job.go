package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"tarn/internal/app"
	"tarn/internal/jobs/flow"
	"tarn/internal/query/output"
	"tarn/internal/state"
)

type jobCommand struct {
	List    jobListCommand    `cmd:"" help:"List your jobs, and Tarn's own background work."`
	Status  jobStatusCommand  `cmd:"" help:"Show a job's intervals, and what each waits for."`
	Logs    jobLogsCommand    `cmd:"" help:"Print the log of a job's latest run, or of a range."`
	Run     jobRunCommand     `cmd:"" help:"Run the intervals of a job that are not done, and first what they need."`
	Kill    jobKillCommand    `cmd:"" help:"End a job's runs, on any node. They stay killed until they are run again."`
	Disable jobDisableCommand `cmd:"" help:"Stop servers from starting a job's runs."`
	Enable  jobEnableCommand  `cmd:"" help:"Let servers run a job again, and catch up."`
	Remove  jobRemoveCommand  `cmd:"" help:"Remove a job and its history. What it has written stays."`
}

type jobName struct {
	Name string `arg:"" help:"The job."`
}

type jobRange struct {
	jobName
	From string `placeholder:"DAY" help:"The first day, in the job's zone, or an hour such as 2024-04-01T05."`
	To   string `placeholder:"DAY" help:"The last day or hour, which is included."`
}

func (r jobRange) of() flow.Range { return flow.Range{Job: r.Name, From: r.From, To: r.To} }

func describeJobChange(c *flow.Change) string {
	if c.Action == flow.Keep {
		return "no change"
	}
	task, when := "SQL into "+cmp.Or(c.Into, c.To), "each "+c.Interval
	if c.Export != "" {
		task = fmt.Sprintf("export %s to %s", c.Export, c.To)
	} else if c.Command != nil {
		task = "run " + c.Command[0]
	}
	if c.Schedule != "" {
		when = fmt.Sprintf("at %q", c.Schedule)
	}
	return fmt.Sprintf("%s: %s %s in %s, needing %s", c.Action, task, when, c.Timezone, cmp.Or(strings.Join(c.Needs, ", "), "nothing"))
}

func orNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.Truncate(time.Second)
}

func printJobs(g *globals, value any, jobs []app.JobSummary) error {
	var rows [][]any
	for _, j := range jobs {
		if j.Kind == "upkeep" && j.Error != "" {
			notef("%s: %s", strings.TrimSpace(j.Name+" "+j.Table), j.Error)
		}
		rows = append(rows, []any{j.Name, j.Kind, j.Table, j.Schedule, j.State, j.Done, j.Waiting, j.Failed, j.Late, orNull(j.LastRun), orNull(j.Next)})
	}
	return g.print(value, []string{"job", "kind", "table", "schedule", "state", "done", "waiting", "failed", "late", "last_run", "next_run"}, rows...)
}

type jobListCommand struct{}

func (jobListCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		jobs, err := a.Jobs(ctx)
		if err != nil {
			return err
		}
		return printJobs(g, jobs, jobs)
	})
}

type jobStatusCommand struct {
	Name string `arg:"" optional:"" help:"The job. Without one, this lists the jobs."`
	From string `placeholder:"DAY" help:"Show every interval from this day or hour, also those that nobody has asked for."`
	To   string `placeholder:"DAY" help:"The last day or hour, which is included."`
}

func (c *jobStatusCommand) Run(ctx context.Context, g *globals) error {
	if c.Name == "" {
		return jobListCommand{}.Run(ctx, g)
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		status, err := a.JobStatus(ctx, flow.Range{Job: c.Name, From: c.From, To: c.To})
		if err != nil {
			return err
		} else if status.Tables != nil {
			return printJobs(g, status, status.Tables)
		}
		shown := status.Intervals
		if g.Format == output.Table && c.From+c.To == "" {
			if shown = worthShowing(shown); len(shown) < len(status.Intervals) {
				defer notef("%d done, %d running, %d waiting, %d failed: --from and --to show the others", status.Done, status.Running, status.Waiting, status.Failed)
			}
		}
		var rows [][]any
		for _, i := range shown {
			rows = append(rows, []any{i.Label, string(i.State), i.Attempts, orNull(i.Finished), i.Rows, detailOf(i)})
		}
		return g.print(status, []string{"interval", "state", "attempts", "finished_at", "rows", "detail"}, rows...)
	})
}

// worthShowing is the last intervals, and the first few in each other state than done.
func worthShowing(all []flow.IntervalStatus) (shown []flow.IntervalStatus) {
	const few = 10
	counts := map[state.RunState]int{state.Done: few}
	for n, i := range all {
		if counts[i.State]++; counts[i.State] <= few || n >= len(all)-few {
			shown = append(shown, i)
		}
	}
	return shown
}

func detailOf(i flow.IntervalStatus) string {
	failure, _, _ := strings.Cut(i.Error, "\n")
	parts := []string{i.Why, failure}
	if i.Late {
		parts = append(parts, "late")
	}
	if i.Outdated {
		parts = append(parts, "made by an earlier definition")
	}
	if i.Node != "" {
		parts = append(parts, "on "+i.Node)
	}
	if i.WaitsFor != "" {
		parts = append(parts, "waits for "+i.WaitsFor)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

type jobLogsCommand struct{ jobRange }

func (c *jobLogsCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		logs, err := a.JobLogs(ctx, c.of())
		if err != nil {
			return err
		} else if len(logs) == 0 {
			notef("nothing has run")
		}
		var rows [][]any
		for _, log := range logs {
			if rows = append(rows, []any{log.Interval, log.Text}); g.Format == output.Table {
				fmt.Fprintf(os.Stdout, "== %s %s\n%s", c.Name, log.Interval, harmless(cmp.Or(log.Text, "[the log is not kept]\n")))
			}
		}
		if g.Format == output.Table {
			return nil
		}
		return g.print(logs, []string{"interval", "text"}, rows...)
	})
}

type jobKillCommand struct{ jobRange }

func (c *jobKillCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		result, err := a.KillJob(ctx, c.of())
		if err != nil {
			return err
		} else if len(result.Killed) == 0 {
			notef("no run was under way")
		}
		var rows [][]any
		for _, interval := range result.Killed {
			rows = append(rows, []any{c.Name, interval})
		}
		return g.print(result, []string{"job", "killed"}, rows...)
	})
}

type (
	jobDisableCommand struct{ jobName }
	jobEnableCommand  struct{ jobName }
)

func (c *jobDisableCommand) Run(ctx context.Context, g *globals) error {
	return c.enable(ctx, g, false)
}
func (c *jobEnableCommand) Run(ctx context.Context, g *globals) error { return c.enable(ctx, g, true) }

func (j jobName) enable(ctx context.Context, g *globals, enabled bool) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		result, err := a.EnableJob(ctx, j.Name, enabled)
		if err != nil {
			return err
		}
		return g.print(result, []string{"job", "enabled"}, []any{j.Name, enabled})
	})
}

type jobRemoveCommand struct {
	jobName
	consent
}

func (c *jobRemoveCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		if _, err := a.JobLogs(ctx, flow.Range{Job: c.Name}); err != nil { // an unknown name is refused before the question
			return err
		}
		if err := confirm(fmt.Sprintf("This destroys the job %s, with its history and logs. What it has written stays.", c.Name), c.Yes); err != nil {
			return err
		}
		if err := a.RemoveJob(ctx, c.Name); err != nil {
			return err
		}
		return g.print(map[string]any{"job": c.Name, "removed": true}, []string{"job", "removed"}, []any{c.Name, true})
	})
}
