package explore

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/engine"
)

// Series has each measure by bucket, up to the newest row.
type Series struct {
	Times []time.Time `json:"times"`
	// Filling is how many of the last buckets are incomplete.
	Filling int    `json:"filling"`
	Lines   []Line `json:"lines"`
	// Empty says that no row of the range meets the filters.
	Empty bool `json:"empty"`
}

// Line is one measure's values.
type Line struct {
	Measure Measure  `json:"measure"`
	Total   Number   `json:"total"`
	Values  []Number `json:"values"`
	// TotalBefore and Before are those of the period before, if the view compares.
	TotalBefore *Number  `json:"total_before,omitempty"`
	Before      []Number `json:"before,omitempty"`
}

// Series gets the view's time series and totals.
func (p *Plan) Series(ctx context.Context, run Runner) (*Series, error) {
	// Rollups seldom serve distinct counts, so those must not share a query with the rest.
	kinds := map[bool][]Measure{}
	for _, m := range p.Measures {
		kinds[m.distinct()] = append(kinds[m.distinct()], m)
	}
	cells := make([]map[place]engine.Cell, len(p.Measures))
	queries, ctx := errgroup.WithContext(ctx)
	for _, measures := range kinds {
		queries.Go(func() error {
			rows, err := p.Ask(ctx, run, p.seriesSQL(measures))
			for i, m := range measures {
				own := map[place]engine.Cell{}
				for _, row := range rows {
					own[place{row[0].Text == "true", TimeOf(row[1]).Unix()}] = row[2+i]
				}
				cells[slices.Index(p.Measures, m)] = own
			}
			return err
		})
	}
	if err := queries.Wait(); err != nil {
		return nil, err
	}
	s := p.reached(cells[0])
	for i, m := range p.Measures {
		s.Lines = append(s.Lines, p.line(m, s.Times, cells[i]))
	}
	return s, nil
}

// place is a bucket's start, or for the total the zero time.
type place struct {
	before bool
	start  int64
}

func (p *Plan) seriesSQL(measures []Measure) string {
	period := func(before bool, bucket string, s Span) string {
		return fmt.Sprintf("SELECT %t, %s, %s FROM %s WHERE %s GROUP BY ROLLUP (%[2]s)", before, bucket, joinAll(measures, Measure.SQL), p.Source(), p.Where(s))
	}
	sql := period(false, p.Bucket(), p.Span)
	if !p.Compare {
		return sql
	}
	bucket := p.bucket(p.Before().From)
	if p.movesBefore() {
		bucket = fmt.Sprintf("date_trunc('%s', date_trunc('day', %s) + INTERVAL '%d days')", p.Grain, p.Outline.timeColumn(), p.Days())
	}
	return sql + " UNION ALL " + period(true, bucket, p.Before())
}

// movesBefore reports whether the days before are moved onto this period's, so that like buckets have as many of them.
func (p *Plan) movesBefore() bool { return p.Grain == Week || p.Grain == Month }

// reached is a series without lines. Rows from a clock that is ahead count in the totals, so they get their buckets too.
func (p *Plan) reached(cells map[place]engine.Cell) *Series {
	s := &Series{Times: []time.Time{}, Empty: true}
	for i, start := range p.Buckets {
		if _, ok := cells[place{start: start.Unix()}]; ok || start.Before(p.Until) {
			s.Times, s.Empty = p.Buckets[:i+1], s.Empty && !ok
		}
	}
	for _, start := range s.Times {
		if p.Grain.Next(start).After(p.Until) {
			s.Filling++
		}
	}
	return s
}

func (p *Plan) line(m Measure, times []time.Time, cells map[place]engine.Cell) Line {
	at := func(before bool, t time.Time) Number { return m.read(cells[place{before, t.Unix()}]) }
	line := Line{Measure: m, Total: at(false, time.Time{}), Values: make([]Number, len(times))}
	for i, t := range times {
		line.Values[i] = at(false, t)
	}
	if !p.Compare {
		return line
	}
	line.TotalBefore = new(at(true, time.Time{}))
	for _, t := range times {
		if !p.movesBefore() {
			t = p.earlier(t)
		}
		line.Before = append(line.Before, at(true, t))
	}
	return line
}
