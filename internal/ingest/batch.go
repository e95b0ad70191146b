package ingest

import (
	"bytes"
	"cmp"
	"time"

	"tarn/internal/collect"
	"tarn/internal/decode"
	"tarn/internal/schema"
	"tarn/internal/stream"
	"tarn/internal/wrangle"
)

const (
	// batchBytes bounds the events of one round. One batch is filled while another is committed, which takes about
	// three times its size.
	batchBytes = 64 << 20
	// eventBytes is what an event, and recordBytes what a request, takes beside its text.
	eventBytes, recordBytes = 64, 512
)

// record is the events of one stream record. They all reach their table in one commit, so the record's position
// is all that a row needs to be known by.
type record struct {
	wrangle.Record
	partition string
	position  stream.Position
	table     string
}

// sourceOf is the _source of a record's rows. Those of one partition sort in the stream's order.
func sourceOf(partition string, position stream.Position) string {
	return "stream:" + partition + ":" + string(position)
}

// tableFor has a home for every record. The collector lets no bad name in, but one would hold the stream for ever.
func tableFor(name string) string {
	if name != schema.ProbeTable {
		name, _ = schema.TableName(name)
	}
	return cmp.Or(name, collect.DefaultTable)
}

// batch is consecutive records of one partition, by table.
type batch struct {
	partition string
	// into, if set, takes the events of all tables.
	into   string
	tables map[string][]*record
	// last is the last record that was read, whether or not it is in the batch.
	last         stream.Position
	oldest       time.Time
	bytes, limit int

	open  *record
	lines []byte
}

func newBatch(partition string) *batch {
	return &batch{partition: partition, limit: batchBytes, tables: map[string][]*record{}}
}

func (b *batch) full() bool { return b.bytes >= b.limit }

// add copies an event. Call seal after the last.
func (b *batch) add(e decode.Event) error {
	if b.open == nil || b.open.position != e.Position.Record {
		b.seal()
		e.Table = tableFor(e.Table)
		b.open = &record{partition: b.partition, position: e.Position.Record, table: e.Table}
		b.open.Record = wrangle.Record{Source: sourceOf(b.partition, e.Position.Record), App: e.App, Tracking: e.Tracking, Received: e.Received}
		table := cmp.Or(b.into, e.Table)
		b.tables[table], b.last, b.oldest = append(b.tables[table], b.open), e.Position.Record, cmp.Or(b.oldest, e.Received)
		b.bytes += recordBytes
	}
	r, number := b.open, int64(e.Position.Index+1)
	if b.bytes += len(e.Data) + eventBytes; e.Reason != "" {
		r.Rejects = append(r.Rejects, wrangle.Reject{Number: number, Raw: bytes.Clone(e.Data), Reason: e.Reason})
	} else {
		b.lines, r.Numbers = append(append(b.lines, e.Data...), '\n'), append(r.Numbers, number)
	}
	return nil
}

// seal ends the current record.
func (b *batch) seal() {
	if b.open != nil {
		b.open.SetLines(b.lines)
		b.open, b.lines = nil, b.lines[:0]
	}
}
