package cli

import (
	"context"
	"os"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/query/output"
)

type sqlCommand struct {
	Query   string `arg:"" help:"One SELECT, in DuckDB's dialect."`
	Explain bool   `help:"Also say which files were read, and why."`
	Output  string `placeholder:"FILE" help:"Write the result to a .csv, .jsonl or .parquet file."`

	// Every answer comes from the table's own rows, so these ask for what happens anyway.
	NoCache   bool   `help:"Reuse no earlier result."`
	NoRollups bool   `help:"Read no summary table."`
	Engine    string `enum:"duckdb" default:"duckdb" help:"The engine that runs the query."`
}

func (sqlCommand) Help() string {
	return "Example:\n\n\ttarn sql \"SELECT event, count(*) FROM events WHERE timestamp >= '2025-01-01' GROUP BY event\""
}

func (c *sqlCommand) Run(ctx context.Context, g *globals) error {
	request := query.Request{SQL: c.Query, Timezone: g.Timezone, Explain: c.Explain, NoCache: c.NoCache}
	return g.with(ctx, app.Open, func(a *app.App) error {
		if c.Output != "" {
			saved, err := a.SaveSQL(ctx, request, c.Output)
			if err != nil {
				return err
			}
			printNotes(saved.Notes)
			if c.Explain && g.Format != output.JSON {
				notef("%s", output.Explanation(saved.Summary))
			}
			return g.print(saved, []string{"file", "rows"}, []any{saved.File, saved.Rows})
		}
		sink, err := output.New(g.Format, os.Stdout, os.Stderr)
		if err != nil {
			return err
		}
		return a.SQL(ctx, request, notingSink{sink})
	})
}

// notingSink prints a result's notes after it, whatever its format.
type notingSink struct{ query.Sink }

func (s notingSink) End(summary query.Summary) error {
	defer printNotes(summary.Notes)
	return s.Sink.End(summary)
}
