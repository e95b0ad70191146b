package derive

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"
	"unsafe"

	"tarn/internal/columnar"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// block is the rows of one batch that have a user, as hashes and attribute codes. That is about a third of the size of
// their sketches.
type block struct {
	hashes []uint64
	attrs  []attribute // one for each indexed column
}

// attribute has a code for each row of a block, in one of two widths. A code is an index into values, and 0 is null.
type attribute struct {
	values []label
	narrow []uint8
	wide   []uint32
}

// run is rows of a block that have one app, event and day, sorted by hash.
type run struct {
	app, event label
	day, month int32
	start, end int32
	block      *block
}

// footprint is the memory that a block and its runs take until they are written, with the room to split its hashes.
func footprint(b *block, runs []run) int {
	size := 2*8*cap(b.hashes) + len(runs)*(2*int(unsafe.Sizeof(run{}))+int(unsafe.Sizeof(piece{}))+labelBytes)
	for _, a := range b.attrs {
		size += len(a.narrow) + 4*len(a.wide) + len(a.values)*(labelBytes+int(unsafe.Sizeof(piece{})))
	}
	return size
}

// cutter turns batches into runs. It is all scratch memory.
type cutter struct {
	userHashes, keys, sorted []uint64
	order                    []int32 // for each row of the block, its row in the batch
	users, apps, events      []int32
	attrs                    []int32
	sorter                   sketch.Sorter
}

var cutters = sync.Pool{New: func() any { return new(cutter) }}

// vectors are the columns of a batch that a recipe reads. One that the source lacks is nil.
type vectors struct {
	rows                   int
	time, user, app, event *columnar.Vector
	indexed                []*columnar.Vector
}

// cut is right for rows in any order, and quick when those of one app, event and day lie together.
func (c *cutter) cut(v vectors, cal calendar) (*block, []run) {
	c.userHashes = append(c.userHashes[:0], 0) // for null
	for code := range int32(v.user.Texts.Len()) {
		c.userHashes = append(c.userHashes, sketch.Hash(v.user.Texts.At(code)))
	}
	users, apps, events := rowCodes(v.user, v.rows, &c.users), rowCodes(v.app, v.rows, &c.apps), rowCodes(v.event, v.rows, &c.events)
	appLabels, eventLabels := labels(v.app), labels(v.event)
	days := dayFinder{calendar: cal}
	b := &block{hashes: make([]uint64, 0, v.rows)}
	c.order = c.order[:0]
	var runs []run
	for start, end := 0, 1; start < v.rows; start, end = end, end+1 {
		day := days.find(v.instant(start))
		for end < v.rows && apps[end] == apps[start] && events[end] == events[start] && day.holds(v.instant(end)) {
			end++
		}
		first := len(b.hashes)
		if c.sortRows(b, users[:end], start); len(b.hashes) > first {
			runs = append(runs, run{
				app: appLabels[apps[start]+1], event: eventLabels[events[start]+1], day: day.number, month: day.month,
				start: int32(first), end: int32(len(b.hashes)), block: b,
			})
		}
	}
	for _, column := range v.indexed {
		a, codes := attribute{values: labels(column)}, rowCodes(column, v.rows, &c.attrs)
		switch {
		case len(a.values) == 1:
		case len(a.values) <= 1<<8:
			a.narrow = gather[uint8](codes, c.order)
		default:
			a.wide = gather[uint32](codes, c.order)
		}
		b.attrs = append(b.attrs, a)
	}
	return b, runs
}

func (v *vectors) instant(row int) int64 {
	if v.time == nil {
		return 0
	}
	return v.time.Numbers[row]
}

// sortRows appends the rows from start on that have a user, in the order of their hashes.
func (c *cutter) sortRows(b *block, users []int32, start int) {
	// A key is a hash with its row in the lowest bits, so that sorting moves one word.
	rowMask := uint64(1)<<bits.Len(uint(len(users))) - 1
	keys, userHashes := c.keys[:0], c.userHashes
	for row := start; row < len(users); row++ {
		if hash := userHashes[users[row]+1]; hash != 0 {
			keys = append(keys, hash&^rowMask|uint64(row))
		}
	}
	c.keys, c.sorted = keys, slices.Grow(c.sorted[:0], len(keys))[:len(keys)]
	c.sorter.Sort(c.sorted, keys, sketch.MaxTheta)
	first := len(b.hashes)
	b.hashes, c.order = b.hashes[:first+len(keys)], slices.Grow(c.order, len(keys))[:first+len(keys)]
	hashes, order := b.hashes[first:], c.order[first:]
	for i, key := range c.sorted {
		order[i] = int32(key & rowMask)
		hashes[i] = userHashes[users[order[i]]+1]
	}
	if !slices.IsSorted(hashes) { // two hashes differ only in those bits
		slices.SortFunc(order, func(x, y int32) int { return cmp.Compare(userHashes[users[x]+1], userHashes[users[y]+1]) })
		slices.Sort(hashes)
	}
}

// rowCodes gives each row the code of its value, or -1 for null.
func rowCodes(v *columnar.Vector, rows int, scratch *[]int32) []int32 {
	if v != nil && len(v.Codes) == rows {
		return v.Codes
	}
	*scratch = slices.Grow((*scratch)[:0], rows)
	codes, next := (*scratch)[:rows], 0
	for row := range codes {
		switch {
		case v == nil || v.Valid[row] == 0:
			codes[row] = -1
			continue
		case v.Type == schema.Bool:
			codes[row] = int32(v.Numbers[next])
		default:
			codes[row] = v.Codes[next]
		}
		next++
	}
	return codes
}

// labels lists null and then the values of a vector, by their codes.
func labels(v *columnar.Vector) []label {
	values := []label{null}
	if v == nil {
		return values
	}
	if v.Type == schema.Bool {
		return append(values, labelOf("false"), labelOf("true"))
	}
	for code := range int32(v.Texts.Len()) {
		values = append(values, labelOf(v.Texts.At(code)))
	}
	return values
}

func gather[Code uint8 | uint32](codes, order []int32) []Code {
	gathered := make([]Code, len(order))
	for i, row := range order {
		gathered[i] = Code(codes[row] + 1)
	}
	return gathered
}

type foundDay struct {
	Span
	number, month int32
}

// dayFinder remembers the last two days, which are all that a UTC day overlaps.
type dayFinder struct {
	calendar
	recent [2]foundDay
}

func (f *dayFinder) find(instant int64) foundDay {
	for _, day := range f.recent {
		if day.holds(instant) {
			return day
		}
	}
	number := f.dayOf(instant)
	f.recent = [2]foundDay{{Span: f.days(number, number+1), number: number, month: monthOf(number)}, f.recent[0]}
	return f.recent[0]
}
