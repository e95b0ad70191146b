package sample

import (
	"math"
	"math/rand/v2"
	"time"
)

// SeasonalDimensions are the columns that a Seasonal series is split by, and seasonalValues their values.
var (
	SeasonalDimensions = []string{"advertiser", "country", "device"}
	seasonalValues     = [][]string{{"12", "7", "31", "4", "58", "23"}, {"DE", "US", "JP", "BR"}, {"phone", "desktop", "tablet"}}
)

// Seasonal is an hourly count with daily and weekly seasons, a trend, days and hours that wander, and the noise of counting.
// Its size, shape and noise differ from seed to seed.
type Seasonal struct {
	// Cells are all combinations of the dimensions' values.
	Cells [][]string
	// Counts has, for each hour, a count for each cell.
	Counts [][]float64
	// Cause has the one or two values whose rows PlantDip takes away, and is empty in the other dimensions.
	Cause []string

	random *rand.Rand
}

// NewSeasonal makes a series of so many hours.
func NewSeasonal(seed uint64, start time.Time, hours int) *Seasonal {
	d := newDice(seed, 0)
	s := &Seasonal{random: rand.New(&d.pcg), Cells: [][]string{nil}}
	weights := s.makeCells()
	volume := math.Pow(10, s.between(3, 6))
	swing, peak, weekend, weekendDelay := s.between(0.2, 0.7), s.between(0, 24), s.between(0.6, 1.3), s.between(0, 3)
	growth := s.between(-0.003, 0.006) / 24
	hourly, daily := s.wander(s.between(0.02, 0.06), s.between(0.3, 0.7)), s.wander(s.between(0.01, 0.03), 0.98)
	// Each value has a day and a wandering of its own, so that the mix is never quite the same.
	type habit struct {
		delay, factor float64
		wander        func() float64
	}
	habits := map[string]*habit{}
	var all []*habit
	for _, values := range seasonalValues {
		for _, value := range values {
			habits[value] = &habit{delay: s.between(0, 24), wander: s.wander(0.05, 0.9)}
			all = append(all, habits[value])
		}
	}
	for i := range hours {
		at := start.Add(time.Duration(i) * time.Hour)
		clock, level := float64(at.Hour())-peak, volume*math.Exp(growth*float64(i))*hourly()*daily()
		if at.Weekday() == time.Saturday || at.Weekday() == time.Sunday {
			clock, level = clock-weekendDelay, level*weekend
		}
		level *= 1 + swing*(0.8*math.Cos(clock*math.Pi/12)+0.2*math.Cos(clock*math.Pi/6))
		for _, h := range all {
			h.factor = h.wander() * (1 + 0.1*math.Cos((clock-h.delay)*math.Pi/12))
		}
		counts, sum := make([]float64, len(s.Cells)), 0.0
		for c, cell := range s.Cells {
			counts[c] = weights[c]
			for _, value := range cell {
				counts[c] *= habits[value].factor
			}
			sum += counts[c]
		}
		for c := range counts {
			mean := level * counts[c] / sum
			counts[c] = max(0, math.Round(mean+math.Sqrt(mean)*s.random.NormFloat64()))
		}
		s.Counts = append(s.Counts, counts)
	}
	return s
}

// makeCells chooses the cause, and gives the cells weights under which it has enough rows to lose.
func (s *Seasonal) makeCells() []float64 {
	weights := []float64{1}
	for _, values := range seasonalValues {
		var cells [][]string
		var next []float64
		for rank, value := range values {
			for c, cell := range s.Cells {
				cells, next = append(cells, append(cell[:len(cell):len(cell)], value)), append(next, weights[c]/float64(rank+1))
			}
		}
		s.Cells, weights = cells, next
	}
	s.Cause = make([]string, len(seasonalValues))
	for _, d := range s.random.Perm(len(s.Cause))[:1+s.random.IntN(2)] {
		s.Cause[d] = seasonalValues[d][s.random.IntN(len(seasonalValues[d]))]
	}
	share := s.between(0.4, 0.55)
	inside, outside := s.split(weights)
	for c := range weights {
		if s.inCause(c) {
			weights[c] *= share / (1 - share) * outside / inside
		}
	}
	return weights
}

// PlantDip takes a share of the rows of 1 to 12 hours away, within the given ones, and says which. The cause loses 70% to 100% of them.
func (s *Seasonal) PlantDip(depth float64, first, end int) (from, to int) {
	length, explained := 1+s.random.IntN(12), s.between(0.7, 1)
	from = first + s.random.IntN(end-first-length+1)
	for _, counts := range s.Counts[from : from+length] {
		inside, outside := s.split(counts)
		lost := depth * (inside + outside)
		lostInside := min(explained*lost, inside)
		for c := range counts {
			kept := 1 - (lost-lostInside)/outside
			if s.inCause(c) {
				kept = 1 - lostInside/inside
			}
			counts[c] = math.Round(counts[c] * kept)
		}
	}
	return from, from + length
}

// Totals are the hours' counts.
func (s *Seasonal) Totals() (totals []float64) {
	for _, counts := range s.Counts {
		inside, outside := s.split(counts)
		totals = append(totals, inside+outside)
	}
	return totals
}

func (s *Seasonal) split(byCell []float64) (inside, outside float64) {
	for c, amount := range byCell {
		if s.inCause(c) {
			inside += amount
		} else {
			outside += amount
		}
	}
	return inside, outside
}

func (s *Seasonal) inCause(cell int) bool {
	for d, value := range s.Cause {
		if value != "" && s.Cells[cell][d] != value {
			return false
		}
	}
	return true
}

func (s *Seasonal) between(low, high float64) float64 { return low + (high-low)*s.random.Float64() }

// wander gives factors around 1 that each keep a share of the one before. One step in a hundred is twice as large.
func (s *Seasonal) wander(deviation, memory float64) func() float64 {
	offset := deviation * s.random.NormFloat64()
	return func() float64 {
		step := deviation * math.Sqrt(1-memory*memory) * s.random.NormFloat64()
		if s.random.IntN(100) == 0 {
			step *= 2
		}
		offset = memory*offset + step
		return math.Exp(offset)
	}
}
