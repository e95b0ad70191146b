package wrangle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"tarn/internal/schema"
	"tarn/internal/source"
)

// rejectContext is what a reject needs beside its text to be read again. It is stored as JSON.
type rejectContext struct {
	Reading Reading `json:"reading"`
	// Header and Separator are set for a row of a CSV file.
	Header    []string        `json:"header,omitempty"`
	Separator string          `json:"separator,omitempty"`
	Path      []source.Column `json:"path,omitempty"`
	// Received is set for a live event, with the App and Tracking of its Record.
	Received time.Time `json:"received,omitzero"`
	App      string    `json:"app,omitempty"`
	Tracking bool      `json:"tracking,omitempty"`
	// Move names the rebuild that took the row out of its table.
	Move string `json:"move,omitempty"`
}

// rejection is a record that is set aside.
type rejection struct {
	origin *Origin
	// source is set for a row that was stored before. It then has no line.
	source []byte
	line   int64
	raw    []byte
	reason string
	// final says that raw cannot be read as a record.
	final bool
}

func (b *spoolBuffer) setAside(r rejection, partition int32) error {
	if !b.screenReject(&r) {
		return nil
	}
	r.origin.noteReject(r.line, r.reason)
	start := len(b.rows)
	row := appendCell(append(b.rows, make([]byte, rowHeader)...), reasonSlot, kindString, validText([]byte(r.reason)))
	if r.source != nil {
		row = appendCell(appendCell(row, placeSlot, kindString, r.source), sourceSlot, kindString, r.source)
	} else {
		row = appendCell(row, placeSlot, kindString, fmt.Appendf(nil, "%s:%d", r.origin.Name, r.line))
		row = appendWordCell(row, lineSlot, kindLong, r.line)
	}
	if !r.final && len(r.raw) <= schema.MaxRecordBytes && utf8.Valid(r.raw) {
		row = appendCell(row, contextSlot, kindLiteral, r.origin.encodedContext())
	}
	b.rows = appendCell(row, rawSlot, kindString, validText(r.raw[:min(len(r.raw), schema.MaxRecordBytes)]))
	setRowHeader(b.rows[start:], r.origin.number, 0)
	return b.keep(start, partition)
}

func (o *Origin) encodedContext() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.encoded == nil {
		c := o.context
		c.Path, c.Reading = o.columns, Reading{TimeFormat: c.Reading.TimeFormat, Zone: c.Reading.Zone, Decimal: c.Reading.Decimal}
		o.encoded, _ = json.Marshal(c) // it holds only text and a recent time
	}
	return o.encoded
}

// Retrier parses rejects again, each as its load or the collector did.
type Retrier struct {
	// Origins has one entry for each run of rejects with the same source and context.
	Origins []*Origin

	worker          *Worker
	feed            *Feed
	source, context string
	chunk           Chunk
	// received, if set, has all read as live events, which are never refused for their time.
	received time.Time
}

// NewRetrier starts the first pass for the table that the Wrangler was given.
func (w *Wrangler) NewRetrier() (*Retrier, error) {
	feed, err := w.NewFeed()
	return &Retrier{feed: feed, worker: w.Worker()}, err
}

// Add parses one reject. If it is set aside again, number is its line.
func (r *Retrier) Add(source, context, raw string, number int64) error {
	if r.chunk.origin == nil || source != r.source || context != r.context {
		if err := r.open(source, context); err != nil {
			return fmt.Errorf("read the context of a reject from %s: %w", source, err)
		}
	}
	r.chunk.line, r.chunk.text = number, slices.Grow(append(append(r.chunk.text[:0], raw...), '\n'), padding)
	if r.chunk.origin.context.Received.IsZero() {
		return r.worker.Parse(&r.chunk)
	}
	return r.feed.worker.Parse(&r.chunk)
}

func (r *Retrier) open(source, context string) error {
	var c rejectContext
	if err := json.Unmarshal([]byte(context), &c); err != nil {
		return err
	}
	w := r.worker.wrangler
	origin := w.NewOrigin(source, c.Path)
	c.Reading, c.Move, c.Received = w.options.Reading, "", cmp.Or(c.Received, r.received)
	r.Origins, r.source, r.context, origin.context = append(r.Origins, origin), source, context, c
	r.chunk.origin, r.chunk.parse = origin, (*Worker).parseLines
	r.feed.enter(&Record{App: c.App, Tracking: c.Tracking, Received: c.Received}, &Allowance{})
	if c.Separator == "" {
		return nil
	}
	if len(w.options.Columns) > 0 {
		c.Header = w.options.Columns
	}
	d := &dialect{separator: c.Separator[0]}
	r.chunk.parse = func(w *Worker, c *Chunk) error { return w.parseCSV(c, d) }
	return d.findHeader(nil, 0, Reading{Columns: c.Header})
}
