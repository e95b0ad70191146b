package attribution

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// span is the times from first to last, both included, in microseconds.
type span struct{ first, last int64 }

// spans are in order, and do not overlap.
type spans []span

// times hold all the rows that have changed in a table.
func (c changes) times(s side) (all spans) {
	for _, f := range slices.Concat(c.added, c.thinned) {
		all = append(all, s.times(f))
	}
	for _, partition := range c.unknown {
		if s.Def.Partition == schema.Unpartitioned {
			return spans{{math.MinInt64 / 4, math.MaxInt64 / 4}}
		}
		all = append(all, span{s.Def.Partition.Start(partition).UnixMicro(), s.Def.Partition.Start(partition+1).UnixMicro() - 1})
	}
	return all.widened(0, 0)
}

// times are those of a file's rows.
func (s side) times(f *lake.File) span {
	first, last, _ := f.Times(s.time.ID) // every row has one
	return span{first, last}
}

// widened moves each span's ends out, and joins those that then overlap. It takes them in any order.
func (all spans) widened(before, after int64) (joined spans) {
	for _, s := range slices.SortedFunc(slices.Values(all), func(a, b span) int { return cmp.Compare(a.first, b.first) }) {
		s = span{s.first - before, s.last + after}
		if n := len(joined) - 1; n >= 0 && s.first <= joined[n].last+1 {
			joined[n].last = max(joined[n].last, s.last)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// files lists those of a table that may have rows in the spans.
func (all spans) files(s side) []*lake.File {
	if len(all) == 0 {
		return nil
	}
	between := s.Prune(lake.And{
		lake.Compare{Column: s.time, Op: lake.GreaterEqual, Value: lake.Value{Int: all[0].first}},
		lake.Compare{Column: s.time, Op: lake.LessEqual, Value: lake.Value{Int: all[len(all)-1].last}},
	})
	return slices.DeleteFunc(slices.Clone(between), func(f *lake.File) bool {
		own := s.times(f)
		next := sort.Search(len(all), func(i int) bool { return all[i].last >= own.first })
		return next == len(all) || all[next].first > own.last
	})
}

// hold is the SQL condition for a time in the spans. It is a binary search, since there may be a span for each day.
func (all spans) hold(micros string) string {
	switch half := len(all) / 2; len(all) {
	case 0:
		return "false"
	case 1:
		return fmt.Sprintf("(%s BETWEEN %d AND %d)", micros, all[0].first, all[0].last)
	default:
		return fmt.Sprintf("CASE WHEN %s < %d THEN %s ELSE %s END", micros, all[half].first, all[:half].hold(micros), all[half:].hold(micros))
	}
}
