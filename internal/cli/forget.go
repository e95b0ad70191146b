package cli

import (
	"context"
	"fmt"
	"os"
	"strings"

	"tarn/internal/app"
	"tarn/internal/erase"
)

// idList is ids as arguments, or in a file, which keeps them out of the shell's history.
type idList struct {
	IDs  []string `arg:"" optional:"" name:"user-id" help:"Ids of users."`
	From string   `placeholder:"FILE" help:"Read more ids from a file, one a line."`
}

func (l idList) read() ([]string, error) {
	if l.From == "" {
		return l.IDs, nil
	}
	text, err := os.ReadFile(l.From)
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		if id := strings.TrimSpace(line); id != "" {
			l.IDs = append(l.IDs, id)
		}
	}
	return l.IDs, err
}

type forgetCommand struct {
	idList
	DryRun bool `help:"Show what the tables would lose, and destroy nothing."`
	consent
}

func (forgetCommand) Help() string {
	return "It rewrites every file that holds one of them, so name many at once. Without ids, it finishes an erasure that was cut short."
}

func (c *forgetCommand) Run(ctx context.Context, g *globals) error {
	users, err := c.read()
	if err != nil {
		return err
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		report, err := a.Forget(ctx, app.ForgetRequest{Users: users, Confirm: c.confirm, Say: func(step string) { notef("%s", step) }})
		if err != nil {
			return err
		}
		if report.Users == 0 {
			notef("No erasure is unfinished. To start one: tarn forget USER_ID")
		}
		return printForgotten(g, report)
	})
}

func (c *forgetCommand) confirm(plan *erase.Report) (bool, error) {
	if c.DryRun {
		return false, nil
	}
	what := fmt.Sprintf("This destroys for good what the lake has of %d user(s) and %d linked id(s), and keeps them out from now on:", plan.Users, plan.LinkedIDs)
	var tallies strings.Builder
	for _, t := range plan.Tables {
		fmt.Fprintf(&tallies, "\n  %s: %s", t.Table, describeTally(t))
	}
	what += tallies.String() + "\n  what sketches, samples, rollups, the stream and the archive have of them"
	if len(plan.Purged) > 0 {
		what += "\n  the old snapshots, and with them undo, of " + strings.Join(plan.Purged, ", ")
	}
	return true, confirm(what, c.Yes)
}

func describeTally(t erase.Tally) string {
	if t.Edited == 0 {
		return fmt.Sprintf("%d row(s)", t.Removed)
	}
	return fmt.Sprintf("%d row(s), and their ids in %d of other people's", t.Removed, t.Edited)
}

func printForgotten(g *globals, r *erase.Report) error {
	rows := [][]any{{"people", fmt.Sprintf("%d user(s), %d linked id(s)", r.Users, r.LinkedIDs)}}
	for _, t := range r.Tables {
		rows = append(rows, []any{"table " + t.Table, describeTally(t)})
	}
	for _, count := range []struct {
		place, unit string
		n           int64
	}{
		{"kept sketches", "their hashes in %d", r.KeptSketches}, {"stream", "%d event(s)", r.Streamed}, {"archive", "%d event(s)", r.Archived},
		{"old snapshots", "of %d table(s)", int64(len(r.Purged))}, {"disk", "%d file(s)", int64(r.FilesRemoved)},
	} {
		if count.n > 0 {
			rows = append(rows, []any{count.place, fmt.Sprintf(count.unit, count.n)})
		}
	}
	defer func() {
		for _, what := range r.Unreached {
			notef("not reached: %s", what)
		}
		if r.DryRun {
			notef("This was a dry run: nothing was destroyed.")
		}
	}()
	return g.print(r, []string{"place", "removed"}, rows...)
}

type suppressCommand struct {
	idList
	Lift bool `help:"Take the ids off the list. Forgotten ones stay."`
}

func (suppressCommand) Help() string {
	return "Their stored rows stay: `tarn forget` removes those. Without ids, it counts the list."
}

func (c *suppressCommand) Run(ctx context.Context, g *globals) error {
	ids, err := c.read()
	if err != nil {
		return err
	}
	open := app.Open
	if len(ids) > 0 && !c.Lift {
		open = app.Create
	}
	return g.with(ctx, open, func(a *app.App) error {
		s, err := a.OptOut(ctx, ids, c.Lift)
		if err != nil {
			return err
		}
		return g.print(s, []string{"opted_out", "forgotten", "linked_to_forgotten"}, []any{s.OptedOut, s.Forgotten, s.Linked})
	})
}
