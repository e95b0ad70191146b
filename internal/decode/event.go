// Package decode turns what the collector stored into events, each one line of JSON.
// It splices the bytes that it was given, and builds no tree.
package decode

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"tarn/internal/stream"
)

// Event is a row for a table, or a reject.
type Event struct {
	Position   Position
	Received   time.Time
	Table, App string
	// ID is a tracking message's id. Where there is none, the position stands in.
	ID string
	// Tracking says that Data has the tracking columns. Otherwise it is a client's object as it was sent.
	Tracking bool
	// Reason is empty, or says why this is a reject.
	Reason string
	// Data is one line of JSON without its line end, or the whole of what was rejected.
	// It is valid only during the call that hands the event over.
	Data []byte
}

// Position is an event's place in the stream. Without a Record it comes before all events of its partition.
type Position struct {
	Partition string
	Record    stream.Position
	Index     int // among the record's events
}

// EndOf is the position that follows all events of a record.
func EndOf(partition string, record stream.Position) Position {
	return Position{Partition: partition, Record: record, Index: math.MaxInt32}
}

// After reports whether p comes later than a position of the same partition.
func (p Position) After(other Position) bool {
	return p.Record > other.Record || p.Record == other.Record && p.Index > other.Index
}

func (p Position) String() string {
	return p.Partition + ":" + string(p.Record) + ":" + strconv.Itoa(p.Index)
}

// ParsePosition reads what String wrote.
func ParsePosition(text string) (Position, error) {
	if parts := strings.Split(text, ":"); len(parts) == 3 {
		if index, err := strconv.Atoi(parts[2]); err == nil && index >= 0 {
			return Position{Partition: parts[0], Record: stream.Position(parts[1]), Index: index}, nil
		}
	}
	return Position{}, fmt.Errorf("%q is not a position, which has the form PARTITION:RECORD:INDEX", text)
}
