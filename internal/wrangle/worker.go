package wrangle

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/clock"
	"tarn/internal/privacy"
)

// Worker parses records into the spool. One goroutine uses it at a time.
type Worker struct {
	spoolBuffer
	wrangler *Wrangler
	clock    clock.Clock
	time     string // the time column, if any
	judged   bool   // the table has rules

	root, path field
	fields     int
	slotted    map[uint32]*field
	names      map[string]*presence

	// The row that is being built.
	origin    *Origin
	source    []byte // nil unless it was stored before
	row       uint64
	start     int
	timeField *field
	timeKind  kind
	timeValue []byte
	learned   []lesson
	problem   string
	kept      int64 // the rows of the current chunk

	unescaped, compact []byte
	sampler            *sampler
	feed               *Feed // nil unless the rows are live
	csv                *bufio.Reader
}

// lesson is a field's classes before the current row added to them. A rejected row must not change a type.
type lesson struct {
	field *field
	seen  class
}

func (w *Worker) begin() {
	w.row++
	w.start, w.timeField, w.learned = len(w.rows), nil, w.learned[:0]
	w.rows = append(w.rows, make([]byte, rowHeader)...)
	if w.screen != nil {
		w.screen.Begin()
	}
}

// put adds a value to the row.
func (w *Worker) put(f *field, k kind, c class, value []byte) {
	at := len(w.rows)
	if !f.ordinary || f.name.row == w.row || f.seen&c != c || len(value) > padding || cap(value) < padding || cap(w.rows)-at < cellHeader+padding {
		w.putRare(f, k, c, value)
		return
	}
	f.name.row, f.row = w.row, w.row
	if c == isNull {
		return
	}
	// Copying a fixed size is quicker than copying the exact one.
	cell := w.rows[at : at+cellHeader+padding]
	binary.LittleEndian.PutUint32(cell, f.slot|uint32(k)<<slotBits|uint32(len(value))<<(slotBits+kindBits))
	*(*[padding]byte)(cell[cellHeader:]) = [padding]byte(value[:padding])
	w.rows = w.rows[:at+cellHeader+len(value)]
}

func (w *Worker) putRare(f *field, k kind, c class, value []byte) {
	if screened := w.screened(f); screened != nil && (c != isNull || screened.Drops()) {
		var outcome privacy.Outcome
		if k, value, outcome = screenCell(w.screen, screened, k, value); outcome == privacy.Dropped {
			return
		} else if outcome == privacy.Replaced {
			c = isText
		}
	}
	if f.name == nil {
		f = w.admit(f)
	}
	if f.slot == extraSlot || f.row == w.row {
		if c != isNull {
			w.rows = appendCell(w.rows, extraSlot, kindLiteral, appendMember(nil, label(f.spelling), k, value))
		}
		return
	}
	if f.name.row == w.row {
		f.name.shared = true
	}
	f.name.row, f.row = w.row, w.row
	if f.isTime {
		if c != isNull {
			w.putTime(f, k, value)
		}
		return
	}
	if w.sampler != nil && c != isNull {
		w.sampler.note(f, k, c, value)
	}
	w.store(f, k, c, value)
}

func (w *Worker) store(f *field, k kind, c class, value []byte) {
	if f.seen&c != c {
		w.learned = append(w.learned, lesson{f, f.seen})
		if f.seen |= c; c == isText {
			f.example = excerpt(value)
		}
	}
	if c != isNull {
		w.rows = appendCell(w.rows, f.slot, k, value)
	}
}

// putTime holds the row's time aside. Of several spellings of the time column, the others are ordinary fields.
func (w *Worker) putTime(f *field, k kind, value []byte) {
	if held := w.timeField; held != nil {
		if precedes(held.spelling, f.spelling, w.time, w.wrangler.timeSpelling) {
			w.store(f, k, isText, value)
			return
		}
		w.store(held, w.timeKind, isText, w.timeValue)
	}
	w.timeField, w.timeKind, w.timeValue = f, k, append(w.timeValue[:0], value...)
}

func (w *Worker) putWord(f *field, k kind, c class, value int64) {
	var bytes [padding]byte
	binary.LittleEndian.PutUint64(bytes[:], uint64(value))
	w.put(f, k, c, bytes[:8])
}

// finish files the row, or rejects it if it has no usable time.
func (w *Worker) finish(line int64, raw func() []byte) error {
	for _, column := range w.origin.columns {
		w.put(w.child(&w.path, []byte(column.Name)), kindString, isText, []byte(column.Value))
	}
	if w.suppress() {
		return nil
	}
	var r clock.Reading
	if w.feed != nil {
		r.Micros = w.feed.finish()
	} else if w.time != "" {
		if w.timeField == nil {
			return w.reject(line, raw(), fmt.Sprintf("no time: the field %s is missing or empty", w.time))
		}
		var err error
		if r, err = w.wrangler.readTime(&w.clock, w.timeKind, w.timeValue); err == nil && !clock.Plausible(r.Micros, w.wrangler.latest) {
			err = clock.ErrAbsurd
		}
		if err != nil {
			return w.reject(line, raw(), fmt.Sprintf("bad time %q in %s: %v", excerpt(appendText(nil, w.timeKind, w.timeValue)), w.time, err))
		}
		w.timeField.seen |= isNull // so that it has its place among the columns
	}
	if w.judged {
		w.keepRecord(line, raw())
	}
	partition := w.wrangler.grain.Of(r.Micros)
	if r.Order != 0 {
		w.origin.noteOrder(r.Order, line, w.timeValue)
	}
	if r.Order == clock.DayFirst|clock.MonthFirst {
		w.rows, partition = appendWordCell(w.rows, otherTimeSlot, kindTimestamp, r.Other), undecidedRows
	}
	setRowHeader(w.rows[w.start:], w.origin.number, r.Micros)
	w.kept++
	return w.keep(w.start, partition)
}

// reject takes back the row that is being built, and spools the record as a reject.
func (w *Worker) reject(line int64, raw []byte, reason string) error {
	w.takeBack()
	return w.setAside(rejection{origin: w.origin, source: w.source, line: line, raw: raw, reason: reason}, rejectedRows)
}

// takeBack leaves no trace of the row that is being built.
func (w *Worker) takeBack() {
	for _, l := range slices.Backward(w.learned) {
		l.field.seen = l.seen
	}
	w.rows = w.rows[:w.start]
}

func excerpt(value []byte) string {
	const most = 60
	if len(value) <= most {
		return string(value)
	}
	return strings.ToValidUTF8(string(value[:most]), "") + "…"
}
