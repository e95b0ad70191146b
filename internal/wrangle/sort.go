package wrangle

import (
	"bytes"
	"math"
	"math/bits"
	"slices"

	"tarn/internal/columnar"
)

// sortedRow is a row of a piece.
type sortedRow struct {
	key    uint64
	number uint32
	at     uint32
}

// sortKey is a text column that rows are sorted by.
type sortKey struct {
	values *columnar.Vector // only its dictionary is used
	codes  []int32          // by row number, plus one; zero is null
}

// sorter orders a piece's rows by some text columns and then by time, with counting sorts from the last key to the first.
type sorter struct {
	keys         []sortKey
	keyOf        [maxSlots]int8 // by slot, plus one
	byTime       bool
	dictionaries *columnar.Batch
	rows, spare  []sortedRow
	counts       []uint32
	text         []byte
}

func newSorter(l *Layout) *sorter {
	s := &sorter{dictionaries: columnar.NewBatch(l.Def.Columns)}
	for _, name := range l.Def.Roles.Order() {
		if name == l.Def.Roles.Time {
			s.byTime = true
			break
		}
		column := l.Def.Index(name)
		s.keys = append(s.keys, sortKey{values: &s.dictionaries.Vectors[column]})
		s.dictionaries.Vectors[column].Texts.Exact = true
		for slot, to := range l.columns {
			if int(to) == column {
				s.keyOf[slot] = int8(len(s.keys))
			}
		}
	}
	return s
}

// sort lists the rows in order, without those of omitted origins. rows has padding after size bytes.
func (s *sorter) sort(rows []byte, size int, omitted []bool) []sortedRow {
	s.dictionaries.Reset()
	s.rows = s.rows[:0]
	for i := range s.keys {
		s.keys[i].codes = s.keys[i].codes[:0]
	}
	earliest, latest := int64(math.MaxInt64), int64(math.MinInt64)
	for at := 0; at < size; at += rowSize(rows[at:]) {
		row := rows[at:]
		if omitted[rowSource(row)] {
			continue
		}
		micros := rowTime(row)
		earliest, latest = min(earliest, micros), max(latest, micros)
		s.readKeys(rows, at+rowHeader, at+rowSize(row))
		s.rows = append(s.rows, sortedRow{key: uint64(micros), number: uint32(len(s.rows)), at: uint32(at)})
	}
	if s.byTime && len(s.rows) > 0 {
		for i := range s.rows {
			s.rows[i].key -= uint64(earliest)
		}
		s.sortByKey(uint64(latest - earliest))
	}
	// The ranks of two columns fit in one key, and usually in one digit.
	for _, pair := range slices.Backward(slices.Collect(slices.Chunk(s.keys, 2))) {
		count := uint64(1)
		for k, key := range pair {
			ranks := rank(&key.values.Texts)
			scale := uint64(k * len(ranks))
			for i := range s.rows {
				s.rows[i].key = s.rows[i].key*scale + ranks[key.codes[s.rows[i].number]]
			}
			count *= uint64(len(ranks))
		}
		s.sortByKey(count - 1)
	}
	return s.rows
}

func (s *sorter) readKeys(rows []byte, next, end int) {
	for i := range s.keys {
		s.keys[i].codes = append(s.keys[i].codes, 0)
	}
	for missing := len(s.keys); missing > 0 && next < end; {
		var header uint32
		var start int
		header, start, next = cellAt(rows, next)
		if i := s.keyOf[cellSlot(header)]; i > 0 {
			value, key := rows[start:next], &s.keys[i-1]
			if cellKind(header) > kindLoose {
				s.text = appendText(s.text[:0], cellKind(header), value)
				value = s.text
			}
			key.codes[len(s.rows)] = key.values.Texts.Add(value) + 1
			missing--
		}
	}
}

// rank gives each code plus one its place in byte order, after null.
func rank(d *columnar.Dictionary) []uint64 {
	codes := make([]int32, d.Len())
	for i := range codes {
		codes[i] = int32(i)
	}
	slices.SortFunc(codes, func(a, b int32) int { return bytes.Compare(d.At(a), d.At(b)) })
	ranks := make([]uint64, d.Len()+1)
	for place, code := range codes {
		ranks[code+1] = uint64(place + 1)
	}
	return ranks
}

// sortByKey is a stable radix sort of keys up to largest.
func (s *sorter) sortByKey(largest uint64) {
	size := bits.Len64(largest)
	if size == 0 {
		return
	}
	// Wide digits save passes, but their counters must not outnumber the rows.
	widest := min(13, max(4, bits.Len(uint(len(s.rows)))-1))
	passes := (size + widest - 1) / widest
	width := uint((size + passes - 1) / passes)
	mask := uint64(1)<<width - 1
	s.spare = slices.Grow(s.spare[:0], len(s.rows))[:len(s.rows)]
	for shift := uint(0); shift < uint(size); shift += width {
		s.counts = append(s.counts[:0], make([]uint32, mask+1)...)
		counts := s.counts
		for _, row := range s.rows {
			counts[row.key>>(shift&63)&mask]++
		}
		var place uint32
		for digit, count := range counts {
			counts[digit], place = place, place+count
		}
		spare := s.spare
		for _, row := range s.rows {
			digit := row.key >> (shift & 63) & mask
			spare[counts[digit]] = row
			counts[digit]++
		}
		s.rows, s.spare = spare, s.rows
	}
}
