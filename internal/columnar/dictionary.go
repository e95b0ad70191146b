package columnar

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"
)

// Dictionary numbers byte strings. Once most of them turn out to differ it stops looking for repeats, since the
// search then costs more than it saves; see Exact. The zero value is ready to use.
type Dictionary struct {
	// Exact keeps the search on, so that equal strings always have equal codes.
	Exact bool

	data  []byte
	ends  []uint32
	slots []slot
	added int
	plain bool // it has stopped looking, and stays so across resets
}

// slot holds a short string whole, so that a hit reads nothing else. For a long one it holds a hash.
type slot struct {
	low, high uint64
	size      uint32
	code      int32 // plus one; zero is a free slot
}

const (
	inlineBytes = 16
	// trialEntries is the size at which a dictionary must have met enough repeats to go on.
	trialEntries = 8192
)

// Len is the number of entries.
func (d *Dictionary) Len() int { return len(d.ends) }

// Bytes is the size of all entries.
func (d *Dictionary) Bytes() int { return len(d.data) }

// Reserve makes room for entries of this many more bytes.
func (d *Dictionary) Reserve(size int) {
	if d.data == nil { // unlike Grow, make leaves new pages untouched
		d.data = make([]byte, 0, size)
	}
	d.data = slices.Grow(d.data, size)
}

// At is the entry with this code. It is valid until the batch is reset.
func (d *Dictionary) At(code int32) []byte {
	if code == 0 {
		return d.data[:d.ends[0]]
	}
	return d.data[d.ends[code-1]:d.ends[code]]
}

// Add returns the code of value. It is quickest when value has 16 bytes of capacity.
func (d *Dictionary) Add(value []byte) int32 {
	if d.plain {
		return d.push(value)
	}
	d.added++
	if d.slots == nil {
		d.slots = make([]slot, 64)
	}
	var low, high uint64
	size := len(value)
	if size > inlineBytes {
		low = xxh3.Hash(value)
	} else {
		wide := value
		if cap(value) < inlineBytes {
			var padded [inlineBytes]byte
			wide = padded[:copy(padded[:], value)]
		}
		wide = wide[:inlineBytes]
		low = binary.LittleEndian.Uint64(wide) & masks[size][0]
		high = binary.LittleEndian.Uint64(wide[8:]) & masks[size][1]
	}
	mask := uint64(len(d.slots) - 1)
	for i := mix(low, high) & mask; ; i = (i + 1) & mask {
		s := &d.slots[i]
		if s.code == 0 {
			code := d.push(value)
			*s = slot{low: low, high: high, size: uint32(size), code: code + 1}
			d.rebalance()
			return code
		}
		if s.low == low && s.high == high && s.size == uint32(size) &&
			(size <= inlineBytes || bytes.Equal(d.At(s.code-1), value)) {
			return s.code - 1
		}
	}
}

func (d *Dictionary) push(value []byte) int32 {
	d.data = append(d.data, value...)
	d.ends = append(d.ends, uint32(len(d.data)))
	return int32(len(d.ends) - 1)
}

// rebalance keeps the slots at most a quarter full, since a second probe costs a mispredicted branch.
func (d *Dictionary) rebalance() {
	entries := len(d.ends)
	if entries%trialEntries == 0 && !d.Exact && entries*2 > d.added {
		d.plain, d.slots = true, nil
		return
	}
	if entries*4 <= len(d.slots) {
		return
	}
	old := d.slots
	d.slots = make([]slot, 2*len(old))
	clear(d.slots) // a new page that is read before it is written faults twice, and the second time stops every core
	mask := uint64(len(d.slots) - 1)
	for _, s := range old {
		if s.code != 0 {
			i := mix(s.low, s.high) & mask
			for d.slots[i].code != 0 {
				i = (i + 1) & mask
			}
			d.slots[i] = s
		}
	}
}

func (d *Dictionary) reset() {
	if len(d.ends)*64 < len(d.slots) {
		d.slots = nil // clearing a table that an earlier, larger batch needed would cost more than this one did
	}
	clear(d.slots)
	d.data, d.ends, d.added = d.data[:0], d.ends[:0], 0
}

func mix(low, high uint64) uint64 {
	a, b := bits.Mul64(low^0x9e3779b97f4a7c15, high^0xd6e8feb86659fd93)
	return a ^ b
}

// masks[n] keeps the first n bytes of two words.
var masks = func() (m [inlineBytes + 1][2]uint64) {
	for n := range m {
		m[n] = [2]uint64{1<<(8*min(n, 8)) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return m
}()
