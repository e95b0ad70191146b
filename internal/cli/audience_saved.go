package cli

import (
	"context"
	"errors"
	"strings"

	"tarn/internal/app"
	"tarn/internal/audience"
	"tarn/internal/state"
)

type audienceSaveCommand struct {
	Name string `arg:"" help:"Up to 64 of a-z, 0-9, _ and -."`
	audienceArguments
	asOfFlag
	Replace bool `help:"Change an audience of that name."`
}

func (c *audienceSaveCommand) Run(ctx context.Context, g *globals) error {
	if g.Timezone != "" {
		return errors.New("a saved audience has no zone of its own: give --timezone when you use it")
	}
	text, err := c.text()
	if err != nil {
		return err
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		saved, err := a.SaveAudience(ctx, state.Audience{Name: c.Name, Table: c.Table, Definition: string(text)}, c.Replace, audience.Options{AsOf: c.AsOf, NoCache: true})
		if err != nil {
			return err
		}
		return g.printSaved(saved, saved)
	})
}

type audienceListCommand struct {
	Name  string          `arg:"" optional:"" help:"Show this audience's size over time."`
	Every audience.Period `enum:"day,week,month" default:"day" help:"The step of the size over time: day, week or month."`
	sizeFlags
}

func (c *audienceListCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		options := c.options(g)
		if c.Name == "" {
			all, err := a.Audiences(ctx, nil, options)
			if err != nil {
				return err
			}
			return g.printSaved(all, all...)
		}
		options.History = c.Every
		r, err := a.SavedAudienceSize(ctx, nil, c.Name, options)
		if err != nil {
			return err
		}
		return g.printSize(r, "")
	})
}

func (g *globals) printSaved(value any, all ...app.SavedAudience) error {
	var rows [][]any
	for _, saved := range all {
		row := []any{saved.Name, saved.Table, nil, nil, nil, nil}
		if saved.Size != nil {
			row = sizeCells(*saved.Size, saved.Name, saved.Table)
		} else {
			notef("%s has no size: %s", saved.Name, saved.Problem)
		}
		for _, note := range saved.Notes {
			notef("note: %s: %s", saved.Name, note)
		}
		rows = append(rows, append(row, strings.TrimSpace(saved.Definition)))
	}
	return g.print(value, append(sizeColumns("name", "table"), "definition"), rows...)
}

type audienceDeleteCommand struct {
	Name string `arg:"" help:"The saved audience."`
}

// Run prints the definition, which is all that there was, so that nothing is lost for good.
func (c *audienceDeleteCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		deleted, err := a.DeleteAudience(ctx, c.Name)
		if err != nil {
			return err
		}
		return g.print(deleted, []string{"deleted", "table", "definition"}, []any{deleted.Name, deleted.Table, deleted.Definition})
	})
}
