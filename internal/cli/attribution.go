package cli

import (
	"context"
	"fmt"
	"strings"

	"tarn/internal/app"
	"tarn/internal/attribution"
	"tarn/internal/query/output"
	"tarn/internal/schema"
)

type attributionCommand struct {
	List   attributionListCommand   `cmd:"" help:"List the attributions."`
	Remove attributionRemoveCommand `cmd:"" help:"Remove an attribution, and the columns that it sets."`
}

type attributionListCommand struct{}

func (attributionListCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		all, err := a.Attributions(ctx)
		if err != nil {
			return err
		}
		return g.printAttributions(all, all...)
	})
}

func (g *globals) printAttributions(value any, all ...schema.Attribution) error {
	var rows [][]any
	for _, a := range all {
		var matches []string
		for _, m := range a.Match {
			matches = append(matches, m.From+" = "+m.To)
		}
		rows = append(rows, []any{a.Name, a.From, a.To, strings.Join(matches, ", "), a.Window, a.Touch, setColumns(a)})
	}
	return g.print(value, []string{"name", "from", "to", "match", "window", "touch", "set"}, rows...)
}

func setColumns(a schema.Attribution) string {
	var names []string
	for _, d := range a.Set {
		names = append(names, d.Column)
	}
	return strings.Join(names, ", ")
}

type attributionRemoveCommand struct {
	Name string `arg:"" help:"The attribution."`
	consent
}

func (c *attributionRemoveCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		doomed, err := a.RemovableAttribution(ctx, c.Name)
		if err != nil {
			return err
		}
		if err := confirm(fmt.Sprintf("This destroys the attribution %s, and in %s the column(s) %s.", doomed.Name, doomed.To, setColumns(doomed)), c.Yes); err != nil {
			return err
		}
		if err := a.RemoveAttribution(ctx, doomed); err != nil || g.Format == output.Table {
			return err
		}
		return g.printAttributions(doomed, doomed)
	})
}

// attributionChanges are rows for the report of an apply.
func attributionChanges(changes []attribution.Change) (rows [][]any) {
	for _, c := range changes {
		add := func(format string, values ...any) {
			rows = append(rows, []any{"attribution " + c.Name, fmt.Sprintf(format, values...)})
		}
		if c.Action == attribution.Keep {
			add("no change")
		} else {
			add("%s: %s sets %s in %s", c.Action, c.From, setColumns(c.Attribution), c.To)
		}
		for _, column := range c.Dropped {
			add("drop the column %s", column)
		}
		if c.Amended > 0 {
			add("amend %d stored row(s)", c.Amended)
		}
		if c.Waiting != "" {
			add("wait for %s", c.Waiting)
		}
	}
	return rows
}
