package explore

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"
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
	read := func(bound []byte) time.Time { return time.UnixMicro(int64(binary.LittleEndian.Uint64(bound))).UTC() }
	// Files are in the order of their partitions, so only those at the two ends matter.
	visit := func(files iter.Seq2[int, *lake.File]) {
		var found *lake.File
		for _, f := range files {
			if found != nil && f.Partition != found.Partition {
				return
			}
			if stats := f.Stats(id); len(stats.Low) == 8 && len(stats.High) == 8 && !read(stats.Low).After(now) {
				found = f
				e.include(read(stats.Low), read(stats.High), now)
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

const (
	surveyedRows = 100_000
	// maxListedValues is where a column turns from a dimension into an identifier.
	maxListedValues = 5000
)

// The last words of names that tell what a column is for, the likeliest first.
var (
	dimensionWords = strings.Fields("advertiser country campaign channel source placement exchange platform os category plan status publisher device page browser")
	amountWords    = strings.Fields("revenue spend cost amount total sales value price bid quantity impressions clicks count bytes")
	codeWords      = strings.Fields("id code status version type")
)

// Survey looks at the newest rows for the likely dimensions and measures.
func (o *Outline) Survey(ctx context.Context, run Runner) (Likely, error) {
	roles := o.Def.Roles
	columns := slices.DeleteFunc(slices.Clone(o.Def.Columns), func(c schema.Column) bool {
		return !Groupable(c) || c.Name == roles.User || slices.Contains(roles.IDs(), c.Name)
	})
	likely := Likely{Dimensions: []Dimension{}, Measures: []Measure{Count}}
	if roles.User != "" {
		likely.Measures = append(likely.Measures, Users)
	}
	if len(columns) == 0 || o.Last.IsZero() {
		return likely, nil
	}
	window := time.Duration(float64(o.Last.Sub(o.First)) * min(1, surveyedRows/float64(max(1, o.Rows))))
	rows, err := run(ctx, Query{Unlogged: true, SQL: fmt.Sprintf("SELECT count(*), %s FROM (SELECT %s FROM %s WHERE %s >= %s LIMIT %d)",
		joinAll(columns, func(c schema.Column) string {
			return fmt.Sprintf("count(%[1]s), approx_count_distinct(%[1]s)", engine.Ident(c.Name))
		}),
		joinAll(columns, func(c schema.Column) string { return engine.Ident(c.Name) }),
		engine.Ident(o.Table), o.timeColumn(), instant(o.Last.Add(-window)), 10*surveyedRows)})
	if err != nil {
		return likely, err
	}
	seen := make([]sighting, len(columns))
	for i, c := range columns {
		seen[i] = sighting{Column: c, rows: NumberOf(rows[0][0]), filled: NumberOf(rows[0][1+2*i]), values: NumberOf(rows[0][2+2*i])}
	}
	likely.Dimensions, likely.Measures = likelyDimensions(seen, roles), append(likely.Measures, likelyMeasures(seen)...)
	likely.Measures, err = each(likely.Measures, func(m Measure) (Measure, error) { return m.resolve(o.Table, o.Def) })
	return likely, err
}

// sighting is a column as the survey saw it.
type sighting struct {
	schema.Column
	rows, filled, values float64
}

// rank is the place of the name's last word among some words, or their number.
func rank(name string, among []string) int {
	if i := slices.Index(among, name[strings.LastIndexByte(name, '_')+1:]); i >= 0 {
		return i
	}
	return len(among)
}

// quantity reports whether a column's numbers are amounts, and not the names of things.
func (s sighting) quantity() bool {
	return numeric(s.Column) && rank(s.Name, codeWords) == len(codeWords)
}

func likelyDimensions(seen []sighting, roles schema.Roles) []Dimension {
	const tiny = 20 // rows, which cannot show whether values repeat
	seen = slices.DeleteFunc(slices.Clone(seen), func(s sighting) bool {
		if s.Name == roles.Event || s.Name == roles.App {
			return s.values == 0 || s.values == 1 && s.rows > tiny
		}
		person := slices.Contains([]string{schema.UserIDColumn, schema.AnonymousIDColumn, schema.PreviousIDColumn}, s.Name)
		return s.quantity() || person || s.values < 2 || s.values > maxListedValues || s.values > max(tiny, s.filled/2)
	})
	order := func(s sighting) (place int) {
		switch s.Name {
		case roles.Event:
			return -2
		case roles.App:
			return -1
		}
		place = rank(strings.TrimSuffix(strings.TrimSuffix(s.Name, "_id"), "_name"), dimensionWords)
		for _, drawback := range []bool{s.filled < s.rows/20, s.values > 500, s.Type != schema.Text && place == len(dimensionWords)} {
			if drawback {
				place += len(dimensionWords) + 1
			}
		}
		return place
	}
	slices.SortStableFunc(seen, func(a, b sighting) int { return cmp.Compare(order(a), order(b)) })
	dimensions := make([]Dimension, len(seen))
	for i, s := range seen {
		dimensions[i] = Dimension{s.Name, int(s.values)}
	}
	return dimensions
}

func likelyMeasures(seen []sighting) (measures []Measure) {
	seen = slices.Clone(seen)
	slices.SortStableFunc(seen, func(a, b sighting) int { return cmp.Compare(rank(a.Name, amountWords), rank(b.Name, amountWords)) })
	for _, s := range seen {
		switch {
		case s.filled == 0:
		case s.quantity() && rank(s.Name, amountWords) < len(amountWords):
			measures = append(measures, Measure{of: aggregate{function: "sum", column: s.Name}})
		case s.quantity() || s.Type == schema.Bool:
			measures = append(measures, Measure{of: aggregate{function: "avg", column: s.Name}})
		}
	}
	return measures
}
