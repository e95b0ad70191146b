package sketch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/datasketches-go/theta"
)

// Serial version 3 of a compact sketch is little-endian words of 8 bytes:
//
//	preamble words, 3, family, 0, 0, flags, seed hash (2 bytes)
//	count (4 bytes), unused   unless the sketch is exact and has at most one hash
//	theta                     unless the sketch is exact
//	the hashes
const (
	serialVersion = 3
	compactFamily = 3
	orderedFlags  = 0b11010 // read-only, compact, ordered
	emptyFlag     = 0b00100
	seedHash      = 0x93cc // of Seed
)

var (
	errDamaged   = errors.New("the sketch is damaged")
	errOtherSeed = fmt.Errorf("the sketch was made with another seed than %d, so its users cannot be matched with others", Seed)
)

// Append appends the sketch in serial version 3.
func (s Sketch) Append(dst []byte) []byte {
	var preamble, flags byte = 2, orderedFlags
	switch {
	case !s.Exact():
		preamble = 3
	case len(s.Hashes) == 0:
		preamble, flags = 1, flags|emptyFlag
	case len(s.Hashes) == 1:
		preamble = 1
	}
	dst = binary.LittleEndian.AppendUint16(append(dst, preamble, serialVersion, compactFamily, 0, 0, flags), seedHash)
	for _, word := range []uint64{uint64(len(s.Hashes)), s.Theta}[:preamble-1] {
		dst = binary.LittleEndian.AppendUint64(dst, word)
	}
	start, size := len(dst), 8*len(s.Hashes)
	dst = slices.Grow(dst, size)[:start+size]
	for i, hash := range s.Hashes {
		binary.LittleEndian.PutUint64(dst[start+8*i:], hash)
	}
	return dst
}

// peek finds the hashes of a sketch in the form that Append writes, without copying them.
func peek(encoded []byte) (limit uint64, words []byte, ok bool) {
	if len(encoded) < 16 || encoded[1] != serialVersion || encoded[2] != compactFamily || encoded[5] != orderedFlags ||
		binary.LittleEndian.Uint16(encoded[6:]) != seedHash {
		return 0, nil, false
	}
	size := 8 * int(binary.LittleEndian.Uint32(encoded[8:]))
	switch {
	case encoded[0] == 1 && len(encoded) == 16:
		return MaxTheta, encoded[8:], true
	case encoded[0] == 2 && len(encoded) == 16+size:
		return MaxTheta, encoded[16:], true
	case encoded[0] == 3 && len(encoded) == 24+size:
		limit = binary.LittleEndian.Uint64(encoded[16:])
		return limit, encoded[24:], limit != 0 && limit <= MaxTheta
	}
	return 0, nil, false
}

// Decode reads a compact sketch of serial version 1 to 4. It refuses one with another seed.
func Decode(encoded []byte) (Sketch, error) {
	// The library reads past a short preamble, and believes any count of hashes that take no bits.
	if len(encoded) < 8 || len(encoded) < 8*int(encoded[0]) || encoded[0] == 0 ||
		encoded[1] == 1 && encoded[0] != 3 || encoded[1] == 4 && (encoded[3] == 0 || encoded[3] > 63) {
		return Sketch{}, errDamaged
	}
	compact, err := theta.Decode(encoded, Seed)
	if err != nil && encoded[1] >= 2 && encoded[1] <= 4 && encoded[2] == compactFamily && binary.LittleEndian.Uint16(encoded[6:]) != seedHash {
		return Sketch{}, errOtherSeed
	} else if err != nil {
		return Sketch{}, fmt.Errorf("%w, or is no compact Theta sketch: %w", errDamaged, err)
	}
	s := Sketch{Theta: compact.Theta64(), Hashes: slices.Collect(compact.All())}
	if compact.IsOrdered() && !slices.IsSorted(s.Hashes) {
		return Sketch{}, errDamaged
	}
	slices.Sort(s.Hashes)
	n := len(s.Hashes)
	if s.Theta == 0 || s.Theta > MaxTheta || len(Distinct(s.Hashes, s.below(s.Theta))) != n {
		return Sketch{}, errDamaged
	}
	return s, nil
}

// Estimate is a set's size, and bounds that hold the true size about 95% of the time.
type Estimate struct {
	Size, Lower, Upper float64
}

// Estimate gives the size of the sketch's set. With no hashes and theta below 1, its upper bound is above 0.
func (s Sketch) Estimate() (Estimate, error) {
	const deviations = 2
	// The library keeps its bounds to itself, behind its own sketch types.
	wrapped, err := theta.WrapCompactSketch(s.Append(nil), Seed)
	if err != nil {
		return Estimate{}, err
	}
	lower, lowerErr := wrapped.LowerBound(deviations)
	upper, upperErr := wrapped.UpperBound(deviations)
	return Estimate{Size: wrapped.Estimate(), Lower: lower, Upper: upper}, errors.Join(lowerErr, upperErr)
}
