package sample

import (
	"math"
	"time"
)

// The demo's traffic is a function of the clock: each minute has its own dice. So history and live traffic are one
// series, however it is cut into ranges.

// minuteOf numbers the minutes since 1970.
func minuteOf(t time.Time) int64 { return t.Unix() / 60 }

func minuteStart(minute int64) time.Time { return time.Unix(minute*60, 0).UTC() }

var weekdayLevels = [7]float64{1.16, 0.94, 0.9, 0.92, 0.96, 1.02, 1.1} // from Sunday

// season is how busy a minute is, around 1, where clocks are that many hours ahead of UTC.
func season(minute int64, hoursAhead float64) float64 {
	days := float64(minute)/(24*60) + hoursAhead/24
	afternoon, evening := math.Cos(2*math.Pi*(days-16.0/24)), math.Cos(4*math.Pi*(days-21.0/24))
	// A weekday's level holds at its noon, and glides into the next. 1970 began on a Thursday.
	day, part := math.Modf(days + 3.5)
	level := (1-part)*weekdayLevels[int(day)%7] + part*weekdayLevels[int(day+1)%7]
	return level * (1 + 0.36*afternoon + 0.1*evening)
}

// poisson is a count with a small mean.
func (d *dice) poisson(mean float64) (n int) {
	for left := mean - d.exponential(1); left > 0; left -= d.exponential(1) {
		n++
	}
	return n
}

// moment is a time in a minute, to the millisecond.
func (d *dice) moment(minute int64) time.Time {
	return minuteStart(minute).Add(time.Duration(d.uniform(60_000)) * time.Millisecond)
}

// An option is a name, how often it occurs in percent, and a factor whose meaning its list gives.
type option struct {
	name          string
	share, factor float64
}

// choose takes options whose shares add up to 100.
func (d *dice) choose(options []option) *option {
	roll := 100 * d.float()
	for i := range options[:len(options)-1] {
		if roll -= options[i].share; roll < 0 {
			return &options[i]
		}
	}
	return &options[len(options)-1]
}

// A Span is the times from From up to, but without, To.
type Span struct{ From, To time.Time }

func (s Span) has(t time.Time) bool { return !t.Before(s.From) && t.Before(s.To) }

// markets have the hours that their clocks are ahead of UTC as the factor.
var markets = []option{
	{"DE", 41, 1}, {"US", 17, -6}, {"GB", 10, 0}, {"FR", 8, 1}, {"ES", 5, 1}, {"IT", 4, 1},
	{"BR", 4, -3}, {"NL", 3, 1}, {"SE", 2.5, 1}, {"JP", 2, 9}, {"CA", 2, -5}, {"AU", 1.5, 10},
}
