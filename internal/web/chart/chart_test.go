package chart

import (
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var start = time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)

func times(n int, step time.Duration) (all []time.Time) {
	for at := start; len(all) < n; at = at.Add(step) {
		all = append(all, at)
	}
	return all
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, strings.Join(strings.Fields(match[1]), " "))
	}
	return found
}

func TestSeriesDrawsGapsBandsAndMarks(t *testing.T) {
	const markup = `"><script>`
	nan := math.NaN()
	html, err := Series{
		Title: markup, Times: times(6, time.Hour), Filling: 1,
		Lines: []Line{{Name: markup, Values: []float64{10, nan, 0, 40, 20, 30}}},
		Band:  &Band{Name: markup, Low: []float64{nan, nan, nan, nan, 10, 10}, High: []float64{nan, nan, nan, nan, 30, 30}},
		Marks: []Mark{{From: start.Add(2 * time.Hour), To: start.Add(4 * time.Hour), Label: markup, Link: "javascript:alert(1)", Kind: "dip"}},
	}.HTML()
	require.NoError(t, err)
	text := string(html)
	assert.Equal(t, []string{"M 4000 10000 L 6000 0 L 8000 5000"}, matches(`d="([^"]*)" class="c1 stroke"`, text))
	assert.Equal(t, []string{"M 8000 5000 L 10000 2500"}, matches(`d="([^"]*)" class="c1 filling`, text))
	assert.Regexp(t, `^M 8000 2500 L 10000 2500 L 10000 7500 .*L 8000 7500 Z$`, matches(`d="([^"]*)" class="band`, text)[0])
	assert.Contains(t, text, `<circle class="c1" cx="0%" cy="75%"`)
	assert.Contains(t, text, `<rect x="30%" width="40%"`)
	assert.Equal(t, []string{"0", "10", "20", "30", "40"}, matches(`class="y"[^>]*>([^<]*)`, text))
	assert.NotRegexp(t, `<script|style=|javascript:`, text)
}

func TestTimeTicksAreRound(t *testing.T) {
	for want, all := range map[string][]time.Time{
		"Mar 1|06:00|12:00|18:00|Mar 2":       times(25, time.Hour),
		"Mar 1|Mar 2|Mar 3":                   times(3, day),
		"Mar 1|Mar 8|Mar 15|Mar 22|Mar 29":    times(30, day),
		"Mar 2025|Apr 2025|May 2025|Jun 2025": times(20, 6*day),
		"2026|2027|2028|2029":                 times(50, 30*day),
	} {
		html, err := Series{Times: all, Lines: []Line{{Values: make([]float64, len(all))}}}.HTML()
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(matches(`class="x"[^>]*>([^<]*)`, string(html)), "|"))
	}
}

func TestAnyValuesStayInsideThePlot(t *testing.T) {
	inside := regexp.MustCompile(`^([MLZ]( (-1|\d{1,4}|1000[01]))* ?)*$`) // or off by rounding
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		lines, scale := make([]Line, random.IntN(4)), math.Pow(10, float64(random.IntN(640)-330))
		for i := range lines {
			for range random.IntN(10) {
				values := []float64{0, 1, math.NaN(), math.Inf(-1), scale * random.NormFloat64(), scale * random.Float64()}
				lines[i].Values = append(lines[i].Values, values[random.IntN(len(values))])
			}
		}
		n, step := random.IntN(10), time.Millisecond<<random.IntN(43)
		series, err := Series{Times: times(n, step), Lines: lines, Filling: random.IntN(11)}.HTML()
		require.NoError(t, err)
		bars, err := Bars{Labels: make([]string, n), Lines: lines}.HTML()
		require.NoError(t, err)
		for _, html := range []string{string(series), string(bars)} {
			require.NotRegexp(t, `NaN|Inf|style=`, html)
			require.LessOrEqual(t, strings.Count(html, "<text"), 2*maxTicks)
			for _, path := range matches(` d="([^"]*)"`, html) {
				require.Regexp(t, inside, path)
			}
		}
	}
}
