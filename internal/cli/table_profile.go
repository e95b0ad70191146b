package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"tarn/internal/app"
	"tarn/internal/profile"
	"tarn/internal/query/output"
)

type tableProfileCommand struct {
	tableArgument
	Columns []string `placeholder:"COL" help:"Profile only these columns."`
}

func (c *tableProfileCommand) Run(ctx context.Context, g *globals) error {
	return g.with(ctx, app.Open, func(a *app.App) error {
		p, err := a.Profile(ctx, nil, c.Table, c.Columns)
		if err != nil {
			return err
		}
		if g.Format == output.Table {
			return printProfile(g, p)
		}
		var rows [][]any
		for _, c := range p.Columns {
			rows = append(rows, []any{c.Name, c.Type, c.Bytes, c.Distinct, c.Nulls, c.TopShare, c.Skew})
		}
		return g.print(p, []string{"name", "type", "bytes", "distinct", "nulls", "top_share", "skew"}, rows...)
	})
}

func printProfile(g *globals, p *profile.Profile) error {
	fmt.Printf("%s: %s rows, %s files, %s\n", p.Table, humanize.Comma(p.Rows), humanize.Comma(int64(p.Files)), humanize.Bytes(uint64(p.Bytes)))
	if len(p.Periods) > 1 {
		var rows []int64
		for _, period := range p.Periods {
			rows = append(rows, period.Rows/int64(period.Partitions))
		}
		fmt.Printf("rows over time: %s %s %s\n", p.Periods[0].From, sparkline(rows), p.Periods[len(p.Periods)-1].To)
	}
	fmt.Println()
	var rows [][]any
	for _, c := range p.Columns {
		distinct := humanize.Comma(c.Distinct)
		if c.DistinctLower != c.DistinctUpper {
			distinct = "~" + distinct
		}
		var top []string
		for _, v := range c.Top[:min(len(c.Top), 3)] {
			top = append(top, runewidth.Truncate(v.Value, 20, "…")+" "+profile.Percent(v.Share))
		}
		rows = append(rows, []any{c.Name, c.Type, humanize.Bytes(uint64(c.Bytes)), distinct, profile.Percent(float64(c.Nulls) / float64(max(p.Rows, 1))),
			sparkline(c.Growth), humanize.CommafWithDigits(math.Round(10*c.Skew)/10, 1) + "x", shareBar(c.TopShare), strings.Join(top, ", ")})
	}
	return g.print(p, []string{"column", "type", "size", "distinct", "nulls", "growth", "skew", "top share", "top values"}, rows...)
}

// sparkline draws numbers as bars from zero to the largest.
func sparkline(numbers []int64) string {
	bars := []rune("▁▂▃▄▅▆▇█")
	most := slices.Max(append([]int64{1}, numbers...))
	var line []rune
	for _, n := range numbers {
		line = append(line, bars[int(math.Round(float64(len(bars)-1)*float64(n)/float64(most)))])
	}
	return string(line)
}

func shareBar(share float64) string {
	const width = 10
	full := int(math.Round(share * width))
	return strings.Repeat("█", full) + strings.Repeat("·", width-full)
}
