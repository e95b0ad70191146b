package lake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"time"

	"tarn/internal/storage"
)

// Turn keeps slow plans for one table from overtaking each other for ever, across processes. Commits are right
// without it. Take it inside a plan, and release it once Commit has returned.
type Turn struct {
	lake  *Lake
	table string
	lock  io.Closer
}

// Rewrites follows a table's name, to name the turn of work that replaces stored rows. Amendments and compaction take it
// before they plan, so that neither keeps voiding the other's files. Ingestion does not wait for it.
const Rewrites = ".rewrites"

// Turn is a table's turn, not yet taken.
func (l *Lake) Turn(table string) *Turn { return &Turn{lake: l, table: table} }

// Take waits for the turn, unless it has it.
func (t *Turn) Take(ctx context.Context) error {
	for started := time.Now(); t.lock == nil; {
		lock, err := t.lake.disk.Lock(path.Join("locks", t.table+".turn"))
		if t.lock = lock; !errors.Is(err, storage.ErrLocked) {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait for another command that writes to %s: %w", t.table, ctx.Err())
		case <-time.After(min(5*time.Millisecond+time.Since(started)/20, time.Second)):
		}
	}
	return nil
}

// Release gives the turn up, if there is one and it was taken.
func (t *Turn) Release() {
	if t != nil && t.lock != nil {
		_ = t.lock.Close() // it holds no data
		t.lock = nil
	}
}
