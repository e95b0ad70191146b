package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
	"tarn/internal/layout"
	"tarn/internal/query/output"
	"tarn/internal/schema"
)

type tableTryCommand struct {
	tableArgument
	Partition []string `sep:"none" placeholder:"LIST" help:"A partitioning to try, such as 'day,bucket(16,id)'. Repeat it for several."`
	Sort      []string `sep:"none" placeholder:"LIST" help:"An order to try with each partitioning, such as app,timestamp. Repeat it for several."`
	Query     []string `sep:"none" placeholder:"SELECT" help:"A query to replay, in place of the logged ones. Repeat it for several."`
	Rows      int64    `default:"2000000" placeholder:"N" help:"About how many of the latest rows to copy, in whole days."`
}

func (c *tableTryCommand) Validate() error {
	for _, partition := range c.Partition {
		if _, err := schema.ParsePartition(partition); err != nil {
			return err
		}
	}
	if len(c.Partition)+len(c.Sort) == 0 {
		return errors.New("name a layout to try with --partition or --sort; `tarn table advise` suggests one")
	} else if c.Rows < 1 {
		return errors.New("--rows must be at least 1")
	}
	return nil
}

func (c *tableTryCommand) Run(ctx context.Context, g *globals) error {
	limitLoadMemory()
	return g.with(ctx, app.Open, func(a *app.App) error {
		tried, err := a.TryLayouts(ctx, layout.TryRequest{
			Table: c.Table, Partitions: c.Partition, Sorts: c.Sort, Queries: c.Query, Timezone: g.Timezone, Rows: c.Rows,
			Report: func(step string) {
				if isTerminal(os.Stderr) {
					notef("%s", step)
				}
			},
		})
		if err != nil {
			return err
		}
		printNotes(tried.Notes)
		slice := humanize.Comma(tried.Rows) + " rows"
		if tried.FirstDay != "" {
			slice += fmt.Sprintf(" from %s to %s", tried.FirstDay, tried.LastDay)
		}
		notef("Copied %s, and replayed %d query(s). What is read, and the time, are those of a mean query.", slice, len(tried.Queries))
		return g.print(tried, []string{"partition", "sort", "files", "bytes", "files_read", "bytes_read", "query_ms", "write_ms", "note"}, g.triedRows(tried)...)
	})
}

func (g *globals) triedRows(tried *layout.Tried) (rows [][]any) {
	size := func(bytes int64) any {
		if g.Format == output.Table {
			return humanize.Bytes(uint64(bytes))
		}
		return bytes
	}
	best := tried.Layouts[0]
	for _, c := range tried.Layouts {
		if c.QueryMS < best.QueryMS {
			best = c
		}
	}
	for _, c := range tried.Layouts {
		var notes []string
		if c.Current {
			notes = append(notes, "current")
		}
		if c == best && len(tried.Queries) > 0 {
			notes = append(notes, "fastest")
		}
		if c.Tiny {
			notes = append(notes, "tiny files")
		}
		rows = append(rows, []any{
			strings.Join(c.Partition, ", "), strings.Join(c.Sort, ", "), c.Files, size(c.Bytes),
			c.FilesRead, size(c.BytesRead), c.QueryMS, c.WriteMS, strings.Join(notes, ", "),
		})
	}
	return rows
}
