package cli

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/app"
	"tarn/internal/jobs/flow"
)

type jobRunCommand struct {
	jobRange
	Force  bool `help:"Run this job's intervals that are done too."`
	NoWait bool `xor:"where" help:"Do not wait for ingestion or for files. Rows that come later make an interval stale."`
	Detach bool `xor:"where" help:"Leave the runs to the servers, and return at once."`
}

func (jobRunCommand) Help() string {
	return "Without a range this is the last interval that has ended. It needs no server, and can work beside one."
}

func (c *jobRunCommand) Run(ctx context.Context, g *globals) error {
	settings, err := readSettings(g.Config, "jobs")
	if err != nil {
		return err
	}
	request := flow.Request{Range: c.of(), Force: c.Force, NoWait: c.NoWait}
	return g.with(ctx, app.Open, func(a *app.App) error {
		if c.Detach {
			asked, err := a.AskForJob(ctx, request)
			if err != nil {
				return err
			}
			return g.print(asked, []string{"job", "requested"}, []any{asked.Job, asked.Requested})
		}
		var progress flow.Progress
		stop := showBackfill(c.Name, &progress)
		result, err := a.RunJob(ctx, settings.Jobs, request, &progress)
		if stop(); err != nil {
			return err
		}
		return printBackfill(g, result)
	})
}

func printBackfill(g *globals, result *flow.Backfilled) error {
	const named = 5
	var rows [][]any
	var ran, unfinished int
	for _, o := range append(slices.Clone(result.Needs), result.Outcome) {
		rows = append(rows, []any{o.Job, o.Intervals, o.Ran, o.Skipped, o.Failed, o.Waiting})
		ran, unfinished = ran+o.Ran, unfinished+o.Failed+o.Waiting
		for _, i := range o.Unfinished[:min(len(o.Unfinished), named)] {
			notef("%s %s: %s: %s", o.Job, i.Label, i.State, detailOf(i))
		}
	}
	switch err := g.print(result, []string{"job", "intervals", "ran", "skipped", "failed", "waiting"}, rows...); {
	case err != nil || unfinished == 0:
		return err
	case ran > 0:
		return errSetAside
	}
	return fmt.Errorf("%d interval(s) failed or must wait: see `tarn job status` and `tarn job logs`", unfinished)
}
