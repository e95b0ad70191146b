package lake

import (
	"context"
	"fmt"

	"tarn/internal/storage"
)

// Turn keeps slow plans for one table from overtaking each other for ever, across processes. Commits are right
// without it. Take it inside a plan, and release it once Commit has returned.
type Turn struct {
	lake  *Lake
	table string
	lock  storage.Lock
}

// Rewrites follows a table's name, to name the turn of work that replaces stored rows. Amendments and compaction take it
// before they plan, so that neither keeps voiding the other's files. Ingestion does not wait for it.
const Rewrites = ".rewrites"

// Turn is a table's turn, not yet taken.
func (l *Lake) Turn(table string) *Turn { return &Turn{lake: l, table: table} }

// turnsOf starts the names of all of a table's locks.
func turnsOf(table string) string { return "locks/" + table + "." }

// Take waits for the turn, unless it has it.
func (t *Turn) Take(ctx context.Context) error {
	if t.lock != nil {
		return nil
	}
	// Whoever has just had the turn must queue behind one that has waited for it.
	next, err := storage.Await(ctx, t.lake.Locks(), "locks/next/"+t.table)
	if err == nil {
		t.lock, err = storage.Await(ctx, t.lake.Locks(), turnsOf(t.table)+"turn")
		next.Release()
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("wait for another command that writes to %s: %w", t.table, err)
	}
	return err
}

// Release gives the turn up, if there is one and it was taken.
func (t *Turn) Release() {
	if t != nil && t.lock != nil {
		t.lock.Release()
		t.lock = nil
	}
}
