package calendar_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/jobs/calendar"
	"tarn/internal/schema"
)

func parse(t *testing.T, line, zoneName string) *calendar.Calendar {
	zone, err := schema.Zone(zoneName)
	require.NoError(t, err)
	c, err := calendar.Parse(line, zone)
	require.NoError(t, err)
	return c
}

func TestDaysWhenTheClocksChange(t *testing.T) {
	for _, c := range []struct {
		line, zone string
		times      []string
	}{
		{"30 2 * * *", "Europe/Oslo", []string{"2024-03-30T02:30:00+01:00", "2024-03-31T03:00:00+02:00", "2024-04-01T02:30:00+02:00"}},
		{"30 2 * * *", "Europe/Oslo", []string{"2024-10-26T02:30:00+02:00", "2024-10-27T02:30:00+02:00", "2024-10-28T02:30:00+01:00"}},
		{"0,30 2,3 * * *", "Europe/Oslo", []string{"2024-03-30T03:30:00+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T03:30:00+02:00"}},
		{"@hourly", "America/New_York", []string{"2024-11-03T01:00:00-04:00", "2024-11-03T01:00:00-05:00", "2024-11-03T02:00:00-05:00"}},
		{"15 * * * *", "America/New_York", []string{"2024-03-10T01:15:00-05:00", "2024-03-10T03:15:00-04:00"}},
		{"@daily", "America/Santiago", []string{"2024-09-07T00:00:00-04:00", "2024-09-08T01:00:00-03:00", "2024-09-09T00:00:00-03:00"}},
		{"@daily", "America/Havana", []string{"2024-11-03T00:00:00-04:00", "2024-11-04T00:00:00-05:00"}},
		{"@daily", "Pacific/Apia", []string{"2011-12-29T00:00:00-10:00", "2011-12-31T00:00:00+14:00", "2012-01-01T00:00:00+14:00"}},
		{"@hourly", "Asia/Kathmandu", []string{"2024-01-01T23:00:00+05:45", "2024-01-02T00:00:00+05:45"}},
		{"@daily", "Europe/Oslo", []string{"2040-12-30T00:00:00+01:00", "2040-12-31T00:00:00+01:00", "2041-01-01T00:00:00+01:00", "2041-01-02T00:00:00+01:00"}},
		{"0 0 29 2 *", "Europe/Oslo", []string{"2096-02-29T00:00:00+01:00", "2104-02-29T00:00:00+01:00"}},
		{"0 0 13 * fri", "UTC", []string{"2024-02-09T00:00:00Z", "2024-02-13T00:00:00Z", "2024-02-16T00:00:00Z"}},
	} {
		cal := parse(t, c.line, c.zone)
		for i, text := range c.times[:len(c.times)-1] {
			start, err := time.Parse(time.RFC3339, text)
			require.NoError(t, err)
			end := cal.Next(start)
			require.Equal(t, c.times[i+1], end.Format(time.RFC3339), "%s in %s", c.line, c.zone)
			for _, inside := range []time.Time{start, start.Add(end.Sub(start) / 2), end.Add(-time.Nanosecond)} {
				require.Equal(t, text, cal.At(inside).Start.Format(time.RFC3339), "%s in %s at %s", c.line, c.zone, inside)
			}
		}
	}
}

// Whatever time it is asked about, a calendar must give the same boundaries, or two nodes would cut other intervals.
func TestEveryMomentHasOneInterval(t *testing.T) {
	for _, zone := range []string{"Europe/Oslo", "America/Santiago", "Australia/Lord_Howe", "America/Havana"} {
		for _, line := range []string{"@hourly", "@daily", "15,45 0-2 * * *"} {
			c := parse(t, line, zone)
			change := time.Date(2024, 1, 1, 0, 0, 0, 0, c.Zone)
			for range 2 {
				_, change = change.ZoneBounds()
				for i := range c.Over(calendar.Interval{Start: change.Add(-26 * time.Hour), End: change.Add(26 * time.Hour)}) {
					for moment := i.Start; moment.Before(i.End); moment = moment.Add(5 * time.Minute) {
						require.Equal(t, i, c.At(moment), "%s in %s at %s", line, zone, moment)
						require.Equal(t, i.End, c.Next(moment))
						if line == "@daily" {
							require.Equal(t, i.Start.Day(), moment.Day())
						}
					}
				}
			}
		}
	}
}

func TestSpanOfADayWithoutMidnight(t *testing.T) {
	span, err := calendar.Span("2024-09-08", parse(t, "@daily", "America/Santiago").Zone)
	require.NoError(t, err)
	require.Equal(t, "2024-09-08T01:00:00-03:00", span.Start.Format(time.RFC3339))
	require.Equal(t, 23*time.Hour, span.End.Sub(span.Start))
}

func FuzzParse(f *testing.F) {
	for _, line := range []string{"*/5 * * * *", "0 0 30 2 *", "@every 1h", "TZ=UTC * * * * *", "61 * * * *", "0 3 * * 7", ""} {
		f.Add(line)
	}
	zone, _ := schema.Zone("Europe/Oslo")
	f.Fuzz(func(t *testing.T, line string) {
		if c, err := calendar.Parse(line, zone); err == nil {
			now := time.Date(2024, 3, 31, 1, 0, 0, 0, time.UTC)
			i := c.At(now)
			require.True(t, !i.Start.After(now) && i.End.After(now), i)
		}
	})
}
