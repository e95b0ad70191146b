package cli

import (
	"context"
	"errors"
	"strings"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/rollup"
)

type rollupCommand struct {
	List   rollupListCommand   `cmd:"" help:"List the rollups."`
	Create rollupCreateCommand `cmd:"" help:"Build a rollup, and keep it until it is dropped."`
	Drop   rollupDropCommand   `cmd:"" help:"Remove a rollup. No answer changes."`
	Tune   rollupTuneCommand   `cmd:"" help:"Build the rollups that the logged queries need, and retire the unused."`
}

type rollupListCommand struct {
	Table string `arg:"" optional:"" help:"Only this table's."`
}

func (c *rollupListCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		rollups, err := a.Rollups(ctx, nil, c.Table)
		if err != nil {
			return err
		}
		return g.printRollups(rollups)
	})
}

func (g *globals) printRollups(rollups []rollup.Rollup) error {
	var rows [][]any
	for _, r := range rollups {
		rows = append(rows, []any{r.Name, r.String(), r.Automatic, r.Rows, r.Bytes, r.UncoveredRows, r.Hits})
	}
	return g.print(rollups, []string{"name", "definition", "automatic", "rows", "bytes", "uncovered_rows", "hits"}, rows...)
}

type rollupCreateCommand struct {
	Table   string   `arg:"" optional:"" help:"The table to summarize."`
	By      []string `placeholder:"COL" help:"The columns to group and filter by. sign(COL) is enough for tests against 0 and NULL."`
	Measure []string `placeholder:"AGG" help:"sum, count, avg, min or max of a column, or of arithmetic on columns. count(*) is always kept."`
	Grain   string   `enum:",month,day,hour,quarter-hour,minute" default:"" help:"The finest time: month, day (the default), hour, quarter-hour or minute."`
	Query   string   `placeholder:"SQL" help:"In place of all these: build what this SELECT needs."`
}

func (rollupCreateCommand) Help() string {
	return "With --timezone, the days and hours of that zone are served as well as those of UTC."
}

// Validate is called by kong, which makes its errors those of wrong usage.
func (c *rollupCreateCommand) Validate() error {
	switch {
	case c.Query != "" && (c.By != nil || c.Measure != nil || c.Grain != ""):
		return errors.New("--query takes the place of --by, --measure and --grain")
	case strings.TrimSpace(c.Query) == "" && c.Table == "":
		return errors.New("name a table, or give --query")
	}
	return nil
}

func (c *rollupCreateCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) (err error) {
		var built []rollup.Rollup
		if c.Query != "" {
			built, err = a.CreateRollupsFor(ctx, query.Request{SQL: c.Query, Timezone: g.Timezone})
		} else {
			built, err = a.CreateRollup(ctx, rollup.Definition{
				Table: c.Table, Dimensions: c.By, Measures: c.Measure, Grain: rollup.Grain(c.Grain), Zones: []string{g.Timezone},
			})
		}
		if err != nil {
			return err
		}
		return g.printRollups(built)
	})
}

type rollupDropCommand struct {
	Name string `arg:"" help:"The rollup's name, as tarn rollup list shows it."`
}

func (c *rollupDropCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		if err := a.DropRollup(ctx, c.Name); err != nil {
			return err
		}
		return g.print(map[string]any{"name": c.Name, "dropped": true}, []string{"name", "dropped"}, []any{c.Name, true})
	})
}
