package lake

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"tarn/internal/storage"
)

// Every lease shares a lock on this file. AwaitLeases moves it aside, so that it waits for the old leases alone, and
// holds no new one up.
const leaseLock = "locks/leases"

// folderPeers are those of one machine, where a lock lasts exactly as long as its process.
type folderPeers struct {
	storage.FileLocks
	disk *storage.Disk
}

func (folderPeers) Fence(context.Context, string) error { return nil }
func (folderPeers) Close()                              {}

// Lease does without the lock in a folder that it cannot write to, where it changes nothing either.
func (p folderPeers) Lease() (release func()) {
	lock := flock.New(p.disk.Path(leaseLock), flock.SetPermissions(0o644))
	release = func() { _ = lock.Close() }
	if lock.RLock() != nil {
		if _ = os.Mkdir(filepath.Dir(lock.Path()), 0o755); lock.RLock() != nil {
			return release
		}
	}
	held, err := lock.Stat()
	if named, _ := os.Stat(lock.Path()); err == nil && !os.SameFile(held, named) { // it was moved, and may be waited for no more
		release()
		return p.Lease()
	}
	return release
}

func (p folderPeers) AwaitLeases(ctx context.Context) (passedOver bool, _ error) {
	if err := os.Rename(p.disk.Path(leaseLock), p.disk.Path(leaseLock+"-"+uniqueName())); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	// Another caller may have moved the file first, and may have died.
	entries, err := p.disk.List(filepath.Dir(leaseLock))
	if err != nil {
		return false, err
	}
	for _, entry := range entries {
		if moved, _ := filepath.Match(leaseLock+"-*", entry.Name); !moved {
			continue
		}
		lock := flock.New(p.disk.Path(entry.Name))
		if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
			return false, err
		}
		_ = os.Remove(lock.Path()) // or that other caller has
		if err := lock.Close(); err != nil {
			return false, err
		}
	}
	return false, nil
}
