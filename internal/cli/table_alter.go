package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/app"
	"tarn/internal/schema"
)

type tableAlterCommand struct {
	tableArgument
	Partition string   `placeholder:"FIELD,…" help:"How new and old rows are divided among files, such as 'day,bucket(16, id)'."`
	Sort      string   `placeholder:"COL,…" help:"The order of each file, or none."`
	Type      []string `placeholder:"COL=TYPE" help:"Declare a column's type."`
	Force     bool     `help:"Take a partitioning even if it makes tiny files."`
	DryRun    bool     `help:"Show what would change, and change nothing."`
}

func (tableAlterCommand) Help() string {
	return "It is `tarn apply` of the table's stored definition, with these changes. Make them in your file of definitions too, or its next apply takes them back."
}

func (c *tableAlterCommand) Validate() error {
	if c.Partition == "" && c.Sort == "" && len(c.Type) == 0 {
		return errors.New("give --partition, --sort or --type")
	}
	return nil
}

func (c *tableAlterCommand) change(d *schema.Declaration, def *schema.Table) (err error) {
	if c.Partition != "" {
		if d.Partition, err = schema.ParsePartition(c.Partition); err != nil {
			return err
		}
	}
	if c.Sort != "" {
		d.Sort = schema.SplitList(c.Sort)
	}
	for _, pair := range c.Type {
		name, written, ok := strings.Cut(pair, "=")
		if !ok {
			return fmt.Errorf("--type %s: write COLUMN=TYPE", pair)
		}
		column, err := def.Column(name)
		if err != nil {
			return err
		}
		declared := schema.Column{Name: column.Name}
		if declared.Type, err = schema.ParseType(written); err != nil {
			return err
		}
		d.Columns = append(slices.DeleteFunc(slices.Clone(d.Columns), func(c schema.Column) bool { return c.Name == column.Name }), declared)
	}
	return nil
}

func (c *tableAlterCommand) Run(ctx context.Context, g *globals) error {
	limitLoadMemory()
	return g.with(ctx, app.Open, func(a *app.App) error {
		result, err := a.Alter(ctx, c.Table, c.change, app.ApplyRequest{DryRun: c.DryRun, Force: c.Force})
		if err != nil {
			return err
		}
		return printApplied(g, result)
	})
}
