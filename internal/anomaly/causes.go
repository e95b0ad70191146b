package anomaly

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"tarn/internal/explore"
)

const (
	// A slice stands out if its share of the change exceeds its share of the rows by leastExcess.
	leastExcess = 0.1
	// A narrower slice must score so many times as high as the one that it lies in.
	leastGain = 1.1
	maxCauses = 8
)

// beams says how many of the best slices of one value are split further, and how many of those of two.
var beams = []int{3, 1}

// Cause is a slice of the rows that changed more than the others.
type Cause struct {
	Filters  []explore.Filter `json:"filters"`
	Actual   float64          `json:"actual"`
	Expected float64          `json:"expected"`
	// Share is its part of the change. It exceeds 1 if the other rows went the other way.
	Share float64 `json:"share"`
	Text  string  `json:"text"`

	score float64
}

// An amount is a measure over some rows. Its weight is the denominator of a ratio, and otherwise the sum again.
type amount struct{ sum, weight float64 }

type member struct {
	column string
	value  explore.Value
}

// A mix is how some rows of one period divide among the values of each dimension.
type mix struct {
	total   amount
	members map[member]amount
}

// mixes gives the mix of the rows within some filters, in the period of a finding and then in the periods that it is compared with.
type mixes func(within []explore.Filter) ([]mix, error)

// An inquiry ranks slices for one finding.
type inquiry struct {
	Finding
	ratio bool
	// whole is the amount in the finding's period, and usual the ratio or sum that was expected of it.
	whole amount
	usual float64
	// scales bring each other period to the expected size. They are zero for one without rows.
	scales []amount
}

// rank finds the slices of up to three values that explain a finding, best first. None means that all rows changed alike.
func rank(f Finding, ratio bool, read mixes) ([]Cause, error) {
	top, err := read(nil)
	if err != nil {
		return nil, err
	}
	q := newInquiry(f, ratio, top)
	level := q.split(Cause{}, top)
	all := append([]Cause{}, level...)
	for _, beam := range beams {
		var next []Cause
		for _, parent := range level[:min(beam, len(level))] {
			within, err := read(parent.Filters)
			if err != nil {
				return nil, err
			}
			next = append(next, q.split(parent, within)...)
		}
		// A slice that was reached twice must also beat the parent that it was not kept for.
		level = slices.DeleteFunc(best(next), func(c Cause) bool {
			return slices.ContainsFunc(all, func(other Cause) bool { return c.within(other) && c.score < leastGain*other.score })
		})
		all = append(all, level...)
	}
	all = best(all)
	return all[:min(maxCauses, len(all))], nil
}

func newInquiry(f Finding, ratio bool, top []mix) *inquiry {
	q := &inquiry{Finding: f, ratio: ratio, whole: top[0].total, usual: f.Expected}
	if f.Actual != 0 { // a period's users or ratio are not the mean of its hours'
		q.usual = q.value(q.whole) * f.Expected / f.Actual
	}
	for _, other := range top[1:] {
		wanted := amount{q.usual, q.usual}
		if ratio {
			wanted = amount{q.usual * q.whole.weight, q.whole.weight}
		}
		factor := func(wanted, got float64) float64 {
			if wanted*got > 0 {
				return wanted / got
			}
			return 1
		}
		var scale amount
		if other.total != (amount{}) {
			scale = amount{factor(wanted.sum, other.total.sum), factor(wanted.weight, other.total.weight)}
		}
		q.scales = append(q.scales, scale)
	}
	return q
}

func (q *inquiry) value(a amount) float64 {
	if !q.ratio {
		return a.sum
	} else if a.weight == 0 {
		return 0
	}
	return a.sum / a.weight
}

// surplus adds up over slices. For a ratio it is how much more the rows have than the usual ratio would give them, so a
// slice counts both if its own ratio changed and if it has an unusual one and grew.
func (q *inquiry) surplus(a amount) float64 {
	if q.ratio {
		return a.sum - q.usual*a.weight
	}
	return a.sum
}

// split gives the slices of a parent that stand out, best first.
func (q *inquiry) split(parent Cause, periods []mix) (causes []Cause) {
	change, size := q.whole.sum-q.usual, max(math.Abs(q.whole.sum), math.Abs(q.usual))
	if q.ratio {
		change, size = q.surplus(q.whole), math.Abs(q.whole.weight)
	}
	seen := map[member]bool{}
	for _, period := range periods {
		for m := range period.members {
			if seen[m] || slices.ContainsFunc(parent.Filters, func(f explore.Filter) bool { return f.Column == m.column }) {
				continue
			}
			seen[m] = true
			actual, expected := periods[0].members[m], q.expected(m, periods[1:])
			share := (q.surplus(actual) - q.surplus(expected)) / change
			part := min(max(math.Abs(actual.weight), math.Abs(expected.weight))/size, 0.99)
			// The score is how much of the misfit goes if this slice may change by a factor of its own. So of two slices
			// that hold the whole change, the smaller wins.
			score := (share - part) * (share - part) / (part * (1 - part))
			if share-part >= leastExcess && score >= leastGain*parent.score && !math.IsInf(score, 0) {
				c := Cause{Actual: q.value(actual), Expected: q.value(expected), Share: share, score: score}
				c.Filters = append(slices.Clone(parent.Filters), explore.Filter{Column: m.column, Values: []explore.Value{m.value}})
				slices.SortFunc(c.Filters, func(a, b explore.Filter) int { return cmp.Compare(a.Column, b.Column) })
				c.Text = c.describe(q.Finding)
				causes = append(causes, c)
			}
		}
	}
	return best(causes)
}

// expected is the median of a slice's amounts in the other periods.
func (q *inquiry) expected(m member, others []mix) amount {
	var sums, weights []float64
	for i, other := range others {
		if scale := q.scales[i]; scale != (amount{}) {
			sums, weights = append(sums, other.members[m].sum*scale.sum), append(weights, other.members[m].weight*scale.weight)
		}
	}
	if len(sums) == 0 {
		return amount{}
	}
	return amount{quantile(sums, 0.5), quantile(weights, 0.5)}
}

// best sorts causes, and keeps each once.
func best(causes []Cause) []Cause {
	slices.SortFunc(causes, func(a, b Cause) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.Text, b.Text)) })
	kept := causes[:0]
	for _, c := range causes {
		if len(kept) == 2*maxCauses {
			break
		} else if !slices.ContainsFunc(kept, func(other Cause) bool { return c.within(other) && other.within(c) }) {
			kept = append(kept, c)
		}
	}
	return kept
}

// within reports whether a slice has all the values of another.
func (c Cause) within(other Cause) bool {
	return !slices.ContainsFunc(other.Filters, func(theirs explore.Filter) bool {
		return !slices.ContainsFunc(c.Filters, func(ours explore.Filter) bool {
			return ours.Column == theirs.Column && ours.Values[0] == theirs.Values[0]
		})
	})
}

func (c Cause) describe(of Finding) string {
	var parts []string
	for _, f := range c.Filters {
		if f.Values[0].Null {
			parts = append(parts, "no "+f.Column)
		} else {
			parts = append(parts, f.Column+" "+cmp.Or(f.Values[0].Text, `""`))
		}
	}
	share := fmt.Sprintf("%.0f%%", 100*c.Share)
	if c.Share > 0.995 {
		share = "all"
	}
	return fmt.Sprintf("%s is %s of the %s", strings.Join(parts, " with "), share, of.Noun())
}
