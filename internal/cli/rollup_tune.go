package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
)

type rollupTuneCommand struct {
	Table  string       `arg:"" optional:"" help:"The default is every table."`
	Budget float64      `placeholder:"PERCENT" help:"How much of a table's size its automatic rollups may take (default: rollups.budget, or 10)."`
	Idle   app.Duration `placeholder:"TIME" help:"Retire what no query has used for this long (default: rollups.idle, or 14d)."`
	DryRun bool         `help:"Only say what would be done."`
}

func (rollupTuneCommand) Help() string {
	return "It builds the rollups that the logged queries need, and retires those that it made and no query uses. `tarn serve` does this by itself."
}

func (c *rollupTuneCommand) Validate() error {
	if !(c.Budget >= 0 && c.Budget <= 100) {
		return errors.New("--budget is a percentage, up to 100")
	}
	return nil
}

func (c *rollupTuneCommand) Run(ctx context.Context, g *globals) error {
	all, err := readSettings(g.Config, "rollups")
	if err != nil {
		return err
	}
	settings := all.Rollups
	settings.Budget, settings.Idle = cmp.Or(c.Budget, settings.Budget), cmp.Or(c.Idle, settings.Idle)
	options := settings.Options()
	options.DryRun = c.DryRun
	return g.with(ctx, app.Open, func(a *app.App) error {
		tuned, err := a.Tune(ctx, c.Table, options)
		if err != nil && len(tuned.Tables) == 0 {
			return err
		}
		var rows [][]any
		for _, t := range tuned.Tables {
			notef("%s: automatic rollups take %s of a budget of %s", t.Table, humanize.Bytes(uint64(t.Bytes)), humanize.Bytes(uint64(t.Budget)))
			for _, d := range t.Decisions {
				rows = append(rows, []any{string(d.Action), d.Name, d.Definition.String(), d.Rows, d.Bytes, d.Hits, d.Reason})
			}
		}
		if len(rows) == 0 {
			notef("no logged query needs another rollup")
		} else if c.DryRun {
			notef("this was a dry run: nothing was changed")
		}
		return errors.Join(err, g.print(tuned, []string{"action", "rollup", "definition", "rows", "bytes", "hits", "reason"}, rows...))
	})
}
