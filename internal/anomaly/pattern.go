package anomaly

import (
	"cmp"
	"math"
	"slices"
)

const (
	day  = 24
	week = 7 * day
	// History is how many hours before a day its pattern is learned from, and leastHistory how many it takes.
	History      = 6 * week
	leastHistory = 2 * week
	// levelHours is how far back the level is taken from. A lasting change is the new level after half of it.
	levelHours = 3 * day
	// noiseGroups is how many levels of the series its noise is measured at.
	noiseGroups = 6
	// outlier is the score at which an hour stops counting as noise, so that an earlier anomaly hides no later one.
	outlier = 3
)

// spans are the lengths, in hours, of the periods that are tested as a whole.
var spans = []int{1, 2, 3, 4, 6, 8, 12, 24}

// An hour is one value of a series. The value is its signed square root, in which counts have about the same noise
// upwards and downwards, or NaN.
type hour struct {
	root float64
	// slot is the hour of the week on the zone's clock.
	slot int
}

func root(x float64) float64   { return math.Copysign(math.Sqrt(math.Abs(x)), x) }
func square(x float64) float64 { return x * math.Abs(x) }

// A pattern is what some weeks lead one to expect of the next day.
type pattern struct {
	// usual is each slot's value at the level 1, or NaN.
	usual [week]float64
	level float64
	// An hour's noise is base + slope * |expected|, and no less than floor. Where nothing is expected, it is at least stray.
	base, slope, floor, stray float64
	// spread is the noise of a sum of scores, for each of spans. It exceeds that of independent hours where whole days wander.
	spread []float64
}

func (p *pattern) expected(slot int) float64 { return p.usual[slot] * p.level }

func (p *pattern) noise(expected float64) float64 {
	if expected == 0 {
		return max(p.base, p.floor, p.stray)
	}
	return max(p.base+p.slope*math.Abs(expected), p.floor)
}

// score is how many times its noise a value is off.
func (p *pattern) score(actual, expected float64) float64 {
	const least = 1e-9 // a series without any noise still gets finite scores
	return (actual - expected) / max(p.noise(expected), least)
}

// learn fits a pattern to the hours before a day, which are at least leastHistory. All estimates are medians and
// quantiles, so that outages among those hours do not matter.
func learn(past []hour) *pattern {
	p := &pattern{}
	var slots [week][]int
	for i, h := range past {
		if !math.IsNaN(h.root) {
			slots[h.slot] = append(slots[h.slot], i)
		}
	}
	// Each week's own level is taken out, or growth would pass for noise.
	flat := make([]float64, len(past))
	for i, h := range past {
		flat[i] = h.root
	}
	usualWithout := func(slot, left int) float64 {
		values := make([]float64, 0, History/week+1)
		for _, i := range slots[slot] {
			if i != left {
				values = append(values, flat[i])
			}
		}
		return quantile(values, 0.5)
	}
	fit := func() {
		for slot := range p.usual {
			p.usual[slot] = usualWithout(slot, -1)
		}
	}
	fit()
	for end := len(past); end > 0; end -= week {
		start := max(0, end-week)
		level := p.levelOf(past[start:end])
		for i := start; i < end; i++ {
			flat[i] /= level
		}
	}
	fit()
	p.level = p.levelOf(past[len(past)-levelHours:])

	// The noise is how far off each past hour is from what the other weeks and the days before it would have predicted.
	expected := make([]float64, len(past))
	for start := 0; start < len(past); start += day {
		level := p.levelOf(past[max(0, start-levelHours):max(start, day)])
		for i := start; i < min(start+day, len(past)); i++ {
			expected[i] = usualWithout(past[i].slot, i) * level
		}
	}
	p.fitNoise(past, expected)
	p.fitSpread(past, expected)
	return p
}

// levelOf is how some hours compare with the usual. Where that cannot be told, as in an outage, it is 1.
func (p *pattern) levelOf(hours []hour) float64 {
	var ratios []float64
	for _, h := range hours {
		if ratio := h.root / p.usual[h.slot]; ratio > 0 && !math.IsInf(ratio, 0) {
			ratios = append(ratios, ratio)
		}
	}
	if len(ratios) < max(len(hours)/4, 1) {
		return 1
	}
	return quantile(ratios, 0.5)
}

func (p *pattern) fitNoise(past []hour, expected []float64) {
	type miss struct{ level, by float64 }
	var misses []miss
	for i, h := range past {
		if by := math.Abs(h.root - expected[i]); !math.IsNaN(by) {
			misses = append(misses, miss{math.Abs(expected[i]), by})
		}
	}
	if len(misses) < day { // too few hours have a value to call any unusual
		p.base = math.Inf(1)
		return
	}
	slices.SortStableFunc(misses, func(a, b miss) int { return cmp.Compare(a.level, b.level) })
	var n, x, y, xx, xy float64
	for group := range slices.Chunk(misses, max(week/2, (len(misses)+noiseGroups-1)/noiseGroups)) {
		by := make([]float64, len(group))
		for i, m := range group {
			by[i] = m.by
		}
		weight, level, noise := float64(len(group)), group[len(group)/2].level, deviation(by)
		if n == 0 { // the line says nothing of levels below the lowest
			p.floor = noise
		}
		n, x, y, xx, xy = n+weight, x+weight*level, y+weight*noise, xx+weight*level*level, xy+weight*level*noise
	}
	// The least-squares line, with neither part below zero.
	if variance := n*xx - x*x; variance > 1e-9*n*xx {
		p.slope = min(max((n*xy-x*y)/variance, 0), y/x)
	}
	p.base = max(y-p.slope*x, 0) / n
	// Events so rare that nine hours in ten are exactly as expected show their size only in the other hours.
	exact := 0
	var others []float64
	for _, m := range misses {
		if m.by == 0 {
			exact++
		} else if m.level == 0 {
			others = append(others, m.by)
		}
	}
	if len(others) > 0 {
		p.stray = quantile(others, 0.5) / 2
	}
	if exact > len(misses)/2 {
		p.floor = max(p.floor, p.stray)
	}
}

func (p *pattern) fitSpread(past []hour, expected []float64) {
	sums := make([]float64, len(past)+1)
	for i, h := range past {
		sums[i+1] = sums[i]
		if score := p.score(h.root, expected[i]); !math.IsNaN(score) {
			sums[i+1] += min(max(score, -outlier), outlier)
		}
	}
	for _, span := range spans {
		sizes := make([]float64, len(past)+1-span)
		for i := range sizes {
			sizes[i] = math.Abs(sums[i+span] - sums[i])
		}
		p.spread = append(p.spread, max(deviation(sizes), math.Sqrt(float64(span))))
	}
}

// deviation estimates a standard deviation from the sizes of errors. It goes by the ninth decile, which heeds a heavy
// tail more than the median does.
func deviation(sizes []float64) float64 {
	const ninthDecile = 1.645 // of the size of a standard normal error
	return quantile(sizes, 0.9) / ninthDecile
}

// quantile sorts its values. Of none it is NaN.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	slices.Sort(values)
	whole, part := math.Modf(q * float64(len(values)-1))
	low := int(whole)
	return values[low] + part*(values[min(low+1, len(values)-1)]-values[low])
}
