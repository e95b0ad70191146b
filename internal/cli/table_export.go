package cli

import (
	"context"
	"fmt"

	"tarn/internal/app"
	"tarn/internal/export"
	"tarn/internal/query/output"
)

type tableExportCommand struct {
	tableArgument
	Dest     string        `arg:"" help:"A folder or an s3:// prefix."`
	Layout   export.Layout `placeholder:"hive|plain" help:"hive, the default, writes date=2024-04-01/app_id=shop/, and plain 2024/04/01/."`
	By       []string      `placeholder:"COL" help:"Columns that name the folders below a Hive day, or none. The default is the app."`
	From     string        `placeholder:"DAY" help:"Leave the days before this one as they are."`
	To       string        `placeholder:"DAY" help:"Leave the days after this one as they are."`
	Location string        `placeholder:"URL" help:"Where the DDL says that the files are, if they will be copied."`
	Replace  bool          `help:"Remove an earlier export of another table, or in another layout, and start anew."`
	consent
}

func (tableExportCommand) Help() string {
	return "Run it again to write only the days that have changed. It prints the DDL for Athena, and keeps it in DEST/_tarn/athena.sql."
}

func (c *tableExportCommand) request() export.Request {
	return export.Request{Table: c.Table, Dest: c.Dest, Layout: c.Layout, By: c.By, From: c.From, To: c.To, Location: c.Location, Replace: c.Replace}
}

func (c *tableExportCommand) Validate() error { return c.request().Check() }

func (c *tableExportCommand) Run(ctx context.Context, g *globals) error {
	if c.Replace {
		if err := confirm("This destroys the files of any export in "+c.Dest+" that is of another table, or in another layout.", c.Yes); err != nil {
			return err
		}
	}
	request := c.request()
	request.Timezone = g.Timezone
	limitLoadMemory()
	return g.with(ctx, app.Open, func(a *app.App) error {
		r, err := a.Export(ctx, request)
		if err != nil {
			return err
		}
		printNotes(r.Notes)
		err = g.print(r, []string{"table", "days", "unchanged_days", "removed_days", "files", "rows", "bytes"},
			[]any{r.Table, r.Days, r.Unchanged, r.Removed, r.Files, r.Rows, r.Bytes})
		if err == nil && g.Format == output.Table {
			fmt.Print("\n", output.HarmlessLines(r.DDL))
		}
		return err
	})
}
