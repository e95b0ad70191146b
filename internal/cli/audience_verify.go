package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"tarn/internal/app"
)

type audienceVerifyCommand struct {
	Table     string  `arg:"" optional:"" help:"Verify this table's saved audiences, or random ones if it has none."`
	Random    int     `xor:"cases" placeholder:"N" help:"Verify this many random audiences."`
	Seed      uint64  `default:"1" help:"Chooses the random audiences."`
	Expected  string  `xor:"cases" placeholder:"FILE" help:"Another system's answers: a YAML or JSON list, each with audience and size."`
	Tolerance float64 `placeholder:"SHARE" help:"How far an expected size may itself be off, such as 0.02."`
	sizeFlags
}

func (c *audienceVerifyCommand) Validate() error {
	if c.Random < 0 || !(c.Tolerance >= 0) {
		return errors.New("--random and --tolerance cannot be negative")
	}
	return c.sizeFlags.Validate()
}

func (c *audienceVerifyCommand) Run(ctx context.Context, g *globals) (err error) {
	v := app.Verification{Table: c.Table, Tolerance: c.Tolerance, Random: c.Random, Seed: c.Seed, Options: c.options(g)}
	if c.Expected != "" {
		if v.Expected, err = os.ReadFile(c.Expected); err != nil {
			return err
		}
	}
	return g.with(ctx, app.Open, func(a *app.App) error {
		report, err := a.VerifyAudiences(ctx, v)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, k := range report.Checks {
			rows = append(rows, []any{
				k.Estimate, k.Lower, k.Upper, k.Truth, fmt.Sprintf("%.2f%%", 100*k.Error), k.Inside, string(k.Method), k.EstimateMS, k.ExactMS, k.Name,
			})
		}
		columns := []string{"estimate", "lower", "upper", "truth", "error", "inside", "method", "estimate_ms", "exact_ms", "audience"}
		if err := g.print(report, columns, rows...); err != nil {
			return err
		}
		notef("%.1f%% of %d true sizes are inside the bounds; the 95th percentile of the error is %.2f%%", 100*report.Coverage, len(rows), 100*report.ErrorP95)
		for _, problem := range report.Problems {
			notef("problem: %s", problem)
			err = errSetAside
		}
		return err
	})
}
