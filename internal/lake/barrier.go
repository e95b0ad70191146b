package lake

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Every lease shares a lock on this file. AwaitLeases moves it aside, so that it waits for the old leases alone, and
// holds no new one up.
const leaseLock = "locks/leases"

// shareLeaseLock does without the lock in a folder that it cannot write to, where it changes nothing either.
func (l *Lake) shareLeaseLock() (release func()) {
	lock := flock.New(l.Path(leaseLock), flock.SetPermissions(0o644))
	release = func() { _ = lock.Close() }
	if lock.RLock() != nil {
		if _ = os.Mkdir(filepath.Dir(lock.Path()), 0o755); lock.RLock() != nil {
			return release
		}
	}
	held, err := lock.Stat()
	if named, _ := os.Stat(lock.Path()); err == nil && !os.SameFile(held, named) { // it was moved, and may be waited for no more
		release()
		return l.shareLeaseLock()
	}
	return release
}

// AwaitLeases returns once all leases that began before it, in any process, have ended. The caller must hold none.
// It calls slow, once, if that takes more than a moment.
func (l *Lake) AwaitLeases(ctx context.Context, slow func()) error {
	if err := os.Rename(l.Path(leaseLock), l.Path(leaseLock+"-"+uniqueName())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer time.AfterFunc(3*time.Second, slow).Stop()
	// Another caller may have moved the file first, and may have died.
	entries, err := l.disk.List(filepath.Dir(leaseLock))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if moved, _ := filepath.Match(leaseLock+"-*", entry.Name); !moved {
			continue
		}
		lock := flock.New(l.Path(entry.Name))
		if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
			return err
		}
		_ = os.Remove(lock.Path()) // or that other caller has
		if err := lock.Close(); err != nil {
			return err
		}
	}
	return nil
}
