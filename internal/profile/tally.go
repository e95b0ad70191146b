package profile

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"tarn/internal/sketch"
)

const (
	// keptValues is how many values a tally counts at once. Up to that many, all its figures are exact.
	keptValues = 1 << 14
	// keptHashes gives the distinct count beyond that a relative standard error of 0.55%.
	keptHashes = 1 << 15
	// shownBytes is how much of a value is kept to show it.
	shownBytes = 80
)

// tally counts one column's values in bounded memory. Once it is full, it forgets the rarer half, as Space-Saving
// does: no frequent value is lost, and a count is short by at most the rows that came before its value was taken in.
type tally struct {
	values  int64
	entries []entry
	slots   []uint16 // an entry's index plus one
	texts   []byte
	// forgotten bounds the count of any value that has no entry.
	forgotten int64
	distinct  sketch.Accumulator
}

type entry struct {
	hash          uint64
	count, missed int64
	start         uint32
	size          uint8
	cut           bool
}

func newTally() *tally {
	t := &tally{slots: make([]uint16, 64)}
	t.distinct.Reset(keptHashes)
	return t
}

func (t *tally) add(value []byte, times int64) {
	t.values += times
	hash := xxh3.Hash(value)
	slot := t.slot(hash)
	if *slot != 0 {
		t.entries[*slot-1].count += times
		return
	}
	t.distinct.AddHash(hash >> 1)
	size := min(len(value), shownBytes)
	t.entries = append(t.entries, entry{hash, times, t.forgotten, uint32(len(t.texts)), uint8(size), size < len(value)})
	t.texts = append(t.texts, value[:size]...)
	*slot = uint16(len(t.entries))
	switch {
	case len(t.entries) > keptValues:
		t.forgetRare()
	case 4*len(t.entries) > len(t.slots):
		t.slots = make([]uint16, 4*len(t.slots))
		t.index()
	}
}

// slot is where a hash is, or else where it belongs.
func (t *tally) slot(hash uint64) *uint16 {
	for i, mask := hash, uint64(len(t.slots)-1); ; i++ {
		if slot := &t.slots[i&mask]; *slot == 0 || t.entries[*slot-1].hash == hash {
			return slot
		}
	}
}

func (t *tally) index() {
	for i, e := range t.entries {
		*t.slot(e.hash) = uint16(i + 1)
	}
}

func (t *tally) forgetRare() {
	var sample [127]int64
	for i := range sample {
		e := &t.entries[i*len(t.entries)/len(sample)]
		sample[i] = e.count + e.missed
	}
	slices.Sort(sample[:])
	t.forgotten = sample[len(sample)/2]
	kept, texts := t.entries[:0], t.texts[:0]
	for _, e := range t.entries {
		if e.count+e.missed > t.forgotten {
			text := t.text(e)
			e.start, texts = uint32(len(texts)), append(texts, text...)
			kept = append(kept, e)
		}
	}
	t.entries, t.texts = kept, texts
	clear(t.slots)
	t.index()
}

func (t *tally) text(e entry) []byte { return t.texts[e.start:][:e.size] }

// top are the n most frequent entries.
func (t *tally) top(n int) []entry {
	sorted := slices.SortedFunc(slices.Values(t.entries), func(a, b entry) int {
		return cmp.Or(cmp.Compare(b.count, a.count), slices.Compare(t.text(a), t.text(b)))
	})
	return sorted[:min(n, len(sorted))]
}

// estimate is the number of distinct values so far, and its bounds at 95%.
func (t *tally) estimate() (distinct, lower, upper int64, err error) {
	e, err := t.distinct.Sketch().Estimate()
	clamp := func(x float64) int64 { return min(int64(x+0.5), t.values) }
	return clamp(e.Size), clamp(e.Lower), clamp(e.Upper), err
}
