package storage

import (
	"errors"
	"sync"
)

// earlySyncBytes is how much a large file may be ahead of the disk.
const earlySyncBytes = 16 << 20

// SyncEarly lets the disk work on a large file while it is being written, so that its Close has little to wait for.
func SyncEarly(w Writer) Writer { return &earlyWriter{Writer: w} }

type earlyWriter struct {
	Writer
	unsynced int
	syncing  sync.Mutex
	err      error // the kernel reports a failed sync only once
}

func (w *earlyWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	if w.unsynced += n; w.unsynced >= earlySyncBytes && w.syncing.TryLock() {
		w.unsynced = 0
		go func() {
			defer w.syncing.Unlock()
			w.err = errors.Join(w.err, w.Writer.Sync())
		}()
	}
	return n, err
}

func (w *earlyWriter) Sync() error { return w.after(w.Writer.Sync) }

func (w *earlyWriter) Close() error { return w.after(w.Writer.Close) }

func (w *earlyWriter) after(do func() error) error {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	return errors.Join(w.err, do())
}
