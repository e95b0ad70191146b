// Package sketch builds and combines Theta sketches that Apache DataSketches reads as its own.
//
// A sketch is a sorted slice of hashes, so set operations are merges and a part below some theta is a prefix.
package sketch

import (
	"math"
	"slices"

	"github.com/twmb/murmur3"
)

const (
	// Seed is the default of DataSketches, which Druid, Spark, BigQuery and Trino use too.
	Seed = 9001
	// Entries is how many hashes a stored sketch keeps. Its relative standard error is 0.78%.
	Entries = 16384
	// MaxTheta is the theta of a sketch that holds every hash of its set.
	MaxTheta = math.MaxInt64
)

// Hash is the hash of a user id. It is 0, which no sketch holds, for the empty id.
func Hash(id []byte) uint64 {
	if len(id) == 0 {
		return 0
	}
	first, _ := murmur3.SeedSum128(Seed, Seed, id)
	return first >> 1
}

// Sketch holds those hashes of a set that are below Theta, ascending. Sketches may share hashes, so none is changed.
type Sketch struct {
	Theta  uint64
	Hashes []uint64
}

// Of is the exact sketch of distinct, ascending hashes.
func Of(hashes []uint64) Sketch { return Sketch{Theta: MaxTheta, Hashes: hashes} }

// Exact reports whether the sketch holds its whole set.
func (s Sketch) Exact() bool { return s.Theta == MaxTheta }

// Trim keeps at most this many hashes.
func (s Sketch) Trim(entries int) Sketch {
	if len(s.Hashes) <= entries {
		return s
	}
	return Sketch{Theta: s.Hashes[entries], Hashes: s.Hashes[:entries]}
}

func (s Sketch) below(theta uint64) []uint64 {
	end, _ := slices.BinarySearch(s.Hashes, theta)
	return s.Hashes[:end]
}

// Union is the sketch of what is in either set. Like the other operations, it does not trim.
func (s Sketch) Union(other Sketch) Sketch {
	theta := min(s.Theta, other.Theta)
	a, b := s.below(theta), other.below(theta)
	out := make([]uint64, 0, len(a)+len(b))
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		x, y := a[i], b[j]
		out = append(out, min(x, y))
		i, j = i+one(x <= y), j+one(y <= x)
	}
	return Sketch{Theta: theta, Hashes: append(append(out, a[i:]...), b[j:]...)}
}

// Intersect is the sketch of what is in both sets.
func (s Sketch) Intersect(other Sketch) Sketch {
	if other.decidedBy(s) {
		s, other = other, s
	}
	return s.filter(other, true)
}

// Except is the sketch of what is in this set and not in the other.
func (s Sketch) Except(other Sketch) Sketch { return s.filter(other, false) }

// decidedBy reports whether the other sketch can tell, for every member of this set, whether it has it.
func (s Sketch) decidedBy(other Sketch) bool {
	return s.Exact() && len(s.below(other.Theta)) == len(s.Hashes)
}

// filter keeps the hashes that the other sketch shares, or those that it does not.
func (s Sketch) filter(other Sketch, shared bool) Sketch {
	theta := min(s.Theta, other.Theta)
	if s.decidedBy(other) {
		theta = MaxTheta
	}
	a, b := s.below(theta), other.Hashes
	out := make([]uint64, len(a))
	i, j, n := 0, 0, 0
	for i < len(a) && j < len(b) {
		x, y := a[i], b[j]
		out[n] = x
		if shared {
			n += one(x == y)
		} else {
			n += one(x < y)
		}
		i, j = i+one(x <= y), j+one(y <= x)
	}
	if !shared {
		n += copy(out[n:], a[i:])
	}
	return Sketch{Theta: theta, Hashes: out[:n]}
}

// one compiles without a branch, which on random hashes would be mispredicted half of the time.
func one(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
