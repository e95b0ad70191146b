package decode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"tarn/internal/collect"
	"tarn/internal/rawjson"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

// Erased stands in a stored body for an event that was forgotten, so that those after it keep their positions.
const Erased = `"tarn:erased"`

// Decoder holds buffers, and serves one goroutine. The zero value is ready.
//
// What it gives depends on the record alone, so all consumers agree on every event and position.
// The only errors that it returns are those of emit.
type Decoder struct {
	event   Event // the next one, as far as the whole body decides it
	emit    func(Event) error
	history bool
	wrapped bool // the body has line ends

	body    body
	common  common
	message message
	line    []byte
	sent    []byte
}

// Sent is the part of the record that the event in hand was made from.
func (d *Decoder) Sent() []byte { return d.sent }

// Record gives the events of a stream record, in order.
func (d *Decoder) Record(partition string, record stream.Record, emit func(Event) error) error {
	if len(record.Data) == 0 { // it was erased
		return nil
	}
	e, err := collect.Unwrap(record.Data)
	d.emit, d.history = emit, false
	d.event = Event{
		Position: Position{Partition: partition, Record: record.Position},
		Received: e.Received, Table: e.Table, App: e.App, Tracking: e.Kind != collect.Rows,
	}
	if err != nil {
		d.event.Table = collect.DefaultTable
		return d.reject(record.Data, err.Error())
	}
	return d.decode(&e)
}

// History gives the events of one record in a file of Segment's history: a message, or a batch of them.
// Each keeps its own timestamp and receivedAt. They have no table and no position, and may have no id.
func (d *Decoder) History(app string, record []byte, emit func(Event) error) error {
	d.emit, d.history, d.event = emit, true, Event{App: app, Tracking: true}
	return d.decode(&collect.Envelope{Body: record, App: app})
}

func (d *Decoder) decode(e *collect.Envelope) error {
	text := bytes.TrimPrefix(e.Body, []byte("\ufeff"))
	if !utf8.Valid(text) {
		return d.reject(e.Body, "the body is not UTF-8")
	}
	d.wrapped = bytes.IndexByte(text, '\n') >= 0 || bytes.IndexByte(text, '\r') >= 0
	if e.Kind == collect.Rows {
		return d.rows(e.Body, text)
	}

	b := &d.body
	switch valid := b.scan(text, e.Kind == collect.Batch || d.history); {
	case !valid:
		return d.reject(e.Body, notAnObject(text))
	case e.Kind == collect.Batch && !b.batched:
		return d.reject(e.Body, `the body has no list "batch"`)
	case len(b.items) > schema.MaxBatchEvents:
		return d.reject(e.Body, fmt.Sprintf("the batch has over %d messages", schema.MaxBatchEvents))
	}
	if d.common.gather(e, b); d.common.size*len(b.items) > schema.MaxSharedBytes {
		return d.reject(e.Body, "the batch's context is too large to copy into each of its messages")
	}
	for _, it := range b.items {
		if err := d.item(it); err != nil {
			return err
		}
	}
	return nil
}

func notAnObject(text []byte) string {
	// The standard parser is slower, but says what is wrong.
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return "the body is not valid JSON: " + err.Error()
	}
	return "the body is not a JSON object, or is nested too deeply"
}

func (d *Decoder) item(it item) error {
	switch {
	case it.raw[0] != '{':
		return d.reject(it.raw, "the message is not a JSON object")
	case len(it.raw) > schema.MaxEventBytes && !d.history:
		return d.reject(it.raw, fmt.Sprintf("the message is over %d bytes", schema.MaxEventBytes))
	}
	m := &d.message
	m.sort(it.members(&d.body), it.context(&d.body), &d.common)
	when, received, ok := m.times(d.event.Received, d.history)
	if !ok {
		return d.reject(it.raw, "the message has neither a usable timestamp nor receivedAt")
	}
	e := d.event
	e.Received = received
	if e.ID = string(m.text(messageID)); e.ID == "" {
		e.ID = d.standIn()
	}
	d.line = m.appendLine(d.line[:0], &e, when, &d.common, it.context(&d.body))
	e.Data, d.sent = d.oneLine(d.line), it.raw
	return d.send(e)
}

// rows gives the objects of a body that is one object, an array of them, or JSON Lines.
func (d *Decoder) rows(whole, text []byte) error {
	count := 0
	switch valid := eachRow(text, func([]byte) { count++ }); {
	case !valid:
		return d.reject(whole, "the body is not a JSON object, an array or JSON Lines")
	case count > schema.MaxBodyRows:
		return d.reject(whole, fmt.Sprintf("the body has over %d rows", schema.MaxBodyRows))
	}
	var err error
	eachRow(text, func(row []byte) {
		switch {
		case err != nil:
		case row[0] != '{':
			err = d.reject(row, "the row is not a JSON object")
		default:
			e := d.event
			d.line = append(d.line[:0], row...)
			e.ID, e.Data, d.sent = d.standIn(), d.oneLine(d.line), row
			err = d.send(e)
		}
	})
	return err
}

// eachRow visits the values of text, or the elements of those that are arrays, and reports whether all of it is JSON.
func eachRow(text []byte, visit func([]byte)) bool {
	row := func(at int) int {
		end := rawjson.Value(text, at)
		if end != rawjson.Invalid {
			visit(text[at:end])
		}
		return end
	}
	for i := rawjson.Space(text, 0); ; i = rawjson.Space(text, i) {
		if rawjson.At(text, i, '[') {
			i = rawjson.Array(text, i, row)
		} else {
			i = row(i)
		}
		if i == rawjson.Invalid || rawjson.Ends(text, i) {
			return i != rawjson.Invalid
		}
	}
}

// oneLine blanks the line ends in valid JSON, where they can only be white space.
func (d *Decoder) oneLine(line []byte) []byte {
	if d.wrapped {
		for i, c := range line {
			if c == '\n' || c == '\r' {
				line[i] = ' '
			}
		}
	}
	return line
}

func (d *Decoder) standIn() string {
	if d.history {
		return ""
	}
	return d.event.Position.String()
}

func (d *Decoder) reject(raw []byte, reason string) error {
	if string(raw) == Erased {
		d.event.Position.Index++
		return nil
	}
	e := d.event
	e.ID, e.Reason, e.Data, d.sent = d.standIn(), reason, raw, raw
	return d.send(e)
}

func (d *Decoder) send(e Event) error {
	d.event.Position.Index++
	return d.emit(e)
}
