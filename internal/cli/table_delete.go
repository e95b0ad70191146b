package cli

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
)

type tableDeleteCommand struct {
	tableArgument
	Where  string `required:"" placeholder:"CONDITION" help:"One SQL expression over the table's columns."`
	DryRun bool   `help:"Count the rows, and change nothing."`
	consent
}

func (c *tableDeleteCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		deletion := app.Deletion{Table: c.Table, Where: c.Where, Timezone: g.Timezone}
		result, err := a.CountDeletion(ctx, deletion)
		switch {
		case err != nil:
			return err
		case c.DryRun:
			defer notef("This was a dry run: nothing was changed.")
		case result.Deleted > 0:
			what := fmt.Sprintf("This destroys for good %s of the %s rows of %s.", humanize.Comma(result.Deleted), humanize.Comma(result.Deleted+result.Rows), result.Table)
			if err := confirm(what, c.Yes); err != nil {
				return err
			}
			if result, err = a.Delete(ctx, deletion); err != nil {
				return err
			}
		default: // an earlier run may have been killed just after its commit
			a.FollowRemoval(ctx, result.Table)
		}
		return g.print(result, []string{"table", "deleted", "rows"}, []any{result.Table, result.Deleted, result.Rows})
	})
}
