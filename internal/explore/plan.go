package explore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

const defaultTop = 7

// Plan is a view that fits its table, with its defaults filled in and its range fixed.
type Plan struct {
	View
	Span
	Outline *Outline
	Zone    *time.Location
	// Until is where the span's rows end so far.
	Until time.Time
	// Past says that a relative range would have had no rows, and so ends with the table's newest.
	Past bool
	// Buckets are the starts of all those of the span.
	Buckets []time.Time
}

// Plan checks a view of the outline's table. Its errors are the view's fault.
func (o *Outline) Plan(v View, now time.Time) (*Plan, error) {
	p := &Plan{View: v, Outline: o}
	p.Table = o.Table
	if err := p.resolveColumns(); err != nil {
		return nil, err
	}
	if err := p.resolveTimes(now); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *Plan) resolveColumns() (err error) {
	def, usual := p.Outline.Def, p.Outline.Usual()
	if len(p.Measures) == 0 {
		p.Measures = usual.Measures
	}
	if len(p.Dimensions) == 0 {
		p.Dimensions = usual.Dimensions
	}
	p.Range, p.Top = cmp.Or(p.Range, usual.Range), cmp.Or(p.Top, defaultTop)
	if err := cmp.Or(
		atMost(len(p.Measures), schema.MaxViewMeasures, "measures"), atMost(len(p.Dimensions), schema.MaxViewLists, "top lists"),
		atMost(len(p.Filters), schema.MaxViewFilters, "filters"), atMost(p.Top, schema.MaxListValues, "values in a list"),
	); err != nil {
		return err
	}
	if p.Measures, err = each(p.Measures, func(m Measure) (Measure, error) { return m.resolve(p.Table, def) }); err != nil {
		return err
	}
	if p.Sort, err = cmp.Or(p.Sort, p.Measures[0]).resolve(p.Table, def); err != nil {
		return err
	}
	if p.Filters, err = each(p.Filters, func(f Filter) (Filter, error) { return f.resolve(def) }); err != nil {
		return err
	}
	p.Dimensions, err = each(p.Dimensions, func(name string) (string, error) {
		c, err := dimensionOf(def, name)
		return c.Name, err
	})
	p.Measures, p.Dimensions = unique(p.Measures), unique(p.Dimensions)
	return err
}

func atMost(n, limit int, what string) error {
	if n < 0 || n > limit {
		return fmt.Errorf("a view may have up to %d %s, and not %d", limit, what, n)
	}
	return nil
}

func unique[T comparable](list []T) (kept []T) {
	for _, item := range list {
		if !slices.Contains(kept, item) {
			kept = append(kept, item)
		}
	}
	return kept
}

func (p *Plan) resolveTimes(now time.Time) (err error) {
	p.Timezone = cmp.Or(p.Timezone, p.Outline.Def.Timezone)
	if p.Zone, err = schema.Zone(p.Timezone); err != nil {
		return err
	}
	first, last := cmp.Or(p.Outline.First, now).In(p.Zone), cmp.Or(p.Outline.Last, now).In(p.Zone)
	if p.Span, err = p.Range.at(first, now.In(p.Zone)); err != nil {
		return err
	}
	if p.Past = p.Range.Relative() && last.Before(p.From); p.Past || p.Range == All {
		if p.Span, err = p.Range.at(first, last); err != nil {
			return err
		}
	}
	p.Until = slices.MinFunc([]time.Time{p.To, last.Truncate(time.Second).Add(time.Second)}, time.Time.Compare)
	if p.Until.Before(p.From) {
		p.Until = p.From
	}
	p.Compare, p.Grain = p.Compare && p.Range != All, cmp.Or(p.Grain, p.fittingGrain())
	switch n := p.Span.Buckets(p.Grain); {
	case p.Grain.Length() == 0:
		return fmt.Errorf("unknown grain %q: use minute, hour, day, week or month", p.Grain)
	case n == 0:
		return fmt.Errorf("the grain %s needs a range of whole days, such as 7d", p.Grain)
	case n > schema.MaxSeriesPoints:
		return fmt.Errorf("the range has %d %ss, and a series may have %d: choose a coarser grain or a shorter range", n, p.Grain, schema.MaxSeriesPoints)
	}
	for t := p.Grain.first(p.From); t.Before(p.To); t = p.Grain.Next(t) {
		p.Buckets = append(p.Buckets, t)
	}
	return nil
}

// Settled is the view that was asked for, with the measures, dimensions and range that the data chose for it. What
// follows from those is left open, as it was.
func (p *Plan) Settled(asked View) View {
	v := p.View
	if v.Grain, v.Timezone, v.Top = asked.Grain, asked.Timezone, asked.Top; v.Sort.Is(v.Measures[0]) {
		v.Sort = Measure{}
	}
	return v
}

// Before is the period before, up to the same point that this one has reached.
func (p *Plan) Before() Span { return Span{p.earlier(p.From), p.earlier(p.Until)} }

// Source is the table's name in SQL.
func (p *Plan) Source() string { return engine.Ident(p.Table) }

// Within is the condition that a row lies in a span.
func (p *Plan) Within(s Span) string {
	return fmt.Sprintf("%[1]s >= %[2]s AND %[1]s < %[3]s", p.Outline.timeColumn(), instant(s.From), instant(s.To))
}

func instant(t time.Time) string { return "TIMESTAMPTZ '" + t.UTC().Format(time.DateTime) + "+00'" }

// Where is the condition that a row lies in a span and meets the filters.
func (p *Plan) Where(s Span) string { return p.where(s, p.Filters) }

func (p *Plan) where(s Span, filters []Filter) string {
	conditions := []string{p.Within(s)}
	for _, f := range filters {
		conditions = append(conditions, f.sql())
	}
	return strings.Join(conditions, " AND ")
}

// Bucket is the expression for the start of a row's bucket. TimeOf reads it.
func (p *Plan) Bucket() string { return p.bucket(p.From) }

// bucket needs no zone for minutes and hours, which is quicker and keeps the two hours of a changing clock apart.
func (p *Plan) bucket(from time.Time) string {
	column := p.Outline.timeColumn()
	if !p.Grain.fixed() {
		return fmt.Sprintf("date_trunc('%s', %s)", p.Grain, column)
	}
	minutes := 1
	for _, whole := range []int{15, 60} {
		if p.Grain == Hour && from.UTC().Minute()%whole == 0 {
			minutes = whole
		}
	}
	start := fmt.Sprintf("time_bucket(INTERVAL '%d minutes', %s)", minutes, column)
	if p.Grain == Hour && minutes < 60 {
		// Only the inner one tells times apart, and that is a form which a rollup serves.
		return fmt.Sprintf("time_bucket(INTERVAL '60 minutes', %s, %s)", start, instant(from))
	}
	return start
}

// Dimension is the expression for a column's values. ValueOf reads it.
func (p *Plan) Dimension(name string) string { return engine.Ident(name) }

// Query is one SELECT.
type Query struct {
	SQL, Timezone string
	// Parts are as in query.Request.
	Parts []rollup.Definition
	// Unlogged is set for what no rollup should be built for.
	Unlogged bool
}

// Runner answers a query. Several may run at once.
type Runner func(context.Context, Query) ([][]engine.Cell, error)

// Ask runs a SELECT in the plan's zone.
func (p *Plan) Ask(ctx context.Context, run Runner, sql string) ([][]engine.Cell, error) {
	return run(ctx, Query{SQL: sql, Timezone: p.Timezone})
}

// TimeOf reads a timestamp. It is zero for null.
func TimeOf(c engine.Cell) time.Time {
	t, _ := time.Parse(time.RFC3339Nano, c.Text)
	return t
}

// ValueOf reads a dimension's value.
func ValueOf(c engine.Cell) Value { return Value{Text: c.Text, Null: c.Kind == engine.Null} }

// NumberOf reads a measure. It is NaN for null, and for an infinity, which no chart can show.
func NumberOf(c engine.Cell) float64 {
	if f, err := strconv.ParseFloat(c.Text, 64); err == nil && !math.IsInf(f, 0) {
		return f
	}
	return math.NaN()
}

// Number is NaN where there is none, which is null in JSON.
type Number float64

// None reports whether there is no number.
func (n Number) None() bool { return math.IsNaN(float64(n)) }

// MarshalJSON gives a number or null.
func (n Number) MarshalJSON() ([]byte, error) {
	if n.None() {
		return []byte("null"), nil
	}
	return engine.CellOf(float64(n)).AppendJSON(nil), nil
}

// read takes an empty cell for the measure of no rows.
func (m Measure) read(c engine.Cell) Number {
	if c.Kind == engine.Null && m.Counts() {
		return 0
	}
	return Number(NumberOf(c))
}

func joinAll[T any](list []T, text func(T) string) string {
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}
