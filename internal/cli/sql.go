package cli

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/query/output"
)

type sqlCommand struct {
	Query     *string `arg:"" optional:"" help:"One SELECT, in the engine's dialect. Without one, queries are read from the terminal or from stdin."`
	Explain   bool    `help:"Also say which files and rollups were read, and why."`
	Output    string  `placeholder:"FILE" help:"Write the result to a .csv, .jsonl or .parquet file."`
	Raw       bool    `help:"In a .csv file, leave text as it is, even where a spreadsheet would run it as a formula."`
	NoCache   bool    `help:"Reuse no earlier result."`
	NoRollups bool    `help:"Read no summary table."`
	Engine    string  `enum:"duckdb,trino,athena" default:"duckdb" help:"The engine that runs the query: duckdb, or trino or athena as tarn.yaml sets them up."`
}

func (c *sqlCommand) Validate() error {
	if c.Query == nil && c.Output != "" && isTerminal(os.Stdin) {
		return errors.New("--output needs a query")
	}
	return nil
}

func (c *sqlCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		switch {
		case c.Query != nil:
			return c.print(ctx, g, a, *c.Query)
		case isTerminal(os.Stdin) && isTerminal(os.Stdout):
			return c.runShell(ctx, g, a)
		}
		return c.runScript(ctx, g, a)
	})
}

// runScript runs the queries on stdin, until one fails.
func (c *sqlCommand) runScript(ctx context.Context, g *globals, a *app.App) error {
	read, err := io.ReadAll(transform.NewReader(os.Stdin, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return err
	}
	statements, rest, err := a.Statements(ctx, c.Engine, string(read))
	if rest != "" || len(statements) == 0 {
		statements = append(statements, rest)
	}
	if len(statements) > 1 && (c.Output != "" || g.Format == output.JSON) {
		return errors.New("--output and --format json take one query, and stdin has several")
	}
	for i := 0; err == nil && i < len(statements); i++ {
		err = c.print(ctx, g, a, statements[i])
	}
	return err
}

func (c *sqlCommand) print(ctx context.Context, g *globals, a *app.App, text string) error {
	request := query.Request{SQL: text, Engine: c.Engine, Timezone: g.Timezone, Explain: c.Explain, NoCache: c.NoCache, NoRollups: c.NoRollups}
	if c.Output == "" {
		sink, err := output.New(g.Format, os.Stdout, os.Stderr)
		if err != nil {
			return err
		}
		return a.SQL(ctx, request, notingSink{sink})
	}
	saved, err := a.SaveSQL(ctx, request, c.Output, c.Raw)
	if err != nil {
		return err
	}
	printNotes(saved.Notes)
	if saved.GuardedCells > 0 {
		notef("note: guarded %s with an apostrophe, so that no spreadsheet runs them as formulas; --raw leaves them as they are",
			english.Plural(int(saved.GuardedCells), "cell", ""))
	}
	if c.Explain && g.Format != output.JSON {
		notef("%s", output.Explanation(saved.Summary))
	}
	return g.print(saved, []string{"file", "rows"}, []any{saved.File, saved.Rows})
}

// notingSink prints a result's notes after it, whatever its format.
type notingSink struct{ query.Sink }

func (s notingSink) End(summary query.Summary) error {
	defer printNotes(summary.Notes)
	return s.Sink.End(summary)
}
