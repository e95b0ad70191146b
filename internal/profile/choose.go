package profile

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"slices"

	"github.com/dustin/go-humanize"

	"tarn/internal/layout"
	"tarn/internal/schema"
)

const (
	// mostColumns bounds the columns of an advised partitioning, and mostBuckets its buckets.
	mostColumns, mostBuckets = 3, 256
	// sortedValues is how many combinations of values the first columns of an order may have, for the next to matter.
	sortedValues = 500
)

// choosePartition adds fields, the most useful first, for as long as the typical file stays large.
func (a *adviser) choosePartition(ctx context.Context) (err error) {
	if a.table.Def.Partition == schema.Monthly && a.Expected.Tiny() {
		a.because("month: a day has only %s", size(a.Expected.MeanBytes))
		a.fields = []schema.PartitionField{{Transform: schema.ByMonth}}
		a.Expected, err = a.estimate(ctx, a.fields)
		return err
	}
	whole, columns := a.Expected, 0
	for _, option := range a.options() {
		fields := append(slices.Clip(a.fields), option.field)
		switch parts := a.Expected.MedianBytes / layout.GoodFileBytes; {
		case parts < 2 || columns == mostColumns:
			continue
		case option.field.Transform == schema.ByHour:
			fields = slices.Concat([]schema.PartitionField{option.field}, a.fields[1:])
		case option.field.Transform == schema.ByBucket:
			fields[len(a.fields)].Buckets = min(mostBuckets, 1<<(bits.Len64(uint64(parts))-1))
		}
		sizes, err := a.estimate(ctx, fields)
		if err != nil {
			return err
		}
		if sizes.MedianBytes >= layout.GoodFileBytes {
			a.fields, a.Expected, columns = fields, sizes, columns+1
			a.because("%s: %s, and files stay at about %s", cmp.Or(option.field.Column, string(option.field.Transform)), option.why, size(sizes.MedianBytes))
		}
	}
	switch {
	case a.table.Def.Roles.Time == "":
		a.because("the table has no time, and is %s", size(whole.MeanBytes))
	case columns == 0:
		a.because("day alone: a day has about %s, and no useful finer partition would leave files of %s", size(whole.MeanBytes), size(layout.GoodFileBytes))
	default:
		a.because("a day has about %s, which is enough to divide", size(whole.MeanBytes))
	}
	return nil
}

type option struct {
	field schema.PartitionField
	why   string
}

// options are the fields that the log asks for. Without any, they are those that people tend to filter on: the app,
// and the text columns with the fewest values.
func (a *adviser) options() (options []option) {
	lists := func(verdicts []Verdict, column string) bool {
		return slices.ContainsFunc(verdicts, func(v Verdict) bool { return v.Column == column })
	}
	for _, w := range a.demand.wanted {
		field := schema.PartitionField{Transform: schema.ByValue, Column: w.column}
		switch {
		case w.column == a.table.Def.Roles.Time:
			field = schema.PartitionField{Transform: schema.ByHour}
		case w.equal && lists(a.BucketCandidates, w.column):
			field.Transform = schema.ByBucket
		case !lists(a.PartitionCandidates, w.column):
			continue
		}
		options = append(options, option{field, a.evidence(w)})
	}
	if len(a.demand.wanted) > 0 {
		return options
	}
	rank := func(c Column) int64 {
		if c.Name == a.table.Def.Roles.App {
			return 0
		}
		return c.Distinct
	}
	for _, c := range slices.SortedStableFunc(slices.Values(a.profile.Columns), func(x, y Column) int { return cmp.Compare(rank(x), rank(y)) }) {
		if a.typeOf(c) == schema.Text && lists(a.PartitionCandidates, c.Name) {
			options = append(options, option{schema.PartitionField{Transform: schema.ByValue, Column: c.Name}, fmt.Sprintf("it has %d steady values", c.Distinct)})
		}
	}
	return options
}

func (a *adviser) evidence(w want) string {
	what := "filter on it"
	if w.column == a.table.Def.Roles.Time {
		what = "ask for less than a day"
	}
	return fmt.Sprintf("%s of %s logged queries %s", humanize.Comma(w.runs), humanize.Comma(a.demand.runs), what)
}

// chooseSort puts first what the partitions leave to filter on. The roles follow, as audiences filter on those.
func (a *adviser) chooseSort() {
	def, combinations := a.table.Def, int64(1)
	a.Sort = []string{}
	add := func(column string) bool {
		c, _ := a.profile.Column(column)
		if combinations > sortedValues || slices.Contains(a.Sort, column) || slices.Contains(a.Sort, def.Roles.Time) ||
			slices.Contains(a.fields, schema.PartitionField{Transform: schema.ByValue, Column: column}) {
			return false
		}
		a.Sort, combinations = append(a.Sort, column), combinations*max(c.Distinct, 1)
		return true
	}
	for _, w := range a.demand.wanted {
		if w.column != schema.ExtraColumn && add(w.column) {
			a.because("sort by %s: %s, and can skip the row groups that lack their values", w.column, a.evidence(w))
		}
	}
	if len(a.Sort) == 0 {
		a.Sort = append(a.Sort, def.Sort...)
		a.because("the order stays: the query log (%s runs) shows no better one", humanize.Comma(a.demand.runs))
		return
	}
	for _, column := range def.Roles.Order() {
		if column == def.Roles.Time {
			combinations = 1
		}
		add(column)
	}
}
