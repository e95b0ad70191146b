package cli

import (
	"context"

	"tarn/internal/app"
)

type tableCompactCommand struct{ tableArgument }

func (tableCompactCommand) Help() string {
	return "The rows stay the same, but for those that the table no longer retains. A load whose files are merged can no longer be undone. `tarn serve` compacts by itself."
}

func (c *tableCompactCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		t, err := a.Compact(ctx, c.Table)
		if err != nil {
			return err
		}
		printNotes(t.Notes)
		return g.print(t, []string{"table", "rows", "files_before", "files", "bytes"}, []any{t.Table, t.Rows, t.FilesBefore, t.Files, t.Bytes})
	})
}
