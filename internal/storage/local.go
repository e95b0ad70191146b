package storage

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked says that someone else holds a lock.
var ErrLocked = errors.New("locked by another process")

// Local is a Store on one machine, with what a log needs. Its readers see the bytes that are appended after Open.
type Local interface {
	Store
	// Lock takes the named lock, or fails with ErrLocked. It lasts until it is closed or the process dies.
	Lock(name string) (io.Closer, error)
	// Rename gives a closed file another name in the same folder, atomically and durably. It replaces a file of that name.
	Rename(from, to string) error
	// Harden makes a dead process's file, and its name, durable. It first writes the bytes from offset on again,
	// because after a failed fsync the kernel takes them for written.
	Harden(name string, offset int64) error
}

// Lock implements Local.
func (d *Disk) Lock(name string) (io.Closer, error) {
	path, err := d.inside(name)
	if err != nil {
		return nil, err
	}
	if err := d.makeDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	lock := flock.New(path)
	taken, err := lock.TryLock()
	if err == nil && !taken {
		err = ErrLocked
	}
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return lock, nil
}

// Rename implements Local.
func (d *Disk) Rename(from, to string) error {
	source, sourceErr := d.inside(from)
	target, targetErr := d.inside(to)
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return err
	}
	if err := os.Rename(source, target); err != nil {
		return err
	}
	return syncDir(filepath.Dir(target))
}

// Harden implements Local.
func (d *Disk) Harden(name string, offset int64) error {
	path, err := d.inside(name)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if _, err = f.Seek(offset, io.SeekStart); err == nil {
		_, err = io.Copy(io.NewOffsetWriter(f, offset), f)
	}
	return errors.Join(err, (&diskWriter{file: f}).Close())
}
