// Package stream is the durable log between the collector and its consumers, and its embedded form on a local disk.
package stream

import (
	"context"
	"fmt"
)

// Position names a record within its partition, and never another one. Positions are opaque letters and digits that
// sort as text in the order of their records. The empty one comes before all others.
type Position string

// Record is one appended value.
type Record struct {
	Position Position
	Data     []byte
}

// Appender is the writing side of a stream. Several goroutines may use it at once.
type Appender interface {
	// Append returns nil only once the record survives a power cut. After an error it may or may not be in the stream.
	// It keeps no reference to record. The caller bounds how many calls wait.
	Append(record []byte) error
	// Ready says why appends fail now, or is nil. It recovers without any being tried.
	Ready() error
	// Close finishes the appends under way and refuses later ones.
	Close() error
}

// Source is the reading side of a stream.
type Source interface {
	// Partitions names the independently ordered parts, in letters, digits and hyphens.
	Partitions(ctx context.Context) ([]string, error)
	// Read starts at the record at from, or the next one. From the empty position it starts at the oldest that is kept.
	Read(ctx context.Context, partition string, from Position) (Reader, error)
	// Last is the position of the newest durable record, or empty.
	Last(ctx context.Context, partition string) (Position, error)
	// Trim allows the records before keep to be dropped.
	Trim(ctx context.Context, partition string, keep Position) error
}

// Reader follows one partition. It only ever sees durable records.
type Reader interface {
	// Poll returns the next records, which are valid until the next call. If there are none it waits a moment, and may
	// return none. After an error it can be called again: it goes on behind a *Loss, and otherwise retries.
	Poll(ctx context.Context) ([]Record, error)
	Close() error
}

// Loss is the error for records that a reader had to skip.
type Loss struct {
	Partition   string
	First, Last Position
	// Trimmed says that the reader came too late. Otherwise the records are damaged.
	Trimmed bool
}

func (l *Loss) Error() string {
	cause := "are damaged"
	if l.Trimmed {
		cause = "were trimmed"
	}
	return fmt.Sprintf("the records %s to %s of the stream's partition %s %s", l.First, l.Last, l.Partition, cause)
}
