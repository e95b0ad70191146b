package wrangle

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"tarn/internal/clock"
	"tarn/internal/source"
)

// Origin is a file or stream that rows come from. Its counts are final after Finish.
type Origin struct {
	// Name is the rows' _source.
	Name string
	// Notes say what was assumed or passed over in reading it.
	Notes []string
	// Ending is set before the file is read.
	Ending Ending

	number     uint32
	columns    []source.Column
	rows       atomic.Int64
	failed     atomic.Int64 // those of the rejected that rules have set aside
	suppressed atomic.Int64
	withheld   atomic.Int64 // suppressed too, but by an id that rules derive
	context    rejectContext
	// lines is how many the file has, and unended says that the last of them has no line feed.
	lines   int64
	unended bool
	held    bool

	mu                      sync.Mutex
	rejected                int64
	firstReject, lastReject int64
	encoded                 []byte // the context, once a reject has needed it
	numerals                []numeral
	firstReason             string
	orders                  [clock.DayFirst | clock.MonthFirst + 1]sighting
}

// sighting is the first line with some kind of value.
type sighting struct {
	line  int64
	value string
}

// NewOrigin registers a source of rows, which all get the given columns.
func (w *Wrangler) NewOrigin(name string, columns []source.Column) *Origin {
	w.mu.Lock()
	defer w.mu.Unlock()
	o := &Origin{Name: string(validText([]byte(name))), number: uint32(len(w.origins)), columns: columns}
	o.context.Reading = w.options.Reading
	w.origins = append(w.origins, o)
	return o
}

// Rows counts the rows that were kept.
func (o *Origin) Rows() int64 { return o.rows.Load() }

func (w *Wrangler) hasRows() bool {
	return slices.ContainsFunc(w.origins, func(o *Origin) bool { return o.Rows() > 0 })
}

// Rejected counts the rows that were set aside, and describes the first of them.
func (o *Origin) Rejected() (count int64, first string) {
	return o.rejected, fmt.Sprintf("%s:%d: %s", o.Name, o.firstReject, o.firstReason)
}

// FirstReason is why the first of those rows was set aside.
func (o *Origin) FirstReason() string { return o.firstReason }

// HasRejects reports whether any row was set aside.
func (o *Origin) HasRejects() bool { return o.rejected > 0 }

// Lines is how many lines a later read of the file, once it has grown, must skip. A last line that has no end and
// was rejected may still be being written, so it does not count; open says that such a line was loaded.
func (o *Origin) Lines() (lines int64, open bool) {
	if o.unended && o.lastReject == o.lines {
		return o.lines - 1, false
	}
	return o.lines, o.unended
}

func (o *Origin) noteReject(line int64, reason string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.rejected == 0 || line < o.firstReject {
		o.firstReject, o.firstReason = line, reason
	}
	o.rejected, o.lastReject = o.rejected+1, max(o.lastReject, line)
}

// DateOrder is a date of the file that proves whether days or months come first, if it has one.
func (o *Origin) DateOrder() string {
	return cmp.Or(o.orders[clock.DayFirst].value, o.orders[clock.MonthFirst].value)
}

// Recall takes the DateOrder of the lines that an earlier load has read.
func (w *Wrangler) Recall(o *Origin, date string) {
	if r, err := clock.InUTC.Read([]byte(date)); err == nil && w.options.TimeFormat == "" {
		o.noteOrder(r.Order, 1, []byte(date))
	}
}

func (o *Origin) noteOrder(possible clock.Order, line int64, value []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if first := &o.orders[possible]; first.value == "" || line < first.line {
		*first = sighting{line, string(value)}
	}
}

// checkOrder fails unless the file's dates prove whether the day or the month comes first, or it does not matter.
func (o *Origin) checkOrder() error {
	const advice = "say which with --time-format dmy or --time-format mdy"
	day, month, either := o.orders[clock.DayFirst], o.orders[clock.MonthFirst], o.orders[clock.DayFirst|clock.MonthFirst]
	switch {
	case day.value != "" && month.value != "":
		return fmt.Errorf("%s: the day comes first in %q on line %d, but the month in %q on line %d: %s",
			o.Name, day.value, day.line, month.value, month.line, advice)
	case either.value != "" && day.value == "" && month.value == "":
		return fmt.Errorf("%s:%d: the day or the month may come first in %q, and no date in the file tells: %s", o.Name, either.line, either.value, advice)
	}
	return nil
}

// settleOrder files the rows whose dates could be read in two ways, now that each file has been seen whole.
func (w *Wrangler) settleOrder() error {
	for _, o := range w.origins {
		if err := o.checkOrder(); err != nil {
			return err
		}
	}
	buffer := w.newWorker().spoolBuffer
	var rows []byte
	for _, piece := range w.spool.pieces(undecidedRows, maxExtentBytes) {
		var err error
		if rows, err = w.spool.read(piece, rows); err != nil {
			return err
		}
		for rest := rows; len(rest) > 0; rest = rest[rowSize(rest):] {
			// The other reading is the row's last cell.
			size, micros := rowSize(rest), rowTime(rest)
			if w.origins[rowSource(rest)].orders[clock.MonthFirst].value != "" {
				micros = word(rest[size-8:])
			}
			start := len(buffer.rows)
			buffer.rows = append(buffer.rows, rest[:size-cellHeader-8]...)
			setRowHeader(buffer.rows[start:], rowSource(rest), micros)
			if err := buffer.keep(start, w.grain.Of(micros)); err != nil {
				return err
			}
		}
	}
	return buffer.flush()
}
