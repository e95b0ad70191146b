package derive

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// piece is the distinct, ascending hashes of one run's rows that have one value.
type piece struct {
	value  label
	day    int32
	hashes []uint64
}

// splitter turns the runs of one month into the rows of both sketch tables. A run is sorted by hash, so dealing its
// rows out by an attribute's code gives each value's sketch with no more sorting.
type splitter struct {
	out [sketchTables]*sketchWriter

	arena      []uint64 // holds the pieces
	pieces     []piece
	slots      []slot // by code
	seen       []uint32
	day, month sketch.Accumulator
}

// slot is where the hashes of one code go in the arena. Between runs it is zero.
type slot struct {
	start, next int32
	last        uint64
}

// write takes runs in the order of app and event.
func (s *splitter) write(ctx context.Context, month int32, runs []run, indexed []schema.Column) error {
	start := firstDay(month)
	attrs := make([]label, len(indexed))
	for i, c := range indexed {
		attrs[i] = labelOf(c.Name)
	}
	for group := range groups(runs, func(a, b *run) bool { return a.app == b.app && a.event == b.event }) {
		k := key{app: group[0].app, event: group[0].event, day: start}
		s.split(group, func(r run, room []uint64) {
			s.pieces = append(s.pieces, piece{day: r.day, hashes: sketch.Distinct(room, r.block.hashes[r.start:r.end])})
		})
		s.emit(k)
		for i, attr := range attrs {
			s.split(group, func(r run, room []uint64) {
				if a := &r.block.attrs[i]; a.narrow != nil {
					deal(s, r, a.values, a.narrow[r.start:r.end], room)
				} else if a.wide != nil {
					deal(s, r, a.values, a.wide[r.start:r.end], room)
				}
			})
			k.attr = attr
			s.emit(k)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// split gives each run room in the arena to make its pieces in, and sorts them.
func (s *splitter) split(runs []run, makePieces func(r run, room []uint64)) {
	rows := 0
	for _, r := range runs {
		rows += int(r.end - r.start)
	}
	if rows > len(s.arena) {
		s.arena = make([]uint64, rows)
	}
	s.pieces = s.pieces[:0]
	room := s.arena
	for _, r := range runs {
		makePieces(r, room[:r.end-r.start])
		room = room[r.end-r.start:]
	}
	slices.SortFunc(s.pieces, func(a, b piece) int { return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.day, b.day)) })
}

// deal makes a piece for each value of a run. Its cost does not depend on how many values other runs have.
func deal[Code uint8 | uint32](s *splitter, r run, values []label, codes []Code, room []uint64) {
	if len(s.slots) < len(values) {
		s.slots = make([]slot, len(values))
	}
	slots, seen := s.slots, s.seen[:0]
	for _, code := range codes {
		if slots[code].next++; slots[code].next == 1 {
			seen = append(seen, uint32(code))
		}
	}
	var start int32
	for _, code := range seen {
		slots[code], start = slot{start: start, next: start}, start+slots[code].next
	}
	for i, hash := range r.block.hashes[r.start:r.end][:len(codes)] {
		at := &slots[codes[i]]
		next := at.next
		room[next] = hash
		if hash != at.last {
			next++
		}
		at.next, at.last = next, hash
	}
	for _, code := range seen {
		if code != 0 {
			s.pieces = append(s.pieces, piece{value: values[code], day: r.day, hashes: room[slots[code].start:slots[code].next]})
		}
		slots[code] = slot{}
	}
	s.seen = seen
}

// emit writes the pieces, under a key that has the month's first day.
func (s *splitter) emit(k key) {
	for ofValue := range groups(s.pieces, func(a, b *piece) bool { return a.value == b.value }) {
		k.value = ofValue[0].value
		s.month.Reset(sketch.Entries)
		for ofDay := range groups(ofValue, func(a, b *piece) bool { return a.day == b.day }) {
			users := sketch.Of(ofDay[0].hashes).Trim(sketch.Entries)
			if len(ofDay) > 1 {
				s.day.Reset(sketch.Entries)
				for _, p := range ofDay {
					s.day.Add(sketch.Of(p.hashes).Trim(sketch.Entries))
				}
				users = s.day.Sketch()
			}
			dayKey := k
			dayKey.day = ofDay[0].day
			s.out[daily].add(dayKey, users)
			s.month.Add(users)
		}
		s.out[monthly].add(k, s.month.Sketch())
	}
}

// groups yields the stretches of neighbours that are alike.
func groups[T any](items []T, alike func(a, b *T) bool) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for start, end := 0, 0; start < len(items); start = end {
			for end++; end < len(items) && alike(&items[start], &items[end]); {
				end++
			}
			if !yield(items[start:end]) {
				return
			}
		}
	}
}
