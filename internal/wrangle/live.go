package wrangle

import (
	"cmp"
	"slices"
	"time"

	"tarn/internal/clock"
	"tarn/internal/schema"
)

// Record is the events of one request to the collector.
type Record struct {
	// Source is the rows' _source.
	Source string
	// App is that of the sender's key, or empty. Tracking events name it already.
	App      string
	Tracking bool
	Received time.Time
	// Lines are JSON objects, each with a line feed, and Numbers their places in the request, from 1.
	Lines   []byte
	Numbers []int64
	Rejects []Reject
}

// Reject is an event that the decoder has refused.
type Reject struct {
	Number int64
	Raw    []byte
	Reason string
}

// SetLines copies lines into the record, with the room that the parser needs behind them.
func (r *Record) SetLines(lines []byte) {
	r.Lines = append(make([]byte, 0, len(lines)+padding), lines...)
}

// Allowance is what one sender has used up in a day.
type Allowance struct {
	Columns int `json:"columns,omitempty"`
	// Partitions are those far from the day that it has written to, in order.
	Partitions []int32 `json:"partitions,omitempty"`
}

// Feed parses live events for a Wrangler. Unlike a file's rows, they are never refused for their time, and never
// change a stored column.
type Feed struct {
	worker *Worker
	def    *schema.Table
	known  map[string]bool // the spellings that have a column or are paid for
	paid   map[string]*Allowance

	// otherRoot holds the fields of the kind of record that the worker is not at.
	otherRoot field

	// The current record.
	tracking  bool
	received  int64
	app       string // what its rows are to be given, if anything
	allowance *Allowance
}

// NewFeed starts the first pass for a table, which must have its time column. The Wrangler has the same definition.
func (w *Wrangler) NewFeed() (*Feed, error) {
	def := w.options.Def
	if def.Roles.Time != "" {
		if err := w.UseTime(def.Columns[def.Index(def.Roles.Time)]); err != nil {
			return nil, err
		}
	}
	f := &Feed{worker: w.Worker(), def: def, known: map[string]bool{}, paid: map[string]*Allowance{}}
	for _, c := range def.Columns {
		f.known[c.Spelling], f.known[c.Name] = true, true
	}
	f.worker.feed = f
	// In a table that a load has made, a message's time and id may belong under other names.
	f.otherRoot.children = map[string]*field{"id": {spelling: MessageIDColumn(def)}}
	if def.Roles.Time != "" {
		f.otherRoot.children["timestamp"] = &field{spelling: def.Roles.Time}
	}
	return f, nil
}

// MessageIDColumn is the column for a tracking event's id: id, unless that holds something else than text.
func MessageIDColumn(def *schema.Table) string {
	if i := def.Index("id"); i >= 0 && def.Columns[i].Type != schema.Text && def.Columns[i].Type != schema.Unknown {
		return "message_id"
	}
	return "id"
}

// Add parses a record, and charges the allowance for it. Nil has no limits.
func (f *Feed) Add(r *Record, allowance *Allowance) (*Origin, error) {
	f.enter(r, allowance)
	chunk := Chunk{origin: f.worker.wrangler.NewOrigin(r.Source, nil), parse: (*Worker).parseLines, text: slices.Grow(r.Lines, padding), lines: r.Numbers}
	for _, reject := range r.Rejects {
		chunk.refused = append(chunk.refused, refusal{reject.Number, reject.Raw, reject.Reason})
	}
	context := &chunk.origin.context
	context.Received, context.App, context.Tracking = r.Received, r.App, r.Tracking
	return chunk.origin, f.worker.Parse(&chunk)
}

func (f *Feed) enter(r *Record, allowance *Allowance) {
	if r.Tracking != f.tracking {
		f.worker.root, f.otherRoot, f.tracking = f.otherRoot, f.worker.root, r.Tracking
	}
	if f.received, f.allowance, f.app = r.Received.UnixMicro(), allowance, r.App; f.def.Roles.App == "" || r.Tracking && f.def.Roles.App == trackingApp {
		f.app = ""
	}
}

// affords reports whether the sender may bring a field that could become a column.
func (f *Feed) affords(spelling, name string) bool {
	if f.allowance == nil || f.known[spelling] || name == f.worker.time {
		return true
	}
	if f.allowance.Columns >= schema.MaxDailyColumns {
		return false
	}
	f.allowance.Columns++
	f.known[spelling], f.paid[spelling] = true, f.allowance
	return true
}

// finish completes the worker's row, and gives its time.
func (f *Feed) finish() int64 {
	if f.app != "" {
		f.claim()
	}
	if f.worker.time == "" {
		return 0
	}
	return f.time()
}

// time is the row's own time if that is usable, and else its receive time, with its own kept in _extra.
func (f *Feed) time() int64 {
	w := f.worker
	if w.timeField == nil {
		return f.received
	}
	r, err := w.wrangler.readTime(&w.clock, w.timeKind, w.timeValue)
	ambiguous := r.Order == clock.DayFirst|clock.MonthFirst && r.Micros != r.Other
	if err == nil && !ambiguous && clock.Plausible(r.Micros, w.wrangler.latest) && f.affordsDay(schema.Daily.Of(r.Micros)) {
		return r.Micros
	}
	w.rows = appendCell(w.rows, extraSlot, kindLiteral, appendMember(nil, label(w.timeField.spelling), w.timeKind, w.timeValue))
	return f.received
}

func (f *Feed) affordsDay(day int32) bool {
	if age := schema.Daily.Of(f.received) - day; f.allowance == nil || age >= -1 && age <= schema.RecentDays {
		return true
	}
	at, known := slices.BinarySearch(f.allowance.Partitions, day)
	if !known && len(f.allowance.Partitions) < schema.MaxDailyPartitions {
		f.allowance.Partitions, known = slices.Insert(f.allowance.Partitions, at, day), true
	}
	return known
}

// claim gives the row the app of its sender's key. Another app that the row names is kept in _extra.
func (f *Feed) claim() {
	w, column := f.worker, f.def.Columns[f.def.Index(f.def.Roles.App)]
	own := w.admit(&field{spelling: cmp.Or(column.Spelling, column.Name)})
	for at := w.start + rowHeader; at < len(w.rows); {
		w.rows = slices.Grow(w.rows, padding)
		header, start, end := cellAt(w.rows[:cap(w.rows)], at)
		other, value := w.slotted[cellSlot(header)], w.rows[start:end]
		if other == nil || other.name != own.name {
			at = end
			continue
		}
		if string(value) != f.app {
			w.rows = appendCell(w.rows, extraSlot, kindLiteral, appendMember(nil, label(other.spelling), cellKind(header), value))
		}
		w.rows = slices.Delete(w.rows, at, end)
	}
	w.store(own, kindString, isText, []byte(f.app))
}

// Fit ends the first pass and lays the rows out.
func (f *Feed) Fit(lastID int) (*Layout, error) {
	w := f.worker.wrangler
	if err := w.Finish(); err != nil {
		return nil, err
	}
	l, err := w.FitLive(Target{Def: f.def, LastID: lastID, Exact: func(schema.Column) bool { return false }})
	if err != nil {
		return nil, err
	}
	for _, c := range l.Def.Columns[:len(l.readings)] {
		delete(f.paid, c.Spelling)
	}
	for _, allowance := range f.paid { // these have made no column
		allowance.Columns--
	}
	return l, nil
}

// FitLive is Fit for a table that takes live events. Its definition may be one that is not stored yet.
func (w *Wrangler) FitLive(target Target) (*Layout, error) {
	for _, c := range target.Def.Columns {
		target.LastID = max(target.LastID, c.ID)
	}
	l, err := w.Fit(target)
	if err != nil {
		return nil, err
	}
	for i, reading := range l.readings {
		c := &l.Def.Columns[i]
		// The next event may bring a fraction, and widening a column would rewrite its files.
		if c.ID > target.LastID && c.Type == schema.Long && reading.seen&isLarge == 0 && !l.Def.PartitionedBy(c.Name) {
			c.Type = schema.Double
		}
	}
	return l, nil
}
