package explore

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"tarn/internal/derive"
	"tarn/internal/schema"
)

// Range is a stretch of time as people write it:
//
//	90m, 24h, 7d, 4w         so many minutes, hours or days, of which the last is still going on
//	today, all
//	2025-01-01..2025-01-07   days, both included
//	TIME..TIME               RFC 3339 in whole minutes, without the end
type Range string

// All is the range from a table's first day to its last.
const All Range = "all"

// Between is the range from one time up to another.
func Between(from, to time.Time) Range {
	return Range(from.UTC().Format(time.RFC3339) + ".." + to.UTC().Format(time.RFC3339))
}

// Days is the range from the day of one time to that of another, each on its own clock.
func Days(first, last time.Time) Range {
	return Range(first.Format(time.DateOnly) + ".." + last.Format(time.DateOnly))
}

// Span is that of a range which is not relative.
func (r Range) Span(zone *time.Location) (Span, error) {
	from, to, _ := strings.Cut(string(r), "..")
	start, startOK := readBound(from, 0, zone)
	end, endOK := readBound(to, 1, zone)
	if !startOK || !endOK {
		return Span{}, r.unreadable()
	} else if !start.Before(end) {
		return Span{}, fmt.Errorf("the range %s must end after it starts", r)
	}
	return Span{start, end}, nil
}

// Relative reports whether the range moves on with the time.
func (r Range) Relative() bool { return !strings.Contains(string(r), "..") }

// Span holds its start, and not its end.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// at takes the last time that a relative range holds, in the view's zone.
func (r Range) at(first, last time.Time) (Span, error) {
	if !r.Relative() {
		return r.Span(last.Location())
	}
	switch r {
	case All:
		return Span{addDays(first, 0), addDays(last, 1)}, nil
	case "today":
		r = "1d"
	}
	length, err := schema.ParseLength(string(r))
	if err != nil || strings.HasSuffix(string(r), "s") || length > 100*365*24*time.Hour {
		return Span{}, r.unreadable()
	}
	end := last.Truncate(time.Minute).Add(time.Minute)
	switch r[len(r)-1] {
	case 'd', 'w':
		return Span{addDays(last, 1-int(length/(24*time.Hour))), addDays(last, 1)}, nil
	case 'h':
		end = end.Add(time.Duration(59-last.Minute()) * time.Minute)
	}
	return Span{end.Add(-length), end}, nil
}

func (r Range) unreadable() error {
	return fmt.Errorf("%s is no range: use one such as 24h, 7d, all, 2025-01-01..2025-01-07, or two RFC 3339 times in whole minutes", strconv.Quote(string(r)))
}

func readBound(text string, daysAfter int, zone *time.Location) (time.Time, bool) {
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return dayStart(day.AddDate(0, 0, daysAfter), zone), day.Year() > 1900
	}
	t, err := time.Parse(time.RFC3339, text)
	return t.In(zone), err == nil && t.Year() > 1900 && t.Truncate(time.Minute).Equal(t)
}

// dateOf is the day on a time's own clock, as midnight in UTC.
func dateOf(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
}

// dayStart is midnight, unless the zone skips that.
func dayStart(date time.Time, zone *time.Location) time.Time {
	return time.UnixMicro(derive.DayStart(schema.Daily.Of(date.UnixMicro()), zone)).In(zone)
}

// addDays is the start of a day so many after that of t.
func addDays(t time.Time, days int) time.Time {
	return dayStart(dateOf(t).AddDate(0, 0, days), t.Location())
}

// Days is how many whole days the span is, or 0 if it starts or ends within one.
func (s Span) Days() int {
	if !addDays(s.From, 0).Equal(s.From) || !addDays(s.To, 0).Equal(s.To) {
		return 0
	}
	return int((dateOf(s.To).Unix() - dateOf(s.From).Unix()) / (24 * 60 * 60))
}

// earlier is the time in the period before that is like one of this span. For whole days it has the same time on the clock.
func (s Span) earlier(t time.Time) time.Time {
	switch days := s.Days(); {
	case days == 0:
		return t.Add(-s.To.Sub(s.From))
	case addDays(t, 0).Equal(t):
		return addDays(t, -days)
	default:
		return t.AddDate(0, 0, -days)
	}
}

// Grain is the length of a series' buckets.
type Grain string

// The grains.
const (
	Minute Grain = "minute"
	Hour   Grain = "hour"
	Day    Grain = "day"
	Week   Grain = "week"
	Month  Grain = "month"
)

// Grains go from fine to coarse.
var Grains = []Grain{Minute, Hour, Day, Week, Month}

// Length is that of a usual bucket, or 0 for an unknown grain.
func (g Grain) Length() time.Duration {
	const day = 24 * time.Hour
	return map[Grain]time.Duration{Minute: time.Minute, Hour: time.Hour, Day: day, Week: 7 * day, Month: 30 * day}[g]
}

// fixed grains count from the span's start. The others follow the calendar.
func (g Grain) fixed() bool { return g == Minute || g == Hour }

// Buckets is about how many the span has, or 0 if the grain does not suit it.
func (s Span) Buckets(g Grain) int {
	if g.Length() == 0 || !g.fixed() && s.Days() == 0 {
		return 0
	}
	return 1 + int((s.To.Sub(s.From)-1)/g.Length())
}

// fittingGrain is the finest whose points can be told apart in a chart. That is hours for up to two weeks.
func (s Span) fittingGrain() Grain {
	for _, g := range Grains {
		if n := s.Buckets(g); n > 0 && (n <= 370 || g == Hour && s.Days() == 0) {
			return g
		}
	}
	return Month
}

// first is the start of the bucket that a span starts in.
func (g Grain) first(from time.Time) time.Time {
	switch g {
	case Week:
		return addDays(from, -(int(from.Weekday())+6)%7)
	case Month:
		return addDays(from, 1-from.Day())
	}
	return from
}

// Next is the start of the bucket after the one that starts at t.
func (g Grain) Next(t time.Time) time.Time {
	switch g {
	case Day:
		return addDays(t, 1)
	case Week:
		return addDays(t, 7)
	case Month:
		return dayStart(dateOf(t).AddDate(0, 1, 0), t.Location())
	}
	return t.Add(g.Length())
}
