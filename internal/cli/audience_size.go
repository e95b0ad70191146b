package cli

import (
	"context"
	"fmt"
	"strings"

	"tarn/internal/app"
	"tarn/internal/audience"
	"tarn/internal/query/output"
)

type audienceSizeCommand struct {
	audienceArguments
	sizeFlags
	Nodes     bool            `help:"Also size every node of the tree."`
	Explain   bool            `help:"Also say how the answer was made."`
	By        string          `placeholder:"WHAT" help:"Also break the audience down by day, week, month or a column."`
	Retention audience.Period `placeholder:"PERIOD" enum:"day,week,month," default:"" help:"Also follow cohorts by day, week or month."`
	History   audience.Period `placeholder:"PERIOD" enum:"day,week,month," default:"" help:"Also give the size at the end of the latest days, weeks or months."`
}

func (c *audienceSizeCommand) Run(ctx context.Context, g *globals) error {
	options := c.options(g)
	options.Nodes, options.Explain, options.By, options.Retention, options.History = c.Nodes, c.Explain, c.By, c.Retention, c.History
	// A cache that ends with the process pays only when its days overlap, as those of a history do.
	options.NoCache = options.NoCache || c.History == ""
	request, err := c.request(options)
	if err != nil {
		return err
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		r, err := a.AudienceSize(ctx, request)
		if err != nil {
			return err
		}
		return g.printSize(r, c.By)
	})
}

type grid struct {
	columns []string
	rows    [][]any
}

// printSize writes a table for the size and one for each other thing that was asked. CSV has room only for the last.
func (g *globals) printSize(r audience.Result, by string) error {
	printNotes(r.Notes)
	if g.Format == output.JSON {
		return g.print(r, nil)
	}
	for _, step := range r.Explain {
		notef("%s", step)
	}
	grids := []grid{{append(sizeColumns(), "method"), [][]any{append(sizeCells(r.Size), string(r.Method))}}}
	grids = appendGrid(grids, sizeColumns("node"), r.Nodes, func(n audience.NodeSize) []any {
		return sizeCells(n.Size, strings.Repeat("  ", n.Depth)+n.Node)
	})
	grids = appendGrid(grids, sizeColumns(by), r.Breakdown, func(p audience.Part) []any {
		if p.Value == nil {
			return sizeCells(p.Size, nil)
		}
		return sizeCells(p.Size, *p.Value)
	})
	grids = appendGrid(grids, sizeColumns("day"), r.History, func(p audience.Point) []any { return sizeCells(p.Size, p.Day) })
	if len(r.Retention) > 0 {
		grids = append(grids, retentionGrid(r.Retention))
	}
	if g.Format == output.CSV {
		grids = grids[len(grids)-1:]
	}
	for i, grid := range grids {
		if i > 0 {
			fmt.Println()
		}
		if err := g.print(nil, grid.columns, grid.rows...); err != nil {
			return err
		}
	}
	return nil
}

func appendGrid[T any](grids []grid, columns []string, items []T, cells func(T) []any) []grid {
	if items == nil {
		return grids
	}
	added := grid{columns: columns}
	for _, item := range items {
		added.rows = append(added.rows, cells(item))
	}
	return append(grids, added)
}

// retentionGrid marks the cells that are estimates, and leaves those after the table's end empty.
func retentionGrid(cohorts []audience.Cohort) grid {
	columns := []string{"cohort", "users"}
	for later := range cohorts[0].Active[1:] {
		columns = append(columns, fmt.Sprint("+", later+1))
	}
	return appendGrid(nil, columns, cohorts, func(c audience.Cohort) []any {
		row := []any{c.Period}
		for _, size := range c.Active {
			if size.Exact {
				row = append(row, size.Estimate)
			} else {
				row = append(row, fmt.Sprintf("%d ±%d", size.Estimate, max(size.Upper-size.Estimate, size.Estimate-size.Lower)))
			}
		}
		for len(row) < len(columns) {
			row = append(row, "")
		}
		return row
	})[0]
}
