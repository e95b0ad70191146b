package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tarn/internal/app"
)

type sourceCommand struct {
	List   sourceListCommand   `cmd:"" help:"List the sources, with the outcome of each one's last poll."`
	Poll   sourcePollCommand   `cmd:"" help:"Load what is new in the sources now, as a server does at their intervals."`
	Remove sourceRemoveCommand `cmd:"" help:"Stop polling a source. Its rows stay."`
}

var pollColumns = []string{"listed", "files", "rows", "rejected", "duplicates", "waiting", "problems"}

func pollRow(p app.Poll) []any {
	return []any{p.Listed, p.Files, p.Rows, p.Rejected, p.Duplicates, p.Waiting, len(p.Problems)}
}

// noteTrouble names the first few files with problems. The JSON has all.
func noteTrouble(p app.Poll) {
	const named = 20
	if p.Error != "" {
		notef("%s: failed: %s", p.Source, p.Error)
	}
	for _, problem := range slices.Concat(p.Warnings, p.Problems[:min(len(p.Problems), named)]) {
		notef("%s: %s", p.Source, problem)
	}
}

func describeSourceChange(c app.SourceChange) string {
	if c.Action == app.KeepSource {
		return "no change"
	}
	return fmt.Sprintf("%s: load %s into %s every %s", c.Action, c.Path, c.Table, c.Every)
}

type sourceListCommand struct{}

func (sourceListCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		sources, err := a.Sources(ctx)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, s := range sources {
			last := make([]any, 1+len(pollColumns))
			if p := s.LastPoll; p != nil {
				noteTrouble(*p)
				last = append([]any{p.At.Truncate(time.Second)}, pollRow(*p)...)
			}
			rows = append(rows, append([]any{s.Name, s.Table, s.Path, s.Every}, last...))
		}
		return g.print(sources, append([]string{"source", "table", "path", "every", "polled_at"}, pollColumns...), rows...)
	})
}

type sourcePollCommand struct {
	Names []string `arg:"" optional:"" name:"name" help:"The sources. The default is all."`
	Retry bool     `help:"Read the files with problems again, though they have not changed."`
}

func (c *sourcePollCommand) Run(ctx context.Context, g *globals) error {
	limitLoadMemory()
	return g.with(ctx, app.Open, func(a *app.App) error {
		polls, err := a.PollSources(ctx, c.Names, c.Retry)
		if err != nil {
			return err
		}
		if len(polls) == 0 {
			return errors.New("there are no sources: `tarn apply` defines them")
		}
		var rows [][]any
		for _, p := range polls {
			printNotes(p.Notes)
			noteTrouble(p)
			rows = append(rows, append([]any{p.Source}, pollRow(p)...))
		}
		if err := g.print(polls, append([]string{"source"}, pollColumns...), rows...); err != nil {
			return err
		}
		switch {
		case !slices.ContainsFunc(polls, func(p app.Poll) bool { return p.Error == "" || p.Files > 0 }):
			return errors.New("no source could be polled")
		case slices.ContainsFunc(polls, func(p app.Poll) bool { return p.Error != "" || p.Rejected > 0 || len(p.Problems)+len(p.Warnings) > 0 }):
			return errSetAside
		}
		return nil
	})
}

type sourceRemoveCommand struct {
	Name string `arg:"" help:"The source."`
}

func (c *sourceRemoveCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		if err := a.RemoveSource(ctx, c.Name); err != nil {
			return err
		}
		return g.print(map[string]any{"source": c.Name, "removed": true}, []string{"source", "removed"}, []any{c.Name, true})
	})
}
