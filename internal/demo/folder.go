package demo

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	folderPattern = "tarn-demo-*"
	lockName      = "demo.lock"
)

// NewFolder makes a temporary folder for a demo, which remove takes away. It first removes those that killed demos left.
func NewFolder() (dir string, remove func() error, err error) {
	locks, _ := filepath.Glob(filepath.Join(os.TempDir(), folderPattern, lockName)) // they are only litter
	for _, name := range locks {
		lock := flock.New(name)
		if free, _ := lock.TryLock(); free {
			_ = errors.Join(os.RemoveAll(filepath.Dir(name)), lock.Close())
		}
	}
	if dir, err = os.MkdirTemp("", folderPattern); err != nil {
		return "", nil, err
	}
	// The lock gets its name once it is held, so no other demo finds it free.
	lock := flock.New(filepath.Join(dir, "starting"))
	remove = func() error { return errors.Join(os.RemoveAll(dir), lock.Close()) }
	if err = lock.Lock(); err == nil {
		err = os.Rename(lock.Path(), filepath.Join(dir, lockName))
	}
	if err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return dir, remove, nil
}
