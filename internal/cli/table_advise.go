package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"tarn/internal/app"
	"tarn/internal/profile"
	"tarn/internal/query/output"
)

type tableAdviseCommand struct {
	tableArgument
	DailyRows int64 `placeholder:"N" help:"Plan for so many rows a day, if the table is a sample of what will come."`
}

func (c *tableAdviseCommand) Validate() error {
	if c.DailyRows < 0 || c.DailyRows > 1e15 {
		return errors.New("--daily-rows must be from 1 to 10^15")
	}
	return nil
}

func (c *tableAdviseCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		advice, err := a.Advise(ctx, nil, c.Table, c.DailyRows)
		if err != nil {
			return err
		}
		var rows [][]any
		for _, list := range []struct {
			name     string
			verdicts []profile.Verdict
		}{{"partition", advice.PartitionCandidates}, {"bucket", advice.BucketCandidates}, {"not yet", advice.AtHigherVolume}, {"avoid", advice.Avoid}} {
			for _, v := range list.verdicts {
				rows = append(rows, []any{v.Column, list.name, v.Reason})
			}
		}
		if err := g.print(advice, []string{"column", "verdict", "reason"}, rows...); err != nil || g.Format != output.Table {
			return err
		}
		fmt.Print(output.HarmlessLines(describeAdvice(g, advice)))
		return nil
	})
}

func describeAdvice(g *globals, a *profile.Advice) string {
	text := fmt.Sprintf("\npartition: [%s]\nsort: [%s]\n  - %s\nAt %s rows a day, expect %s; the median is %s.\n\n",
		strings.Join(a.Partition, ", "), strings.Join(a.Sort, ", "), strings.Join(a.Reasons, "\n  - "),
		humanize.Comma(a.DailyRows), a.Expected, humanize.Bytes(uint64(a.Expected.MedianBytes)))
	if a.Current {
		return text + "The table has this layout already.\n"
	}
	return text + "To take the advice, run\n\n" + g.shell().Relayout(a.Table, a.Partition, a.Sort) + "\n\nor give `tarn apply` this definition:\n\n" + a.Definition
}
