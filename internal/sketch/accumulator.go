package sketch

import (
	"encoding/binary"
	"slices"
	"sort"
)

// Accumulator is the union of many sketches and hashes, trimmed to a number of entries. The result does not depend on
// their order or grouping. Reset it before use.
//
// It collects what lies below theta and sorts now and then. As theta falls, ever less of each sketch is even read.
type Accumulator struct {
	entries int
	theta   uint64
	hashes  []uint64
	settled int // how many of the hashes are sorted and distinct
	spare   []uint64
	sorter  Sorter
}

// Reset empties the accumulator and keeps its memory.
func (a *Accumulator) Reset(entries int) {
	a.entries, a.theta, a.hashes, a.settled = entries, MaxTheta, a.hashes[:0], 0
}

// AddHash adds one user.
func (a *Accumulator) AddHash(hash uint64) {
	if hash != 0 && hash < a.theta {
		a.hashes = append(a.hashes, hash)
		a.settleIfFull()
	}
}

// Add adds a sketch.
func (a *Accumulator) Add(s Sketch) {
	a.theta = min(a.theta, s.Theta)
	hashes := s.below(a.theta)
	copy(a.extend(len(hashes)), hashes)
	a.settleIfFull()
}

// AddEncoded adds a serialized sketch.
func (a *Accumulator) AddEncoded(encoded []byte) error {
	theta, words, ok := peek(encoded)
	if !ok {
		s, err := Decode(encoded)
		if err == nil {
			a.Add(s)
		}
		return err
	}
	a.theta = min(a.theta, theta)
	hashes := a.extend(sort.Search(len(words)/8, func(i int) bool { return binary.LittleEndian.Uint64(words[8*i:]) >= a.theta }))
	var last uint64
	for i := range hashes {
		hashes[i] = binary.LittleEndian.Uint64(words[8*i:])
		if hashes[i] <= last {
			a.Reset(a.entries)
			return errDamaged
		}
		last = hashes[i]
	}
	a.settleIfFull()
	return nil
}

// extend makes room for n ascending hashes.
func (a *Accumulator) extend(n int) []uint64 {
	held := len(a.hashes)
	if held == 0 {
		a.settled = n
	}
	if held+n > cap(a.hashes) {
		a.hashes = slices.Grow(a.hashes, max(held+n, 4*Entries))
	}
	a.hashes = a.hashes[:held+n]
	return a.hashes[held:]
}

func (a *Accumulator) settleIfFull() {
	if len(a.hashes) >= 3*max(a.settled, Entries) {
		a.settle()
	}
}

func (a *Accumulator) settle() {
	if len(a.hashes) > a.settled {
		// Hashes that came before theta fell may lie above it.
		n := 0
		for _, hash := range a.hashes {
			a.hashes[n] = hash
			n += one(hash < a.theta)
		}
		a.spare = slices.Grow(a.spare[:0], cap(a.hashes))[:n]
		a.sorter.Sort(a.spare, a.hashes[:n], a.theta)
		a.hashes = Distinct(a.hashes, a.spare)
	}
	s := Sketch{Theta: a.theta, Hashes: Of(a.hashes).below(a.theta)}.Trim(a.entries)
	a.theta, a.hashes, a.settled = s.Theta, s.Hashes, len(s.Hashes)
}

// Sketch is the union so far. It is valid until the accumulator is next used.
func (a *Accumulator) Sketch() Sketch {
	a.settle()
	return Sketch{Theta: a.theta, Hashes: a.hashes}
}
