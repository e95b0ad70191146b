package storage

import (
	"context"
	"errors"
	"io"
	"time"
)

// Locks are named, and have one holder among all the processes of a lake.
type Locks interface {
	// Take takes a lock, or fails with ErrLocked.
	Take(ctx context.Context, name string) (Lock, error)
	// Taken reports whether anybody is known to hold a lock.
	Taken(ctx context.Context, name string) bool
}

// Lock is held until it is released or its process dies. Between machines, a silent process loses it too.
type Lock interface {
	// Check fails if the lock may have passed to another.
	Check(ctx context.Context) error
	Release()
}

// Await takes a lock as soon as it is free.
func Await(ctx context.Context, locks Locks, name string) (Lock, error) {
	for started := time.Now(); ; {
		if lock, err := locks.Take(ctx, name); !errors.Is(err, ErrLocked) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(min(5*time.Millisecond+time.Since(started)/20, time.Second)):
		}
	}
}

// FileLocks are the Locks of processes that share a folder.
type FileLocks struct{ Folder Local }

// Take implements Locks.
func (f FileLocks) Take(_ context.Context, name string) (Lock, error) {
	lock, err := f.Folder.Lock(name)
	if err != nil {
		return nil, err
	}
	return fileLock{lock}, nil
}

// Taken implements Locks.
func (f FileLocks) Taken(ctx context.Context, name string) bool {
	lock, err := f.Take(ctx, name)
	if err == nil {
		lock.Release()
	}
	return errors.Is(err, ErrLocked)
}

type fileLock struct{ file io.Closer }

func (fileLock) Check(context.Context) error { return nil }
func (l fileLock) Release()                  { _ = l.file.Close() } // it holds no data
