package lake

import (
	"cmp"
	"maps"
	"slices"

	"github.com/apache/iceberg-go"
)

// fileStats holds the ColumnStats of a file in two allocations, since a table may have very many files.
type fileStats struct {
	columns []packedStats // by field id
	bounds  []byte
}

type packedStats struct {
	id                 int32
	low, high, end     int32 // in bounds; all are -1 for none
	nulls, nans, bytes int64
}

func packStats(byID map[int]ColumnStats) *fileStats {
	size := 0
	for _, s := range byID {
		size += len(s.Low) + len(s.High)
	}
	packed := &fileStats{columns: make([]packedStats, 0, len(byID)), bounds: make([]byte, 0, size)}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		s := byID[id]
		c := packedStats{id: int32(id), low: -1, high: -1, end: -1, nulls: s.Nulls, nans: s.NaNs, bytes: s.Bytes}
		if s.Low != nil && s.High != nil {
			c.low = int32(len(packed.bounds))
			packed.bounds = append(append(packed.bounds, s.Low...), s.High...)
			c.high, c.end = c.low+int32(len(s.Low)), int32(len(packed.bounds))
		}
		packed.columns = append(packed.columns, c)
	}
	return packed
}

func listedStats(data iceberg.DataFile) *fileStats {
	sizes, nulls, nans, lows, highs := data.ColumnSizes(), data.NullValueCounts(), data.NaNValueCounts(), data.LowerBoundValues(), data.UpperBoundValues()
	byID := make(map[int]ColumnStats, len(sizes))
	for id, size := range sizes {
		s := ColumnStats{Nulls: nulls[id], NaNs: nans[id], Bytes: size}
		if low, bounded := lows[id]; bounded {
			s.Low, s.High = orEmpty(low), orEmpty(highs[id])
		}
		byID[id] = s
	}
	return packStats(byID)
}

// orEmpty tells a bound that is the empty text from none.
func orEmpty(bound []byte) []byte {
	if bound == nil {
		return []byte{}
	}
	return bound
}

func (s *fileStats) find(id int) (ColumnStats, bool) {
	i, found := slices.BinarySearchFunc(s.columns, id, func(c packedStats, id int) int { return cmp.Compare(int(c.id), id) })
	if !found {
		return ColumnStats{}, false
	}
	return s.unpack(s.columns[i]), true
}

func (s *fileStats) unpack(c packedStats) ColumnStats {
	stats := ColumnStats{Nulls: c.nulls, NaNs: c.nans, Bytes: c.bytes}
	if c.low >= 0 {
		stats.Low, stats.High = s.bounds[c.low:c.high:c.high], s.bounds[c.high:c.end:c.end]
	}
	return stats
}

func (f *File) setStats(byID map[int]ColumnStats) {
	packed := packStats(byID)
	f.stats = func() *fileStats { return packed }
}
