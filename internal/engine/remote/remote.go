// Package remote runs queries on Trino and Athena, and gives their results as the embedded engine would.
package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tarn/internal/engine"
	"tarn/internal/engine/trinosql"
)

// Engine is a server that reads the lake's tables. It is safe for concurrent use.
type Engine struct {
	Name string
	// Fingerprint tells settings apart, without their secrets.
	Fingerprint     string
	catalog, schema string
	// run makes one attempt. Its session has no schema, or none that exists, so a plain name is never a table's.
	run func(context.Context, Query, Sink) (Stats, error)
}

// Query is one statement.
type Query struct {
	SQL string
	// Zone is that of the result's times, and on Trino the session's. Nil means UTC.
	Zone *time.Location
	// Repeatable says that the same text always has the same result, which Athena may then reuse.
	Repeatable bool
}

// Sink takes a result, a page at a time.
type Sink interface {
	Begin([]Column) error
	// Row must not keep the slice.
	Row([]engine.Cell) error
}

// Stats are what an engine tells of its work.
type Stats struct {
	BytesRead int64
	Reused    bool
}

// Error is a failure that an engine reported, or one to reach it.
type Error struct {
	Engine, Message string
	// OfQuery says that the query is at fault. Other messages may name hosts and files.
	OfQuery bool
	// Down says that the engine gave no answer of its own, or cannot take queries just now.
	Down    bool
	passing bool
}

func (e *Error) Error() string {
	if e.OfQuery {
		return e.Engine + ": " + e.Message
	}
	return "engines." + e.Engine + ": " + e.Message
}

// LostSnapshot reports whether an engine did not find the state of a table that a query named.
func LostSnapshot(err error) bool {
	fault, ok := errors.AsType[*Error](err)
	return ok && strings.Contains(strings.ToLower(fault.Message), "snapshot id does not exist")
}

// Table names one state of a table.
func (e *Engine) Table(name string, snapshot int64) string {
	return fmt.Sprintf("%s.%s.%s FOR VERSION AS OF %d", trinosql.Ident(e.catalog), trinosql.Ident(e.schema), trinosql.Ident(name), snapshot)
}

const (
	attempts = 4
	// farewell is how long an engine has to hear that a query is given up. A query process has little more.
	farewell = 400 * time.Millisecond
)

func pauses() backoff.RetryOption {
	return backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 5 * time.Second})
}

// Run starts a query anew after a passing failure, unless sink has taken some of it. When ctx ends or sink fails, the
// engine is told to stop.
func (e *Engine) Run(ctx context.Context, q Query, sink Sink) (Stats, error) {
	if q.Zone == nil {
		q.Zone = time.UTC
	}
	held := &heldSink{Sink: sink}
	stats, err := backoff.Retry(ctx, func() (Stats, error) {
		stats, err := e.run(ctx, q, held)
		if fault, ok := errors.AsType[*Error](err); err != nil && (!ok || !fault.passing || held.begun) {
			err = backoff.Permanent(err)
		}
		return stats, err
	}, pauses(), backoff.WithMaxTries(attempts), backoff.WithMaxElapsedTime(0))
	if ctx.Err() != nil {
		return stats, context.Cause(ctx)
	} else if err != nil {
		return stats, err
	}
	return stats, held.begin()
}

// heldSink keeps the columns back until there is a row, since an engine names them long before it may fail.
type heldSink struct {
	Sink
	columns []Column
	begun   bool
}

func (h *heldSink) Begin(columns []Column) error {
	h.columns = columns
	return nil
}

func (h *heldSink) begin() error {
	if h.begun {
		return nil
	}
	h.begun = true
	return h.Sink.Begin(h.columns)
}

func (h *heldSink) Row(cells []engine.Cell) error {
	if err := h.begin(); err != nil {
		return err
	}
	return h.Sink.Row(cells)
}

// Rows is a sink for those who know the columns.
type Rows func([]engine.Cell) error

// Begin implements Sink.
func (Rows) Begin([]Column) error { return nil }

// Row implements Sink.
func (r Rows) Row(cells []engine.Cell) error { return r(cells) }

// Texts is the first column of a small result.
func (e *Engine) Texts(ctx context.Context, q Query) (texts []string, err error) {
	_, err = e.Run(ctx, q, Rows(func(cells []engine.Cell) error {
		texts = append(texts, cells[0].Text)
		return nil
	}))
	return texts, err
}

// Columns are those of a query's result.
func (e *Engine) Columns(ctx context.Context, q Query) ([]Column, error) {
	seen := &heldSink{Sink: Rows(func([]engine.Cell) error { return nil })}
	_, err := e.Run(ctx, q, seen)
	return seen.columns, err
}
