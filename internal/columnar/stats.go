package columnar

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"tarn/internal/schema"
)

// boundBytes caps a text bound, so that long values do not swell footers and manifests.
const boundBytes = 64

// Stats describe the values of one column in a row group or a file.
type Stats struct {
	Type        schema.Type
	Nulls, NaNs int64
	Bytes       int64 // on disk

	bounded          bool
	low, high        int64
	lowText, topText []byte
}

func measure(v *Vector) Stats {
	s := Stats{Type: v.Type, Nulls: int64(len(v.Valid) - v.count())}
	switch {
	case v.count() == 0 || v.Type == schema.Binary:
	case v.Type == schema.Double:
		low, high := math.Inf(1), math.Inf(-1)
		for _, word := range v.Numbers {
			f := math.Float64frombits(uint64(word))
			if f < low {
				low = f
			}
			if f > high {
				high = f
			}
			if math.IsNaN(f) {
				s.NaNs++
			}
		}
		// Both formats want a zero bound to cover either sign.
		if low == 0 {
			low = math.Copysign(0, -1)
		}
		if high == 0 {
			high = 0
		}
		s.bounded, s.low, s.high = low <= high, int64(math.Float64bits(low)), int64(math.Float64bits(high))
	case v.Type.Fixed():
		s.bounded, s.low, s.high = true, slices.Min(v.Numbers), slices.Max(v.Numbers)
	default:
		low, high := v.Texts.At(0), v.Texts.At(0)
		for code := range int32(v.Texts.Len()) {
			text := v.Texts.At(code)
			if start := leading(text); start > leading(low) && start < leading(high) {
				continue
			}
			if bytes.Compare(text, low) < 0 {
				low = text
			} else if bytes.Compare(text, high) > 0 {
				high = text
			}
		}
		s.bounded, s.lowText, s.topText = true, bytes.Clone(shorten(low)), ceiling(high)
	}
	return s
}

// leading is a text's first eight bytes as a number that sorts as they do.
func leading(text []byte) uint64 {
	if len(text) >= 8 {
		return binary.BigEndian.Uint64(text)
	}
	var padded [8]byte
	copy(padded[:], text)
	return binary.BigEndian.Uint64(padded[:])
}

func (s *Stats) merge(other Stats) {
	s.Nulls += other.Nulls
	s.NaNs += other.NaNs
	s.Bytes += other.Bytes
	if !other.bounded {
		return
	}
	if !s.bounded || s.less(other.low, s.low) || bytes.Compare(other.lowText, s.lowText) < 0 {
		s.low, s.lowText = other.low, other.lowText
	}
	if !s.bounded || s.less(s.high, other.high) || bytes.Compare(s.topText, other.topText) < 0 {
		s.high, s.topText = other.high, other.topText
	}
	s.bounded = true
}

func (s *Stats) less(a, b int64) bool {
	if s.Type == schema.Double {
		return math.Float64frombits(uint64(a)) < math.Float64frombits(uint64(b))
	}
	return a < b
}

// Bounds are values that none is below or above, NaN aside, in the binary form that Parquet and Iceberg share.
func (s *Stats) Bounds() (low, high []byte, ok bool) {
	if !s.Type.Fixed() {
		return append([]byte{}, s.lowText...), append([]byte{}, s.topText...), s.bounded
	}
	return appendPlain(nil, s.Type, s.low), appendPlain(nil, s.Type, s.high), s.bounded
}

func appendPlain(dst []byte, t schema.Type, value int64) []byte {
	switch t {
	case schema.Bool:
		return append(dst, byte(value))
	case schema.Date:
		return binary.LittleEndian.AppendUint32(dst, uint32(value))
	default:
		return binary.LittleEndian.AppendUint64(dst, uint64(value))
	}
}

func shorten(text []byte) []byte {
	if len(text) <= boundBytes {
		return text
	}
	end := boundBytes
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}

// ceiling is a short text that is not below text.
func ceiling(text []byte) []byte {
	for prefix := shorten(text); len(prefix) > 0 && len(prefix) < len(text); {
		last, size := utf8.DecodeLastRune(prefix)
		prefix = prefix[:len(prefix)-size]
		if utf8.ValidRune(last + 1) {
			return utf8.AppendRune(bytes.Clone(prefix), last+1)
		}
	}
	return bytes.Clone(text)
}
