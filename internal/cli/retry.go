package cli

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/wrangle"
)

type tableRetryCommand struct {
	tableArgument
	TimeFormat    string          `placeholder:"F" help:"Format of the times, as for load."`
	InputTimezone string          `placeholder:"ZONE" help:"Zone of times that name none."`
	Columns       []string        `placeholder:"NAME" help:"Column names for CSV rows, in place of their file's header."`
	Decimal       wrangle.Decimal `placeholder:"MARK" enum:",point,comma,none" default:"" help:"Decimal mark in CSV rows: point, comma or none."`
}

func (tableRetryCommand) Help() string {
	return "Each reject is read with the flags of its load, but for those given here."
}

func (c *tableRetryCommand) reading() wrangle.Reading {
	return wrangle.Reading{TimeFormat: c.TimeFormat, Zone: c.InputTimezone, Columns: c.Columns, Decimal: c.Decimal}
}

func (c *tableRetryCommand) Validate() error { return c.reading().Check() }

func (c *tableRetryCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		r, err := a.Retry(ctx, c.Table, c.reading())
		if err != nil {
			return err
		}
		printNotes(r.Notes)
		err = g.print(r, []string{"table", "rows", "rejected", "duplicates"}, []any{r.Table, r.Rows, r.Rejected, r.Duplicates})
		if err != nil || r.Rejected == 0 {
			return err
		}
		return errSetAside
	})
}
