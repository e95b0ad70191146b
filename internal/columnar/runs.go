package columnar

import (
	"encoding/binary"
	"math/bits"
)

// runs moves forward through Parquet's hybrid of repeated and bit-packed values.
type runs struct {
	width int
	rest  []byte

	// The current run has the values from start to end: those in packed, or else one that repeats.
	start, end int
	packed     []byte
	repeated   int
	// ones counts the levels of 1 before the place counted.
	ones, counted int
}

// at is the value at a place, which is not before the last one asked for.
func (r *runs) at(place int) (value int, ok bool) {
	for place >= r.end {
		if r.width == 1 {
			r.onesBefore(r.end)
		}
		if !r.next() {
			return 0, false
		}
	}
	if r.packed == nil {
		return r.repeated, true
	}
	bit := (place - r.start) * r.width
	return int(word(r.packed[bit/8:]) >> (bit % 8) & (1<<r.width - 1)), true
}

func (r *runs) next() bool {
	header, n := binary.Uvarint(r.rest)
	if n <= 0 || header >= 1<<32 {
		return false
	}
	count, size, packed := int(header>>1), (r.width+7)/8, header&1 == 1
	if packed {
		count, size = count*8, count*r.width
	}
	if size > len(r.rest)-n {
		return false
	}
	body := r.rest[n : n+size]
	r.start, r.end, r.rest, r.packed = r.end, r.end+count, r.rest[n+size:], body
	if !packed {
		r.packed, r.repeated = nil, int(word(body))
	}
	return true
}

// onesBefore counts the values of 1 before a place in the current run, or its end. The width is 1.
func (r *runs) onesBefore(place int) int {
	if r.packed == nil {
		r.ones, r.counted = r.ones+r.repeated*(place-r.counted), place
	}
	for r.counted < place {
		bit := r.counted - r.start
		step := min(place-r.counted, 56)
		r.ones += bits.OnesCount64(word(r.packed[bit/8:]) >> (bit % 8) & (1<<step - 1))
		r.counted += step
	}
	return r.ones
}

// word is the first eight bytes, or as many as there are, as a little-endian number.
func word(src []byte) uint64 {
	var padded [8]byte
	copy(padded[:], src)
	return binary.LittleEndian.Uint64(padded[:])
}
