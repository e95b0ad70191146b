package cli

import (
	"context"
	"os"

	"tarn/internal/app"
	"tarn/internal/audience"
	"tarn/internal/query/output"
)

type audienceMembersCommand struct {
	audienceArguments
	asOfFlag
	engineFlag
	Output string `placeholder:"FILE" help:"Write the ids to a .csv, .jsonl or .parquet file. The default is CSV on stdout."`
}

func (c *audienceMembersCommand) Run(ctx context.Context, g *globals) error {
	request, err := c.request(audience.Options{AsOf: c.AsOf, Timezone: g.Timezone, Engine: c.Engine})
	if err != nil {
		return err
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		if c.Output != "" {
			saved, notes, err := a.SaveAudienceMembers(ctx, request, c.Output)
			if printNotes(notes); err != nil {
				return err
			}
			return g.print(map[string]any{"file": saved.File, "rows": saved.Rows}, []string{"file", "rows"}, []any{saved.File, saved.Rows})
		}
		format := g.Format
		if format == output.Table { // one column needs no alignment
			format = output.CSV
		}
		sink, err := output.New(format, os.Stdout, os.Stderr)
		if err != nil {
			return err
		}
		notes, err := a.AudienceMembers(ctx, request, sink)
		printNotes(notes)
		return err
	})
}
