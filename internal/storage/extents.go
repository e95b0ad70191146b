package storage

import (
	"cmp"
	"slices"
	"sort"
)

// Extent is a range of a file.
type Extent struct {
	Offset, Size int64
}

// End is the offset after the last byte.
func (e Extent) End() int64 { return e.Offset + e.Size }

// united sorts extents, and joins those that are at most gap bytes apart.
func united(extents []Extent, gap int64) (joined []Extent) {
	for _, e := range slices.SortedFunc(slices.Values(extents), func(a, b Extent) int { return cmp.Compare(a.Offset, b.Offset) }) {
		if last := len(joined) - 1; last >= 0 && e.Offset <= joined[last].End()+gap {
			joined[last].Size = max(joined[last].End(), e.End()) - joined[last].Offset
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

// appendLacking appends the parts of want that have, which is united, does not cover.
func appendLacking(lacking, have []Extent, want Extent) []Extent {
	at := want.Offset
	for _, h := range have[sort.Search(len(have), func(i int) bool { return have[i].End() > at }):] {
		if h.Offset >= want.End() {
			break
		}
		if h.Offset > at {
			lacking = append(lacking, Extent{at, h.Offset - at})
		}
		at = h.End()
	}
	if at < want.End() {
		lacking = append(lacking, Extent{at, want.End() - at})
	}
	return lacking
}
