package chart

import (
	"math"
	"slices"
	"time"

	"github.com/go-analyze/charts/chartdraw"

	"tarn/internal/web/format"
)

// maxTicks is along the bottom. The style sheet hides every other one in a narrow box.
const maxTicks = 8

// scaleValues takes in zero and every value, and ends at round numbers.
func (f *figure) scaleValues(lines []Line) {
	low, high, whole := 0.0, 0.0, true
	f.Blank = true
	for _, line := range lines {
		for _, value := range line.Values {
			if drawable(value) {
				low, high, whole, f.Blank = min(low, value), max(high, value), whole && value == math.Trunc(value), false
			}
		}
	}
	if high-low < 1e-300 {
		high = 1
	}
	steps := 4.0
	if f.Size == Small {
		steps = 3
	}
	step := roundStep((high - low) / steps)
	if whole {
		step = math.Ceil(step)
	}
	first, last := math.Floor(low/step), math.Ceil(high/step)
	f.y = &chartdraw.ContinuousRange{Min: first * step, Max: last * step, Domain: extent}
	for i := first; i <= last; i++ {
		f.Y = append(f.Y, tick{f.top(i * step), f.axisLabel(i * step)})
	}
}

// axisLabel uses the chart's own format where that fits beside the plot.
func (f *figure) axisLabel(value float64) string {
	if f.format != nil && len(f.format(f.y.Max)) <= 7 && len(f.format(f.y.Min)) <= 7 {
		return f.format(value)
	}
	return format.Compact(value)
}

func roundStep(least float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(least)))
	for _, factor := range []float64{1, 2, 2.5, 5} {
		if factor*power >= least {
			return factor * power
		}
	}
	return 10 * power
}

const day = 24 * time.Hour

var timeSteps = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 4 * day, 7 * day, 14 * day,
}

// timeTicks are at round times of the first time's zone, and no closer than the grain.
func (f *figure) timeTicks(first, last time.Time, grain time.Duration) {
	least := max(last.Sub(first)/(maxTicks-1), grain-grain/12) // a day may have 23 hours, and a month 28 days
	year, month, date := first.Date()
	var at func(i int) time.Time
	layout := "Jan 2"
	if found := slices.IndexFunc(timeSteps, func(step time.Duration) bool { return step >= least }); found >= 0 {
		step := int(timeSteps[found].Seconds())
		skipped := (first.Hour()*3600 + first.Minute()*60) / step
		at = func(i int) time.Time {
			return time.Date(year, month, date, 0, 0, (skipped+i)*step, 0, first.Location())
		}
	} else {
		months := int(math.Ceil(max(float64(least)/float64(31*day), float64(last.Year()-year)*12/(2*maxTicks))))
		if layout = "Jan 2006"; months > 6 {
			months, month, layout = (months+11)/12*12, time.January, "2006"
		}
		at = func(i int) time.Time {
			return time.Date(year, month+time.Month(i*months), 1, 0, 0, 0, 0, first.Location())
		}
	}
	for i := 0; !at(i).After(last); i++ {
		switch t := at(i); {
		case t.Before(first):
		case isMidnight(t):
			f.X = append(f.X, tick{f.left(seconds(t)), t.Format(layout)})
		case least <= 30*time.Second:
			f.X = append(f.X, tick{f.left(seconds(t)), t.Format(time.TimeOnly)})
		default:
			f.X = append(f.X, tick{f.left(seconds(t)), t.Format("15:04")})
		}
	}
}

func isMidnight(t time.Time) bool { return t.Hour() == 0 && t.Minute() == 0 && t.Second() == 0 }

func seconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }
