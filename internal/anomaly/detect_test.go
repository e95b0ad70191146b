package anomaly

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tarn/internal/sample"
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func whole(start time.Time, values []float64) Series {
	return Series{Start: start, Values: values, Complete: start.Add(time.Duration(len(values)) * time.Hour), Additive: true}
}

func findingsOf(s Series) []Finding {
	_, findings := Detect(s, s.Start, DefaultMinChange)
	return findings
}

// steady is busy by day and on workdays, on the clock of start, with 2% of noise.
func steady(start time.Time, hours int) []float64 {
	random, values := rand.New(rand.NewPCG(1, 2)), make([]float64, hours)
	for i := range values {
		at := start.Add(time.Duration(i) * time.Hour)
		if values[i] = 1000; at.Hour() >= 8 && at.Hour() < 18 && at.Weekday() != time.Sunday {
			values[i] = 5000
		}
		values[i] *= 1 + 0.02*random.NormFloat64()
	}
	return values
}

func scale(values []float64, factor float64) {
	for i := range values {
		values[i] *= factor
	}
}

func TestPlantedDipsAreFoundAndLittleElse(t *testing.T) {
	const series, hours = 60, History + 30*day
	found, falseAlarms := 0, 0
	for seed := range uint64(series) {
		generated := sample.NewSeasonal(seed, monday, hours)
		from, to := generated.PlantDip(0.3, History, hours)
		s := whole(monday, generated.Totals())
		_, findings := Detect(s, s.time(History), DefaultMinChange)
		others := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool {
			return f.Kind == Dip && f.From.Before(s.time(to)) && f.To.After(s.time(from))
		})
		found, falseAlarms = found+min(len(findings)-len(others), 1), falseAlarms+len(others)
	}
	if found < series*95/100 || falseAlarms >= series {
		t.Errorf("of %d dips %d were found, with %d false alarms", series, found, falseAlarms)
	}
}

func TestAFindingHasItsHoursAndSize(t *testing.T) {
	for _, c := range []struct {
		kind   string
		factor float64
		hours  int
	}{{Dip, 0.7, 5}, {Dip, 0, 1}, {Dip, 0, 31}, {Spike, 1.5, 2}, {Spike, 40, 1}} {
		values, at := steady(monday, 5*week), 4*week+22
		scale(values[at:at+c.hours], c.factor)
		s := whole(monday, values)
		got := findingsOf(s)
		if len(got) != 1 || got[0].Kind != c.kind || !got[0].From.Equal(s.time(at)) || !got[0].To.Equal(s.time(at+c.hours)) ||
			math.Abs(got[0].Change+1-c.factor) > 0.04*c.factor || got[0].Ongoing {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

func TestAnHourThatIsStillFillingIsNoDip(t *testing.T) {
	values := steady(monday, 4*week+12)
	scale(values[len(values)-1:], 0.3)
	s := whole(monday, values)
	if got := findingsOf(s); len(got) != 1 || !got[0].Ongoing {
		t.Errorf("once complete, it gave %+v", got)
	}
	s.Complete = s.Complete.Add(-time.Second)
	if points, got := Detect(s, s.time(len(values)-2), DefaultMinChange); len(got) > 0 || !points[0].Judged || points[1].Judged {
		t.Errorf("it gave %+v for %+v", got, points)
	}
}

func TestThePatternFollowsTheZonesClock(t *testing.T) {
	zone, err := time.LoadLocation("Europe/Oslo")
	if err != nil {
		t.Fatal(err)
	}
	for _, month := range []time.Month{time.March, time.October} { // the clocks change in the fourth week
		start := time.Date(2026, month, 1, 0, 0, 0, 0, zone)
		if got := findingsOf(whole(start, steady(start, 6*week))); len(got) > 0 {
			t.Errorf("%s has %+v", month, got)
		}
	}
}

func TestAnEarlierOutageNeitherHidesADipNorEchoes(t *testing.T) {
	values := steady(monday, 6*week)
	scale(values[4*week:4*week+day], 0)
	scale(values[5*week+9:5*week+11], 0.7)
	s := whole(monday, values)
	if _, got := Detect(s, s.time(4*week+day), DefaultMinChange); len(got) != 1 || !got[0].From.Equal(s.time(5*week+9)) {
		t.Errorf("got %+v", got)
	}
}

func TestAFindingIsTheSameInEveryRange(t *testing.T) {
	values := steady(monday, 9*week)
	scale(values[8*week+20:8*week+30], 0.6)
	s := whole(monday, values)
	from := 8*week + 27
	first := (from-Lead)/day*day - History
	_, got := Detect(whole(s.time(first), values[first:]), s.time(from), DefaultMinChange)
	if want := findingsOf(s); len(want) != 1 || !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestOddSeriesRaiseUnderOneAlarmAMonth(t *testing.T) {
	var random *rand.Rand
	counts := func(mean float64) func(int) float64 {
		return func(int) (n float64) {
			for sum := random.ExpFloat64(); sum < mean; sum += random.ExpFloat64() {
				n++
			}
			return n
		}
	}
	for name, value := range map[string]func(hour int) float64{
		"zeros":              func(int) float64 { return 0 },
		"no values":          func(int) float64 { return math.NaN() },
		"a heartbeat":        func(int) float64 { return 60 - float64(random.IntN(200)/199) },
		"one event a week":   counts(1.0 / week),
		"one event a day":    counts(1.0 / day),
		"one in three hours": counts(0.3),
		"two an hour":        counts(2),
		"twenty an hour":     counts(20),
		"closed at night":    func(i int) float64 { return counts([]float64{0.05, 300, 300}[i%day/8])(i) },
		"gains and losses":   func(int) float64 { return 100 * random.NormFloat64() },
		"an average by day":  func(i int) float64 { return []float64{math.NaN(), 5 + random.Float64()}[i%day/12] },
		"fast growth":        func(i int) float64 { return counts(100 * math.Exp(0.03*float64(i)/day))(i) },
	} {
		random = rand.New(rand.NewPCG(3, 4))
		values := make([]float64, History+90*day)
		for i := range values {
			values[i] = value(i)
		}
		s := whole(monday, values)
		if _, got := Detect(s, s.time(History), DefaultMinChange); len(got) >= 3 {
			t.Errorf("%s has %d findings in three months, such as %+v", name, len(got), got[0])
		}
	}
}

func TestNothingIsJudgedInTheFirstTwoWeeks(t *testing.T) {
	points, _ := Detect(whole(monday, steady(monday, 3*week)), monday, DefaultMinChange)
	if first := slices.IndexFunc(points, func(p Point) bool { return p.Judged }); first != leastHistory {
		t.Errorf("the first judged hour is %d", first)
	}
}
