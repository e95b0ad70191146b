package audience

import (
	"math"

	"tarn/internal/sketch"
)

// Size is a number of users. The true one lies from Lower to Upper about 95% of the time.
type Size struct {
	Estimate int64 `json:"estimate"`
	Lower    int64 `json:"lower"`
	Upper    int64 `json:"upper"`
	Exact    bool  `json:"exact"`
}

func exactly(n int64) Size { return Size{Estimate: n, Lower: n, Upper: n, Exact: true} }

// spread is the distance to the further bound, as a share of the estimate.
func (s Size) spread() float64 {
	return float64(max(s.Upper-s.Estimate, s.Estimate-s.Lower)) / float64(max(s.Estimate, 1))
}

// Misses reports whether a bound lies further from the estimate than a share of it.
func (s Size) Misses(goal float64) bool { return s.spread() > goal }

// users is a sketch, and what is certain about the size of its set. With a theta of 0, the sketch says nothing.
type users struct {
	sketch.Sketch
	least, most float64
}

func known(s sketch.Sketch, least, most float64) users {
	held := float64(len(s.Hashes))
	if s.Exact() {
		return users{s, held, held}
	}
	return users{s, max(least, held), most}
}

func combine(op Op, a, b users) users {
	switch op {
	case Union:
		return known(a.Union(b.Sketch), max(a.least, b.least), a.most+b.most)
	case Intersect:
		return known(a.Intersect(b.Sketch), 0, min(a.most, b.most))
	default:
		return known(a.Except(b.Sketch), a.least-b.most, a.most)
	}
}

func (u users) size() (Size, error) {
	e, err := sketch.Estimate{Size: (u.least + u.most) / 2, Upper: u.most}, error(nil)
	if u.Theta != 0 {
		e, err = u.Estimate()
	}
	whole := func(size float64) int64 { return int64(min(max(size, u.least), u.most)) }
	return Size{
		Estimate: whole(math.Round(e.Size)), Lower: whole(math.Floor(e.Lower)), Upper: whole(math.Ceil(e.Upper)),
		Exact: u.least == u.most,
	}, err
}

// share is the part of all hashes that lies below a theta.
func share(theta uint64) float64 { return float64(theta) / sketch.MaxTheta }

// shareNeeded is the theta, as a share, at which the bounds can be expected to meet a goal.
// With n users and a share p, two deviations are 2·√((1-p)/(n·p)) of n.
func (s Size) shareNeeded(goal float64) float64 {
	const margin = 1.1 // the upper bound lies a little further out
	return 1 / (1 + float64(s.Lower)*goal*goal/(4*margin))
}
