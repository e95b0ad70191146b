// Package anomaly finds the dips and spikes of an hourly series against its usual pattern for each hour and weekday,
// and ranks the dimension values that explain one.
package anomaly

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"tarn/internal/explore"
)

const (
	// threshold is how many times its noise a period must be off. Hundreds are tested each day, and most series should
	// go months without a false alarm.
	threshold = 4.4
	// DefaultMinChange is the smallest change that is worth a finding, however steady the series.
	DefaultMinChange = 0.1
)

// The kinds of finding.
const (
	Dip   = "dip"
	Spike = "spike"
)

// Series has a value for each hour from Start on, or NaN where there is none, as for an average of no rows.
type Series struct {
	// Start is in the zone whose clock the pattern follows.
	Start  time.Time
	Values []float64
	// Complete is the time up to which the rows have arrived. An hour that ends later is not judged.
	Complete time.Time
	// Additive values add up over a period. Others are averaged.
	Additive bool
}

func (s Series) time(i int) time.Time { return s.Start.Add(time.Duration(i) * time.Hour) }

// Point is one hour. Unless it is judged, it has only its time and value.
type Point struct {
	Time  time.Time      `json:"time"`
	Value explore.Number `json:"value"`
	// A single hour between Low and High is no anomaly. Several that all lean one way may be.
	Expected float64 `json:"expected"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
	Judged   bool    `json:"judged"`
}

// Finding is a run of whole hours that were too low or too high.
type Finding struct {
	Kind     string    `json:"kind"`
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Actual   float64   `json:"actual"`
	Expected float64   `json:"expected"`
	// Change is relative to Expected, and 1 or -1 if that is zero.
	Change float64 `json:"change"`
	// Ongoing findings reach the last complete hour.
	Ongoing bool `json:"ongoing"`
}

// detection is the work on one series. Its slices go by the hour.
type detection struct {
	Series
	minChange float64
	points    []Point
	// scores are NaN where an hour is not judged.
	scores   []float64
	patterns []*pattern
	// signs are -1 in a dip and 1 in a spike.
	signs []float64
}

// Detect judges the hours from a time on, each against the weeks before its day, so that a finding does not depend on
// the range that is looked at. It reports those findings that reach that time.
func Detect(s Series, from time.Time, minChange float64) ([]Point, []Finding) {
	n := len(s.Values)
	d := &detection{Series: s, minChange: minChange, points: make([]Point, n), scores: make([]float64, n), patterns: make([]*pattern, n), signs: make([]float64, n)}
	first := min(max(int(from.Sub(s.Start)/time.Hour), 0), n)
	d.judge(first - Lead)
	d.mark()
	findings := slices.DeleteFunc(d.findings(), func(f Finding) bool { return !f.To.After(from) })
	return d.points[first:], findings
}

// Lead is how many hours before a range are judged too, to find the start of what is under way when it begins.
const Lead = 3 * day

func (d *detection) judge(first int) {
	hours := make([]hour, len(d.Values))
	var p *pattern
	dayStart := 0
	for i, value := range d.Values {
		at := d.time(i)
		hours[i] = hour{root(value), int(at.Weekday())*day + at.Hour()}
		d.points[i], d.scores[i] = Point{Time: at, Value: explore.Number(value)}, math.NaN()
		if i > 0 && hours[i].slot/day != hours[i-1].slot/day {
			p, dayStart = nil, i
		}
		if i < first || dayStart < leastHistory || d.time(i+1).After(d.Complete) {
			continue
		}
		if p == nil {
			p = learn(hours[max(0, dayStart-History):dayStart])
		}
		expected := p.expected(hours[i].slot)
		margin := threshold * p.spread[0] * p.noise(expected)
		if math.IsNaN(margin) || math.IsInf(margin, 0) {
			continue
		}
		point := &d.points[i]
		point.Judged, point.Expected = true, square(expected)
		least := d.minChange * math.Abs(point.Expected)
		point.Low, point.High = min(square(expected-margin), point.Expected-least), max(square(expected+margin), point.Expected+least)
		if d.Additive && expected >= 0 && value >= 0 {
			point.Low = max(point.Low, 0)
		}
		d.scores[i], d.patterns[i] = p.score(hours[i].root, expected), p
	}
}

// A period is the hours from start up to end.
type period struct {
	start, end int
	// strength is greatest for the period that fits a change best.
	strength float64
}

// mark takes the unusual periods that do not overlap, strongest first, and moves each one's ends to where the change stops.
func (d *detection) mark() {
	var unusual []period
	for end := range len(d.scores) {
		for s, span := range spans {
			if span > end+1 || d.patterns[end] == nil {
				break
			}
			p, sum := period{start: end + 1 - span, end: end + 1}, 0.0
			for _, score := range d.scores[p.start:p.end] {
				sum += score
			}
			if change := d.finding(p).Change; math.Abs(sum) >= threshold*d.patterns[end].spread[s] && math.Abs(change) >= d.minChange && change*sum > 0 {
				p.strength = math.Abs(sum) / math.Sqrt(float64(span))
				unusual = append(unusual, p)
			}
		}
	}
	slices.SortStableFunc(unusual, func(a, b period) int { return cmp.Compare(b.strength, a.strength) })
	for _, p := range unusual {
		if slices.ContainsFunc(d.signs[p.start:p.end], func(sign float64) bool { return sign != 0 }) {
			continue
		}
		change := d.finding(p).Change
		part := func(i int) float64 { return d.finding(period{start: i, end: i + 1}).Change / change }
		for p.end-p.start > 1 && part(p.start) < 0.3 {
			p.start++
		}
		for p.end-p.start > 1 && part(p.end-1) < 0.3 {
			p.end--
		}
		alike := func(i int) bool {
			return i >= 0 && i < len(d.scores) && d.signs[i] == 0 && math.Abs(d.scores[i]) > outlier/2.0 && part(i) > 0.5
		}
		for alike(p.start - 1) {
			p.start--
		}
		for alike(p.end) {
			p.end++
		}
		for i := p.start; i < p.end; i++ {
			d.signs[i] = math.Copysign(1, change)
		}
	}
}

// findings are the runs of marked hours. One ordinary hour does not end a run.
func (d *detection) findings() []Finding {
	findings := []Finding{}
	for start := 0; start < len(d.signs); start++ {
		if d.signs[start] == 0 {
			continue
		}
		end := start + 1
		for i := end; i < len(d.signs) && i <= end+1 && d.signs[i] != -d.signs[start]; i++ {
			if d.signs[i] != 0 {
				end = i + 1
			}
		}
		findings = append(findings, d.finding(period{start: start, end: end}))
		start = end - 1
	}
	return findings
}

func (d *detection) finding(p period) Finding {
	return findingOf(d.points[p.start:p.end], d.Additive, d.Complete)
}

func findingOf(points []Point, additive bool, complete time.Time) Finding {
	f := Finding{Kind: Spike, From: points[0].Time, To: points[len(points)-1].Time.Add(time.Hour)}
	f.Ongoing = f.To.Add(time.Hour).After(complete)
	hours := 0.0
	for _, p := range points {
		if p.Judged && !p.Value.None() {
			f.Actual, f.Expected, hours = f.Actual+float64(p.Value), f.Expected+p.Expected, hours+1
		}
	}
	if !additive && hours > 0 {
		f.Actual, f.Expected = f.Actual/hours, f.Expected/hours
	}
	if f.Actual != f.Expected {
		f.Change = (f.Actual - f.Expected) / math.Abs(cmp.Or(f.Expected, f.Actual))
	}
	if f.Change < 0 {
		f.Kind = Dip
	}
	return f
}

// Noun is what a cause has a share of.
func (f Finding) Noun() string {
	if f.Kind == Dip {
		return "drop"
	}
	return "rise"
}

// Describe is a sentence about a finding of some measure, without a full stop.
func (f Finding) Describe(measure string, zone *time.Location) string {
	const layout = "Mon Jan 2, 15:04"
	size := fmt.Sprintf("%.0f%% above the usual", 100*f.Change)
	if f.Expected == 0 {
		size = "unusual, since there is none as a rule,"
	} else if f.Kind == Dip {
		size = fmt.Sprintf("%.0f%% below the usual", -100*f.Change)
	}
	if f.Ongoing {
		return fmt.Sprintf("%s: %s since %s", measure, size, f.From.In(zone).Format(layout+" MST"))
	}
	return fmt.Sprintf("%s: %s from %s to %s", measure, size, f.From.In(zone).Format(layout), f.To.In(zone).Format(layout+" MST"))
}
