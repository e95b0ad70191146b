package explore

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// Outline is what there is to explore in a table, as far as one key sees it.
type Outline struct {
	Table string        `json:"table"`
	Def   *schema.Table `json:"-"`
	Extent
	Likely
	// Rollups are those that are built.
	Rollups []rollup.Definition `json:"-"`
}

// Extent is when a table has rows.
type Extent struct {
	// First and Last are the times of the oldest and the newest row, and zero without any. Neither lies in the future.
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
	Rows  int64     `json:"rows"`
}

// Likely has the dimensions and measures that people may want, the likeliest first.
type Likely struct {
	Dimensions []Dimension `json:"dimensions"`
	Measures   []Measure   `json:"measures"`
}

// Dimension is a column with few enough values to list.
type Dimension struct {
	Name string `json:"name"`
	// Values estimates those among the newest rows.
	Values int `json:"values"`
}

// Explorable says why a table cannot be explored, if so.
func Explorable(t *lake.Table) error {
	if i := t.Def.Index(t.Def.Roles.Time); i < 0 || t.Def.Columns[i].Type != schema.Timestamp {
		return fmt.Errorf("the table %s has no time column, so it has no series: query it with SQL", t.Name)
	}
	return nil
}

func (o *Outline) timeColumn() string { return engine.Ident(o.Def.Roles.Time) }

// ExtentOf reads a whole table's extent from its metadata.
func ExtentOf(t *lake.Table, now time.Time) Extent {
	e, id := Extent{Rows: t.Rows()}, t.Def.Columns[t.Def.Index(t.Def.Roles.Time)].ID
	// Files are in the order of their partitions, so only those at the two ends matter.
	visit := func(files iter.Seq2[int, *lake.File]) {
		var found *lake.File
		for _, f := range files {
			if found != nil && f.Partition != found.Partition {
				return
			}
			if first, last, ok := f.Times(id); ok && first <= now.UnixMicro() {
				found = f
				e.include(time.UnixMicro(first).UTC(), time.UnixMicro(last).UTC(), now)
			}
		}
	}
	visit(slices.All(t.Files))
	visit(slices.Backward(t.Files))
	return e
}

func (e *Extent) include(first, last, now time.Time) {
	if last.After(now) {
		last = now
	}
	if e.First.IsZero() || first.Before(e.First) {
		e.First = first
	}
	if last.After(e.Last) {
		e.Last = last
	}
}

// AskExtent is ExtentOf for a key that sees only some of the rows.
func (o *Outline) AskExtent(ctx context.Context, run Runner, now time.Time) (e Extent, err error) {
	sql := fmt.Sprintf("SELECT min(%[1]s), max(%[1]s), count(*) FROM %[2]s WHERE %[1]s < %[3]s", o.timeColumn(), engine.Ident(o.Table), instant(addDays(now.UTC(), 1)))
	rows, err := run(ctx, Query{SQL: sql})
	if err != nil {
		return e, err
	}
	if first := TimeOf(rows[0][0]); !first.IsZero() && !first.After(now) {
		e.include(first, TimeOf(rows[0][1]), now)
	}
	e.Rows = int64(NumberOf(rows[0][2]))
	return e, nil
}

// rowsIn estimates the rows of a stretch of time.
func (e Extent) rowsIn(length time.Duration) float64 {
	return float64(e.Rows) * min(1, length.Seconds()/max(1, e.Last.Sub(e.First).Seconds()))
}

const (
	usualLists = 6
	// quickRows is how many rows a view can scan and still answer a click at once.
	quickRows = 5_000_000
	week      = 7 * 24 * time.Hour
)

// Usual is the view to start from. The more rows a table has a week, the less it asks for.
func (o *Outline) Usual() View {
	weekly := o.rowsIn(week)
	v := View{Table: o.Table, Measures: []Measure{Count}, Range: "7d", Compare: 2*weekly <= quickRows}
	if weekly > quickRows {
		v.Range = "24h"
	}
	if o.Def.Roles.User != "" && weekly <= slowRows {
		v.Measures = append(v.Measures, Users)
	}
	if i := slices.IndexFunc(o.Measures, func(m Measure) bool { return m.of.function == "sum" }); i >= 0 {
		v.Measures = append(v.Measures, o.Measures[i])
	}
	for _, d := range o.Dimensions[:min(len(o.Dimensions), usualLists)] {
		v.Dimensions = append(v.Dimensions, d.Name)
	}
	return v
}
