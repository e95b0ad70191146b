package archive

import (
	"context"
	"errors"
	"time"

	"tarn/internal/decode"
	"tarn/internal/storage"
)

// After gives emit the archived events of a partition that follow a position.
func (a *Archive) After(ctx context.Context, after decode.Position, emit func(decode.Event) error) error {
	return a.walk(ctx, map[string]decode.Position{after.Partition: after}, func(f file) bool { return f.partition == after.Partition }, emit)
}

// Tidy does for a partition that its stream no longer has what Run does between files: it removes those that have expired.
func (c *Copier) Tidy(ctx context.Context) error {
	lock, err := c.archive.locks.Take(ctx, c.archive.lockName(c.partition))
	if errors.Is(err, storage.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	return c.tidy(time.Now())
}
