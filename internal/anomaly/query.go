package anomaly

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/explore"
)

// Report has the hours of a view's range, and the findings that reach into it.
type Report struct {
	Measure  explore.Measure `json:"measure"`
	Findings []Finding       `json:"findings"`
	// Complete is the time up to which the table's rows have arrived.
	Complete time.Time `json:"complete"`
	// Note says why no hour could be judged.
	Note   string  `json:"note,omitempty"`
	Points []Point `json:"points,omitempty"`
}

// Search is the work on a plan's first measure. It goes by the hour, whatever the plan's grain.
type Search struct {
	Plan      *explore.Plan
	Run       explore.Runner
	Now       time.Time
	Complete  time.Time
	MinChange float64
}

// Find reports the dips and spikes of the plan's range.
func (s Search) Find(ctx context.Context) (*Report, error) {
	series, err := s.series(ctx)
	if err != nil {
		return nil, err
	}
	r := &Report{Measure: s.Plan.Measures[0], Complete: s.Complete}
	r.Points, r.Findings = Detect(series, s.Plan.From, s.MinChange)
	r.Points = slices.DeleteFunc(r.Points, func(p Point) bool { return !p.Time.Before(s.Plan.To) })
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool { return !f.From.Before(s.Plan.To) })
	switch {
	case slices.ContainsFunc(r.Points, func(p Point) bool { return p.Judged }):
	case len(r.Points) == 0:
		r.Note = "There are no such rows in this range or the weeks before it."
	case r.Points[0].Time.Add(time.Hour).After(s.Complete):
		r.Note = "No hour of this range is complete yet."
	default:
		r.Note = "It takes two weeks of earlier rows to tell what is usual."
	}
	return r, nil
}

// series reads the range with the weeks before it, and the days on both sides in which a finding may begin or end. It
// starts with the first hour that has rows, since something that did not exist yet was not unusually low.
func (s Search) series(ctx context.Context) (Series, error) {
	measure, zone := s.Plan.Measures[0], s.Plan.Zone
	year, month, date := s.Plan.From.In(zone).Date()
	start := time.Date(year, month, date-(History+Lead)/day-1, 0, 0, 0, 0, zone)
	end := slices.MinFunc([]time.Time{s.Plan.To.Add(Lead * time.Hour), s.Now}, time.Time.Compare)
	series := Series{Start: start, Complete: s.Complete, Additive: measure.Additive()}
	hours := int(math.Ceil(end.Sub(start).Hours()))
	if hours <= 0 {
		return series, nil
	}
	view := s.Plan.View
	view.Range, view.Grain, view.Compare = explore.Between(start, series.time(hours)), explore.Hour, false
	wide, err := s.Plan.Outline.Plan(view, s.Now)
	if err != nil {
		return series, fmt.Errorf("anomalies go by the hour, and %w", err)
	}
	rows, err := wide.Ask(ctx, s.Run, fmt.Sprintf("SELECT %s, %s FROM %s WHERE %s GROUP BY 1 ORDER BY 1", wide.Bucket(), measure.SQL(), wide.Source(), wide.Where(wide.Span)))
	if err != nil || len(rows) == 0 {
		return series, err
	}
	none := math.NaN()
	if measure.Counts() {
		none = 0
	}
	series.Start = explore.TimeOf(rows[0][0]).In(zone)
	series.Values = slices.Repeat([]float64{none}, int(wide.To.Sub(series.Start)/time.Hour))
	for _, row := range rows {
		if value := explore.NumberOf(row[1]); !math.IsNaN(value) {
			series.Values[explore.TimeOf(row[0]).Sub(series.Start)/time.Hour] = value
		}
	}
	return series, nil
}

// Whole takes a report's judged hours as one finding, whether or not they are unusual.
func (r *Report) Whole() (Finding, bool) {
	first, last := slices.IndexFunc(r.Points, func(p Point) bool { return p.Judged }), len(r.Points)-1
	if first < 0 {
		return Finding{}, false
	}
	for !r.Points[last].Judged {
		last--
	}
	return findingOf(r.Points[first:last+1], r.Measure.Additive(), r.Complete), true
}

// HasShares reports whether a measure is made of its rows' parts, which a lowest or highest value is not.
func HasShares(m explore.Measure) bool {
	_, denominator := m.Parts()
	return denominator != "" || m.Counts()
}

// Explain ranks the values of the plan's dimensions that explain a finding. None means that all rows changed alike,
// or that the measure has no shares.
func (s Search) Explain(ctx context.Context, f Finding) ([]Cause, error) {
	measure := s.Plan.Measures[0]
	if !HasShares(measure) {
		return nil, nil
	}
	_, denominator := measure.Parts()
	// The usual mix is the median of three. The hours just before miss only the time of day, the day before only the
	// weekday, and the week before only what has started since.
	from, length := f.From.In(s.Plan.Zone), f.To.Sub(f.From)
	earlier := func(days int) time.Time {
		return from.AddDate(0, 0, -days*int(math.Ceil(length.Hours()/float64(days*day))))
	}
	starts := []time.Time{from, from.Add(-length), earlier(1), earlier(7)}
	return rank(f, denominator != "", func(within []explore.Filter) ([]mix, error) {
		narrow, err := s.Plan.Outline.Plan(s.Plan.Narrowed(within...), s.Now)
		if err != nil {
			return nil, err
		}
		mixes := make([]mix, len(starts))
		queries, ctx := errgroup.WithContext(ctx)
		queries.SetLimit(2)
		for i, start := range starts {
			queries.Go(func() (err error) {
				mixes[i], err = s.mix(ctx, narrow, explore.Span{From: start, To: start.Add(length)})
				return err
			})
		}
		return mixes, queries.Wait()
	})
}

// mix reads each dimension's largest values. One beyond those has too few rows to explain anything.
func (s Search) mix(ctx context.Context, p *explore.Plan, span explore.Span) (mix, error) {
	const largest = 100
	sum, weight := p.Measures[0].Parts()
	if weight == "" {
		weight = sum
	}
	index, value, sets := "CASE WHEN false THEN 0", "NULL", []string{"()"}
	for i, name := range p.Dimensions {
		column := p.Dimension(name)
		index += fmt.Sprintf(" WHEN grouping(%s) = 0 THEN %d", column, i)
		value += ", " + column + "::VARCHAR"
		sets = append(sets, column)
	}
	rows, err := s.Run(ctx, explore.Query{Timezone: p.Timezone, Unlogged: true, SQL: fmt.Sprintf(
		"SELECT * FROM (SELECT %s ELSE -1 END, coalesce(%s), coalesce(%s, 0), coalesce(%s, 0) FROM %s WHERE %s GROUP BY GROUPING SETS (%s)) AS parts(list, value, sum, weight) "+
			"QUALIFY row_number() OVER (PARTITION BY list ORDER BY abs(weight) DESC, value) <= %[8]d OR row_number() OVER (PARTITION BY list ORDER BY abs(sum) DESC, value) <= %[8]d",
		index, value, sum, weight, p.Source(), p.Where(span), strings.Join(sets, ", "), largest)})
	m := mix{members: map[member]amount{}}
	for _, row := range rows {
		a := amount{explore.NumberOf(row[2]), explore.NumberOf(row[3])}
		if i := int(explore.NumberOf(row[0])); i < 0 {
			m.total = a
		} else {
			m.members[member{p.Dimensions[i], explore.ValueOf(row[1])}] = a
		}
	}
	return m, err
}
