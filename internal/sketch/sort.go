package sketch

import (
	"math/bits"
	"slices"
)

// Sorter sorts evenly spread numbers, such as hashes, in linear time. The zero value is ready to use.
type Sorter struct {
	starts []uint32
}

// Sort puts the numbers of src, none of which is above limit, into dst in ascending order.
// It deals them into buckets of about one number by their top bits, and an insertion sort does the rest.
func (s *Sorter) Sort(dst, src []uint64, limit uint64) {
	dst = dst[:len(src)]
	shift := uint(max(0, bits.Len64(limit)-bits.Len(uint(len(src)))-1)) & 63
	buckets := int(limit>>shift) + 1
	s.starts = slices.Grow(s.starts[:0], buckets)
	starts := s.starts[:buckets]
	clear(starts)
	for _, v := range src {
		starts[v>>shift]++
	}
	var sum uint32
	for i, count := range starts {
		starts[i] = sum
		sum += count
	}
	for _, v := range src {
		at := starts[v>>shift]
		dst[at], starts[v>>shift] = v, at+1
	}
	// Two very active users in one bucket would make the insertion sort quadratic.
	moves := 16 * len(dst)
	for i := 1; i < len(dst); i++ {
		v, j := dst[i], i
		if dst[i-1] <= v {
			continue
		}
		for ; j > 0 && dst[j-1] > v; j-- {
			dst[j] = dst[j-1]
		}
		dst[j] = v
		if moves -= i - j; moves < 0 {
			slices.Sort(dst)
			return
		}
	}
}

// Distinct copies ascending hashes to dst without their repeats, and returns that part of it. The two may be the same.
func Distinct(dst, sorted []uint64) []uint64 {
	var last uint64
	n := 0
	for _, hash := range sorted {
		dst[n] = hash
		n += one(hash != last)
		last = hash
	}
	return dst[:n]
}
