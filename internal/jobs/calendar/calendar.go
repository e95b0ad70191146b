// Package calendar cuts time into a job's intervals: from each time that a cron line names in a zone to the next.
package calendar

import (
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

// Grains are the cron lines of the plain intervals.
var Grains = map[string]string{"hour": "0 * * * *", "day": "0 0 * * *", "month": "0 0 1 * *"}

// Interval holds Start, and ends just before End.
type Interval struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// Calendar is a cron line in a zone.
//
// The library only matches wall-clock times, as if in UTC, because in a zone it names a repeated time twice. Here a
// time that the clocks skip counts at the moment of the jump, and one that they repeat counts the first time. A line
// that names every hour follows real time instead.
type Calendar struct {
	Zone      *time.Location
	line      *cron.SpecSchedule
	everyHour bool
}

// As in crontab, a day of the month and a day of the week are alternatives. 29 February can be eight years away.
var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor | cron.DowOrDom | cron.StepWildcard).WithMaxSearchYears(50)

// Parse reads five fields, or a name such as @daily.
func Parse(line string, zone *time.Location) (*Calendar, error) {
	if strings.Contains(line, "TZ=") {
		return nil, errors.New("give the zone as timezone, not in the cron line")
	}
	schedule, err := parser.Parse(line)
	if err != nil {
		return nil, fmt.Errorf("%q is not a cron line (minute hour day month weekday): %w", line, err)
	}
	spec, ok := schedule.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf("%q names no times of day: write five fields, such as \"*/15 * * * *\"", line)
	}
	if spec.Location = time.UTC; spec.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("the cron line %q names a day that never comes", line)
	}
	const allHours = 1<<24 - 1
	return &Calendar{Zone: zone, line: spec, everyHour: spec.Hour&allHours == allHours}, nil
}

func (c *Calendar) offset(t time.Time) time.Duration {
	_, seconds := t.In(c.Zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Next is the first boundary after t.
func (c *Calendar) Next(t time.Time) time.Time {
	// Each round looks at one stretch in which the zone's offset stays the same.
	for within := t; ; {
		offset := c.offset(within)
		began, ends := within.In(c.Zone).ZoneBounds()
		if !ends.IsZero() && !ends.After(within) { // the standard library ends a leap year a day early
			ends = ends.Add(24 * time.Hour)
		}
		if back := c.offset(began.Add(-time.Second)) - offset; !began.IsZero() && back > 0 && !c.everyHour && t.Before(began.Add(back)) {
			t = began.Add(back - time.Second)
		}
		next := c.line.Next(t.UTC().Add(offset)).Add(-offset)
		if ends.IsZero() || next.Before(ends) {
			return next.In(c.Zone)
		}
		if !c.everyHour && next.Before(ends.Add(c.offset(ends)-offset)) {
			return ends
		}
		t, within = ends.Add(-time.Second), ends
	}
}

// At is the interval that holds t.
func (c *Calendar) At(t time.Time) Interval {
	start := c.Next(t.Add(-time.Minute))
	for back := time.Hour; start.After(t); back *= 2 {
		start = c.Next(t.Add(-back))
	}
	for {
		end := c.Next(start)
		if end.After(t) {
			return Interval{start, end}
		}
		start = end
	}
}

// Before is the last interval that has ended at t.
func (c *Calendar) Before(t time.Time) Interval { return c.At(c.At(t).Start.Add(-time.Second)) }

// Over yields the intervals that overlap a span, in order.
func (c *Calendar) Over(span Interval) iter.Seq[Interval] {
	return func(yield func(Interval) bool) {
		for i := c.At(span.Start); i.Start.Before(span.End) && yield(i); {
			i = Interval{i.End, c.Next(i.End)}
		}
	}
}

// Span reads a day, an hour such as 2024-04-01T05, a month, or a moment in RFC 3339, and gives the time that it covers.
func Span(text string, zone *time.Location) (Interval, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return Interval{t, t.Add(time.Second)}, nil
	}
	for _, form := range []struct{ layout, line string }{
		{time.DateOnly, Grains["day"]}, {"2006-01", Grains["month"]}, {"2006-01-02T15", Grains["hour"]}, {"2006-01-02T15:04", "* * * * *"},
	} {
		t, err := time.ParseInLocation(form.layout, text, zone)
		if err != nil {
			continue
		}
		c, err := Parse(form.line, zone)
		if err != nil {
			return Interval{}, err
		}
		if t.Format(form.layout) < text { // the clocks skipped it, and the library went back
			t = c.Next(t)
		}
		return c.At(t), nil
	}
	return Interval{}, fmt.Errorf("%q is not a day such as 2024-04-01, an hour such as 2024-04-01T05, or a time in RFC 3339", text)
}

// Fill replaces {yyyy}, {mm}, {dd} and {hh} by the interval's start, and {start} and {end} by its bounds in RFC 3339.
func (c *Calendar) Fill(template string, i Interval) string {
	start := i.Start.In(c.Zone)
	return strings.NewReplacer(
		"{yyyy}", start.Format("2006"), "{mm}", start.Format("01"), "{dd}", start.Format("02"), "{hh}", start.Format("15"),
		"{start}", start.Format(time.RFC3339), "{end}", i.End.In(c.Zone).Format(time.RFC3339)).Replace(template)
}
