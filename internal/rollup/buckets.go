package rollup

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/derive"
	"tarn/internal/schema"
)

// Grain is the span of time that a rollup's row stands for at most.
type Grain string

// The grains. A query that does not look at the time needs Month.
const (
	Month       Grain = "month"
	Day         Grain = "day"
	Hour        Grain = "hour"
	QuarterHour Grain = "quarter-hour"
	Minute      Grain = "minute"
)

var grains = []Grain{Month, Day, Hour, QuarterHour, Minute}

const (
	microsPerSecond = int64(time.Second / time.Microsecond)
	microsPerMinute = 60 * microsPerSecond
)

// width is in microseconds. That of a month only orders it.
func (g Grain) width() int64 {
	switch g {
	case Minute:
		return microsPerMinute
	case QuarterHour:
		return 15 * microsPerMinute
	case Hour:
		return 60 * microsPerMinute
	case Day:
		return schema.MicrosPerDay
	}
	return 31 * schema.MicrosPerDay
}

func finest(a, b Grain) Grain {
	if b.width() < a.width() {
		return b
	}
	return a
}

// suits reports whether the grain's buckets in UTC are whole in a zone too, as its clocks go this year.
func (g Grain) suits(zone string) bool {
	now := time.Now()
	return zone == "" || zone == "UTC" || len(g.shifts([]string{zone}, now.AddDate(-1, 0, 0), now)) == 0
}

// shifts are how far the zones' buckets start after those of UTC, at any time between two.
func (g Grain) shifts(zones []string, from, to time.Time) (shifts []int64) {
	for _, name := range zones {
		zone, err := schema.Zone(name)
		for t := from; err == nil && !t.IsZero() && t.Before(to); _, t = t.In(zone).ZoneBounds() {
			_, offset := t.In(zone).Zone()
			if shift := modulo(-int64(offset)*microsPerSecond, g.width()); shift != 0 {
				shifts = append(shifts, shift)
			}
		}
	}
	slices.Sort(shifts)
	return slices.Compact(shifts)
}

func modulo(a, b int64) int64 { return (a%b + b) % b }

// buckets cut time at each multiple of a grain in UTC, and at each shift after that. So they do not depend on the
// rules of zones, which change.
type buckets struct {
	Grain  Grain   `json:"grain"`
	Shifts []int64 `json:"shifts,omitempty"`
}

// bucketsOf allows for the clocks of recent years. Where a zone once had others, a query in it scans.
func bucketsOf(d Definition) buckets {
	now := time.Now()
	return buckets{d.Grain, d.Grain.shifts(d.Zones, now.AddDate(-10, 0, 0), now.AddDate(1, 0, 0))}
}

// around is the bucket that holds an instant.
func (b buckets) around(instant int64) derive.Span {
	if b.Grain == Month {
		return spanOf(schema.Monthly, schema.Monthly.Of(instant))
	}
	start := instant - modulo(instant, b.Grain.width())
	span := derive.Span{Start: start, End: start + b.Grain.width()}
	for _, shift := range b.Shifts {
		if start+shift > instant {
			span.End = start + shift
			break
		}
		span.Start = start + shift
	}
	return span
}

// fit reports whether each bucket lies within one unit of a clock that is so far ahead of UTC.
func (b buckets) fit(unit Grain, offset int64) bool {
	if b.Grain == Month {
		return unit == Month && offset == 0
	}
	shift := modulo(-offset, b.Grain.width())
	return b.Grain.width() <= unit.width() && (shift == 0 || slices.Contains(b.Shifts, shift))
}

// startSQL is the start of a timestamp's bucket, in microseconds.
func (b buckets) startSQL(timestamp string) string {
	micros := "epoch_us(" + timestamp + ")"
	if b.Grain == Month {
		return "epoch_us(date_trunc('month', make_timestamp(" + micros + ")))"
	}
	past := fmt.Sprintf("((%s %% %d + %[2]d) %% %[2]d)", micros, b.Grain.width())
	if len(b.Shifts) == 0 {
		return micros + " - " + past
	}
	var cases strings.Builder
	for _, shift := range slices.Backward(b.Shifts) {
		fmt.Fprintf(&cases, " WHEN %s >= %d THEN %[2]d", past, shift)
	}
	return fmt.Sprintf("%s - %s + CASE%s ELSE 0 END", micros, past, cases.String())
}

func spanOf(grain schema.Grain, partition int32) derive.Span {
	return derive.Span{Start: grain.Start(partition).UnixMicro(), End: grain.Start(partition + 1).UnixMicro()}
}
