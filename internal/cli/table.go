package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/query/output"
)

type tableCommand struct {
	List    tableListCommand    `cmd:"" help:"List the tables."`
	Show    tableShowCommand    `cmd:"" help:"Show a table's size, roles and columns."`
	History tableHistoryCommand `cmd:"" help:"List a table's commits, newest first."`
	Undo    tableUndoCommand    `cmd:"" help:"Take back a table's last load. Repeat it to go further back."`
	Retry   tableRetryCommand   `cmd:"" help:"Try a table's rejects again, after a fix."`
	Compact tableCompactCommand `cmd:"" help:"Merge a table's small files, fold its deletes in, and finish a change of layout."`
	Profile tableProfileCommand `cmd:"" help:"Measure each column: distinct values, nulls, top values, skew and growth."`
	Advise  tableAdviseCommand  `cmd:"" help:"Advise a layout, from the profile and the query log."`
	Alter   tableAlterCommand   `cmd:"" help:"Change a table's layout or a column's type, and keep the rest of its definition."`
	Export  tableExportCommand  `cmd:"" help:"Keep a copy as Hive-style or plain folders of Parquet, with the DDL for Athena."`
	Delete  tableDeleteCommand  `cmd:"" help:"Destroy the rows that meet a condition."`
	Create  tableCreateCommand  `cmd:"" help:"Keep a query's result as a new table."`
	Try     tableTryCommand     `cmd:"" help:"Compare layouts on a slice of a table."`
	Drop    tableDropCommand    `cmd:"" help:"Destroy a table, with its rejects and sketches."`
}

type tableArgument struct {
	Table string `arg:"" help:"The table."`
}

type consent struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

func (g *globals) printTables(value any, tables ...app.TableSummary) error {
	var rows [][]any
	for _, t := range tables {
		rows = append(rows, []any{t.Table, t.Rows, t.Files, t.Bytes, t.FirstDay, t.LastDay})
	}
	return g.print(value, []string{"table", "rows", "files", "bytes", "first_day", "last_day"}, rows...)
}

type tableListCommand struct {
	All bool `help:"Also list the tables that Tarn derives, such as sketches."`
}

func (c *tableListCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		tables, err := a.Tables(ctx, c.All)
		if err != nil {
			return err
		}
		return g.printTables(tables, tables...)
	})
}

type tableShowCommand struct{ tableArgument }

func (c *tableShowCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		t, err := a.TableForOthers(ctx, c.Table)
		if err != nil {
			return err
		}
		if g.Format == output.Table {
			if err := printDetails(t); err != nil {
				return err
			}
		}
		var rows [][]any
		for _, column := range t.Columns {
			rows = append(rows, []any{column.Name, column.Type.String(), column.Spelling, column.Misfits})
		}
		return g.print(t, []string{"column", "type", "spelling", "misfits"}, rows...)
	})
}

func printDetails(t app.TableDetails) error {
	var oldLayout string
	if t.FilesToRewrite > 0 {
		oldLayout = humanize.Comma(int64(t.FilesToRewrite)) + " file(s) are yet to be rewritten"
	}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, line := range [][2]string{
		{"table", t.Table},
		{"size", fmt.Sprintf("%s rows, %s files, %s", humanize.Comma(t.Rows), humanize.Comma(int64(t.Files)), humanize.Bytes(uint64(t.Bytes)))},
		{"from", t.FirstDay}, {"to", t.LastDay}, {"roles", describeRoles(t.Roles)}, {"timezone", t.Timezone}, {"partition", strings.Join(t.Partition, ", ")},
		{"sort", strings.Join(t.Sort, ", ")}, {"old layout", oldLayout}, {"retain", t.Retain},
		{"sketches by", strings.Join(t.Indexed, ", ")}, {"metadata", t.MetadataLocation},
	} {
		if line[1] != "" {
			fmt.Fprintf(w, "%s\t%s\n", line[0], line[1])
		}
	}
	fmt.Fprintln(w)
	return w.Flush()
}

type tableHistoryCommand struct{ tableArgument }

func (c *tableHistoryCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		history, err := a.History(ctx, c.Table)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, s := range history {
			rows = append(rows, []any{s.Sequence, s.Time, s.Action, s.RowsAdded, s.RowsRemoved, s.Undone, s.Notes[ingest.FilesNote]})
		}
		return g.print(history, []string{"sequence", "time", "action", "rows_added", "rows_removed", "undone", "files"}, rows...)
	})
}

type tableUndoCommand struct {
	tableArgument
	consent
}

func (c *tableUndoCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		load, err := a.LastLoad(ctx, c.Table)
		if err != nil {
			return err
		}
		what := fmt.Sprintf("This takes back the %s of %s, which added %s rows and removed %s.",
			load.Action, load.Notes[ingest.FilesNote], humanize.Comma(load.RowsAdded), humanize.Comma(load.RowsRemoved))
		if err := confirm(what, c.Yes); err != nil {
			return err
		}
		t, err := a.Undo(ctx, c.Table, load)
		if err != nil {
			return err
		}
		return g.printTables(struct {
			app.TableSummary
			Undone lake.Snapshot `json:"undone"`
		}{t, load}, t)
	})
}

type tableDropCommand struct {
	tableArgument
	consent
}

func (c *tableDropCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		doomed, err := a.Doomed(ctx, c.Table)
		if err != nil {
			return err
		}
		what := []string{"This destroys for good:"}
		for _, t := range doomed {
			what = append(what, fmt.Sprintf("%s (%s rows, %s)", t.Table, humanize.Comma(t.Rows), humanize.Bytes(uint64(t.Bytes))))
		}
		if err := confirm(strings.Join(what, "\n  "), c.Yes); err != nil {
			return err
		}
		if err := a.Drop(ctx, doomed); err != nil || g.Format == output.Table {
			return err
		}
		return g.printTables(doomed, doomed...)
	})
}
