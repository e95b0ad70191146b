package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"tarn/internal/app"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

type applyCommand struct {
	File       string `arg:"" help:"Definitions, as YAML or JSON."`
	TimeFormat string `placeholder:"F" help:"Format of the stored values of a column that becomes the time, as for load."`
	DryRun     bool   `help:"Show what would change, and change nothing."`
	Force      bool   `help:"Take a partitioning that makes tiny files."`
	consent
}

func (applyCommand) Help() string {
	return "A file looks like this:\n\n\ttables:\n\t  bids:\n\t    time: timestamp\n\t    columns: {bid: double}\n\t    check: [\"bid >= 0\"]\n\t    derive: {cpm: \"bid * 1000\"}"
}

func (c *applyCommand) Validate() error { return wrangle.Reading{TimeFormat: c.TimeFormat}.Check() }

func (c *applyCommand) Run(ctx context.Context, g *globals) error {
	text, err := os.ReadFile(c.File)
	if err != nil {
		return err
	}
	definitions, err := schema.ParseDefinitions(text)
	if err != nil {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	open := app.Create
	if c.DryRun {
		open = app.Open
	}
	limitLoadMemory()
	return g.with(ctx, open, func(a *app.App) error {
		result, err := a.Apply(ctx, app.ApplyRequest{Definitions: definitions, TimeFormat: c.TimeFormat, DryRun: c.DryRun, Force: c.Force,
			Timezone: g.Timezone, Agree: func(what string) error { return confirm(what, c.Yes) }})
		if _, located := errors.AsType[*schema.LineError](err); located {
			return fmt.Errorf("%s: %w", c.File, err)
		} else if err != nil {
			return err
		}
		return printApplied(g, result)
	})
}

func printApplied(g *globals, result *app.ApplyResult) error {
	var rows [][]any
	var setAside error
	for _, t := range result.Tables {
		for _, change := range t.Changes {
			rows = append(rows, []any{"table " + t.Table, change})
		}
		if len(t.Changes) == 0 {
			rows = append(rows, []any{"table " + t.Table, "no change"})
		}
		if t.Rewritten > 0 {
			rows = append(rows, []any{"table " + t.Table, fmt.Sprintf("rewrite %d stored row(s)", t.Rewritten)})
		}
		if printNotes(t.Notes); t.Rejected > 0 {
			setAside = errSetAside
		}
	}
	rows = append(rows, attributionChanges(result.Attributions)...)
	rows = append(rows, alertChanges(result.Alerts)...)
	printNotes(result.Notes)
	for _, s := range result.Sources {
		rows = append(rows, []any{"source " + s.Name, describeSourceChange(s)})
	}
	for _, j := range result.Jobs {
		rows = append(rows, []any{"job " + j.Name, describeJobChange(j)})
		printNotes(j.Notes)
	}
	if result.DryRun {
		defer notef("This was a dry run: nothing was changed.")
	}
	if err := g.print(result, []string{"definition", "change"}, rows...); err != nil {
		return err
	}
	return setAside
}
