package wrangle

import (
	"cmp"
	"slices"

	"tarn/internal/schema"
)

const (
	sampledExtents     = 32
	sampledExtentBytes = 64 << 10
)

// Attributes are the text and boolean columns that deserve sketches: those that show few values, each of them often,
// in rows from all over the load. The fullest come first.
func (l *Layout) Attributes() ([]string, error) {
	type candidate struct {
		name   string
		count  int
		values map[string]bool
	}
	roles, candidates := l.Def.Roles, make([]candidate, len(l.Def.Columns))
	for i, c := range l.Def.Columns[:len(l.readings)] {
		if (c.Type == schema.Text || c.Type == schema.Bool) && c.Name != roles.User && c.Name != roles.App && c.Name != roles.Event {
			candidates[i] = candidate{name: c.Name, values: map[string]bool{}}
		}
	}
	err := l.wrangler.spool.sample(func(rows []byte, at int) {
		for end, next := at+rowSize(rows[at:]), at+rowHeader; next < end; {
			var header uint32
			var start int
			header, start, next = cellAt(rows, next)
			if i := l.columns[cellSlot(header)]; i >= 0 && candidates[i].values != nil && len(candidates[i].values) <= schema.MaxIndexedValues {
				if candidates[i].count++; !candidates[i].values[string(rows[start:next])] {
					candidates[i].values[string(rows[start:next])] = true
				}
			}
		}
	})
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
		return len(c.values) < 2 || len(c.values) > min(schema.MaxIndexedValues, c.count/4)
	})
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.count, a.count) })
	var names []string
	for _, c := range candidates[:min(len(candidates), schema.MaxIndexed)] {
		names = append(names, c.name)
	}
	return names, err
}

// sample visits the first rows of extents that are spread evenly over the partitions.
func (s *spool) sample(visit func(rows []byte, at int)) (err error) {
	var all Piece
	for _, partition := range s.partitions() {
		all.extents = append(all.extents, s.extents[partition]...)
	}
	var rows []byte
	for budget, i := int64(0), 0; i < len(all.extents); i++ {
		if budget += sampledExtents * sampledExtentBytes / int64(len(all.extents)); budget < min(all.extents[i].Size, sampledExtentBytes) {
			continue
		}
		extent := all.extents[i]
		extent.Size = min(extent.Size, budget)
		budget -= extent.Size
		if rows, err = s.read(Piece{Bytes: extent.Size, extents: append(all.extents[:0:0], extent)}, rows); err != nil {
			return err
		}
		for at := 0; at+rowHeader <= len(rows) && at+rowSize(rows[at:]) <= len(rows); at += rowSize(rows[at:]) {
			visit(rows[:len(rows)+padding], at)
		}
	}
	return nil
}
