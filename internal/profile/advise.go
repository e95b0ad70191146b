package profile

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/layout"
	"tarn/internal/querylog"
	"tarn/internal/schema"
)

// Advice is a layout for a table, and why.
type Advice struct {
	Table     string   `json:"table"`
	Partition []string `json:"partition"`
	Sort      []string `json:"sort"`
	// Current says that the table has this layout already.
	Current bool     `json:"current"`
	Reasons []string `json:"reasons"`
	// Expected are the files at DailyRows, once they are compacted.
	Expected  layout.FileSizes `json:"expected"`
	DailyRows int64            `json:"daily_rows"`
	// PartitionCandidates would each fill their files now, and those AtHigherVolume would not yet.
	PartitionCandidates []Verdict `json:"partition_candidates"`
	AtHigherVolume      []Verdict `json:"at_higher_volume"`
	BucketCandidates    []Verdict `json:"bucket_candidates"`
	Avoid               []Verdict `json:"avoid"`
	// Definition is the table's whole entry for `tarn apply`, with this layout.
	Definition string `json:"definition,omitempty"`
}

// Verdict is a column, and why it is in its list.
type Verdict struct {
	Column string `json:"column"`
	Reason string `json:"reason"`
}

type adviser struct {
	Advice
	engine  *engine.Engine
	table   *lake.Table
	profile *Profile
	demand  demand
	// scale is the volume to plan for, over the table's own.
	scale  float64
	fields []schema.PartitionField
}

// Advise chooses a layout for so many rows a day, or with 0 for the table's own volume. The table has rows, and
// the caller holds a lease.
func Advise(ctx context.Context, l *lake.Lake, eng *engine.Engine, t *lake.Table, dailyRows int64) (*Advice, error) {
	p, err := Of(ctx, l, t)
	if err != nil {
		return nil, err
	}
	shapes, err := querylog.Read(ctx, l.DB(), t.Name)
	if err != nil {
		return nil, err
	}
	return advise(ctx, eng, t, p, shapes, dailyRows)
}

func advise(ctx context.Context, eng *engine.Engine, t *lake.Table, p *Profile, shapes []querylog.Shape, dailyRows int64) (_ *Advice, err error) {
	a := &adviser{engine: eng, table: t, profile: p, demand: weigh(shapes, p, t.Def.Roles.Time), scale: 1}
	a.Advice = Advice{Table: t.Name, PartitionCandidates: []Verdict{}, AtHigherVolume: []Verdict{}, BucketCandidates: []Verdict{}, Avoid: []Verdict{}}
	if t.Def.Roles.Time != "" {
		a.fields = []schema.PartitionField{{Transform: schema.ByDay}}
	}
	if a.Expected, err = a.estimate(ctx, a.fields); err != nil {
		return nil, err
	}
	if a.DailyRows = max(1, p.Rows/max(1, a.Expected.Spans)); dailyRows > 0 {
		a.scale, a.DailyRows = float64(dailyRows)/float64(a.DailyRows), dailyRows
		a.Expected = a.scaled(a.Expected)
	}
	if err := a.judgeColumns(ctx); err != nil {
		return nil, err
	}
	if err := a.choosePartition(ctx); err != nil {
		return nil, err
	}
	a.chooseSort()
	a.Partition = schema.FieldNames(a.fields)
	a.Current = slices.Equal(a.fields, t.Def.PartitionFields()) && slices.Equal(a.Sort, t.Def.Sort)
	declared := t.Def.Declared
	declared.Partition, declared.Sort = append([]schema.PartitionField{}, a.fields...), a.Sort
	a.Definition, err = declared.YAML(t.Name)
	return &a.Advice, err
}

func (a *adviser) because(format string, args ...any) {
	a.Reasons = append(a.Reasons, fmt.Sprintf(format, args...))
}

func (a *adviser) estimate(ctx context.Context, fields []schema.PartitionField) (layout.FileSizes, error) {
	sizes, err := layout.Estimate(ctx, a.engine, a.table, fields)
	return a.scaled(sizes), err
}

func (a *adviser) scaled(s layout.FileSizes) layout.FileSizes {
	s.MeanBytes, s.MedianBytes = int64(float64(s.MeanBytes)*a.scale), int64(float64(s.MedianBytes)*a.scale)
	return s
}

func size(bytes int64) string { return humanize.Bytes(uint64(bytes)) }

// judgeColumns puts each column that could divide files in one of the lists.
func (a *adviser) judgeColumns(ctx context.Context) error {
	columns := slices.Clone(a.profile.Columns)
	slices.SortStableFunc(columns, func(x, y Column) int { return cmp.Compare(a.saving(y.Name), a.saving(x.Name)) })
	for _, c := range columns {
		if c.Name == a.table.Def.Roles.Time || c.Name == schema.ExtraColumn || c.Distinct < 2 {
			continue
		}
		objections, err := a.objections(ctx, c)
		if err != nil {
			return err
		}
		_, share := c.Heaviest(a.profile.Rows)
		switch t := a.typeOf(c); {
		case objections != "":
			a.Avoid = append(a.Avoid, Verdict{c.Name, objections})
		case t.Partitionable(schema.ByBucket) && (c.Distinct > fewValues || c.identifies(a.profile.Rows) && c.Skew < 2 && share <= evenShare):
			a.BucketCandidates = append(a.BucketCandidates, Verdict{c.Name, fmt.Sprintf(
				"it has %s values, and the most frequent has %s of the rows, so buckets come out even", humanize.Comma(c.Distinct), Percent(max(share, c.TopShare)))})
		case t.Partitionable(schema.ByValue) && c.Distinct <= fewValues:
			if err := a.judgeVolume(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *adviser) saving(column string) float64 {
	w, _ := a.demand.of(column)
	return w.saving
}

func (a *adviser) judgeVolume(ctx context.Context, c Column) error {
	sizes := layout.FileSizes{MedianBytes: a.Expected.MeanBytes / c.Distinct}
	if sizes.MedianBytes >= layout.GoodFileBytes { // else no count could help
		var err error
		if sizes, err = a.estimate(ctx, append(slices.Clip(a.fields), schema.PartitionField{Transform: schema.ByValue, Column: c.Name})); err != nil {
			return err
		}
	}
	reason := fmt.Sprintf("its %d steady values would make files of about %s", c.Distinct, size(sizes.MedianBytes))
	if sizes.MedianBytes >= layout.GoodFileBytes {
		a.PartitionCandidates = append(a.PartitionCandidates, Verdict{c.Name, reason})
		return nil
	}
	needed := float64(a.DailyRows) * layout.GoodFileBytes / float64(max(sizes.MedianBytes, 1))
	a.AtHigherVolume = append(a.AtHigherVolume, Verdict{c.Name, fmt.Sprintf("%s; it takes at least %s rows a day to fill them", reason, humanize.SIWithDigits(needed, 1, ""))})
	return nil
}
