package rollup

import (
	"context"
	"database/sql"
	"fmt"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/memo"
	"tarn/internal/schema"
)

// era is a span in which a zone's clock may be so far ahead of UTC. Eras overlap where that is not known exactly.
type era struct {
	derive.Span
	offset int64
}

type zoneMonth struct {
	zone  string
	month int32
}

var knownEras = memo.New[zoneMonth](1 << 20)

// longestSpan is how many months a zone is looked up for at once. Only a table without partitions has more than one.
const longestSpan = 240

// erasOf asks DuckDB, since its rules for zones need not be those of Go, and it is DuckDB that applies them.
func erasOf(ctx context.Context, s *engine.Session, zone string, span derive.Span) (all []era, err error) {
	if zone == "" || zone == "UTC" {
		return []era{{Span: span}}, nil
	}
	first, last := schema.Monthly.Of(span.Start), schema.Monthly.Of(span.End-1)
	if last-first > longestSpan {
		return []era{{span, 1}}, nil // an offset that no buckets fit
	}
	for month := first; month <= last; month++ {
		eras, _, err := memo.Get(ctx, knownEras, zoneMonth{zone, month}, func() ([]era, int, error) {
			eras, err := askEras(ctx, s, zone, spanOf(schema.Monthly, month))
			return eras, 200, err
		})
		if err != nil {
			return nil, err
		}
		all = append(all, eras...)
	}
	return all, nil
}

// askEras looks at both ends of each quarter of an hour.
func askEras(ctx context.Context, s *engine.Session, zone string, span derive.Span) (eras []era, err error) {
	query := fmt.Sprintf(`SELECT min(slot), max(slot) + %[1]d, epoch_us(timezone(%[2]s, make_timestamptz(instant))) - instant
		FROM (SELECT range AS slot, unnest([range, range + %[1]d - 1]) AS instant FROM range(%[3]d, %[4]d, %[1]d)) GROUP BY ALL`,
		QuarterHour.width(), engine.Literal(zone), span.Start, span.End)
	err = s.Query(ctx, query, func(rows *sql.Rows) error {
		for rows.Next() {
			var e era
			if err := rows.Scan(&e.Start, &e.End, &e.offset); err != nil {
				return err
			}
			eras = append(eras, e)
		}
		return nil
	})
	return eras, err
}

// split lists the buckets within which the uses may tell rows apart, among those of rows within a span.
func (u timeUses) split(b buckets, rows derive.Span, eras func(zone string, span derive.Span) []era) (gaps []derive.Span) {
	if rows.Start >= rows.End {
		return nil
	}
	rows.Start = b.around(rows.Start).Start // which is the time that the first bucket's rows show
	for _, c := range u.cuts {
		first := c.instant
		if c.after {
			first++
		}
		if rows.Start < first && first < rows.End && b.around(first).Start != first {
			gaps = append(gaps, b.around(first))
		}
	}
	for _, c := range u.calendars {
		gaps = append(gaps, c.split(b, rows, eras(c.zone, rows))...)
	}
	return gaps
}

func (c calendar) split(b buckets, rows derive.Span, eras []era) (gaps []derive.Span) {
	for _, e := range eras {
		start, end := max(e.Start, rows.Start), min(e.End, rows.End)
		if start >= end {
			continue
		}
		first := b.around(start)
		if !b.fit(c.unit, e.offset) {
			gaps = append(gaps, derive.Span{Start: first.Start, End: b.around(end - 1).End})
			continue
		}
		for _, other := range eras {
			if other.offset == e.offset {
				continue
			}
			if from, to := max(start, other.Start), min(end, other.End); from < to {
				gaps = append(gaps, derive.Span{Start: b.around(from).Start, End: b.around(to - 1).End})
			}
			// Where the clock changes within a bucket, only the date may stay the same.
			sameDate := schema.Daily.Of(first.Start+e.offset) == schema.Daily.Of(first.Start+other.offset)
			if other.Start < first.End && first.Start < other.End && (c.unit.width() < Day.width() || !sameDate) {
				gaps = append(gaps, first)
			}
		}
	}
	return gaps
}
