package lake

import (
	"math"
	"slices"
	"strings"

	"tarn/internal/schema"
)

// Filter is a condition on rows, with SQL's meaning, that manifests can rule files out by.
type Filter interface {
	// String is the condition as people write it.
	String() string
	// mayMatch is false only if no row of the file meets the condition.
	mayMatch(f *File) bool
	// partitions is a range that holds every row that meets the condition.
	partitions(def *schema.Table) (first, last int32)
}

// Prune lists, in order, the files that may hold rows that meet the filter. A nil filter keeps all.
// It visits only the partitions that the filter's time range touches.
func (t *Table) Prune(filter Filter) []*File {
	if filter == nil {
		return slices.Clip(t.Files)
	}
	var kept []*File
	for _, f := range t.Partitions(filter.partitions(t.Def)) {
		if filter.mayMatch(f) {
			kept = append(kept, f)
		}
	}
	return kept
}

// And holds where all its parts do, so an empty one holds everywhere.
type And []Filter

func (a And) String() string { return join(a, " AND ", "true") }

func (a And) mayMatch(f *File) bool {
	return !slices.ContainsFunc(a, func(part Filter) bool { return !part.mayMatch(f) })
}

func (a And) partitions(def *schema.Table) (first, last int32) {
	first, last = math.MinInt32, math.MaxInt32
	for _, part := range a {
		from, to := part.partitions(def)
		first, last = max(first, from), min(last, to)
	}
	return first, last
}

// Or holds where any of its parts does, so an empty one holds nowhere.
type Or []Filter

func (o Or) String() string { return join(o, " OR ", "false") }

func (o Or) mayMatch(f *File) bool {
	return slices.ContainsFunc(o, func(part Filter) bool { return part.mayMatch(f) })
}

func (o Or) partitions(def *schema.Table) (first, last int32) {
	first, last = math.MaxInt32, math.MinInt32
	for _, part := range o {
		from, to := part.partitions(def)
		first, last = min(first, from), max(last, to)
	}
	return first, last
}

func join(parts []Filter, operator, empty string) string {
	if len(parts) == 0 {
		return empty
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.String()
		switch part.(type) {
		case And, Or:
			if len(parts) > 1 {
				texts[i] = "(" + texts[i] + ")"
			}
		}
	}
	return strings.Join(texts, operator)
}

// In holds where the column has one of the values.
func In(column schema.Column, values ...Value) Filter {
	either := make(Or, len(values))
	for i, value := range values {
		either[i] = Compare{Column: column, Op: Equal, Value: value}
	}
	return either
}

// IsNull holds where the column is null, or with Not, where it has a value.
type IsNull struct {
	Column schema.Column
	Not    bool
}

func (n IsNull) String() string {
	if n.Not {
		return n.Column.Name + " IS NOT NULL"
	}
	return n.Column.Name + " IS NULL"
}

func (n IsNull) mayMatch(f *File) bool {
	nulls := f.Stats(n.Column.ID).Nulls
	if n.Not {
		return nulls < f.Rows
	}
	return nulls > 0
}

func (IsNull) partitions(*schema.Table) (first, last int32) { return math.MinInt32, math.MaxInt32 }
