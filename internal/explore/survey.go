package explore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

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
