package stream

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path"
	"sync"
	"time"
)

const (
	// retryInterval is how often a writer tries a disk that has failed.
	retryInterval = 250 * time.Millisecond
	// stallTime is how long a commit may take before the disk counts as failing.
	stallTime = 10 * time.Second
	// spareBlocks is how many buffers a writer keeps for reuse, so that a burst's memory is given back.
	spareBlocks = 256
)

// ErrClosed is what a closed Appender answers.
var ErrClosed = errors.New("the stream is closed")

type block struct {
	data  []byte
	count uint32
}

// A group is the records that share one fsync: those that arrived during the one before.
type group struct {
	blocks []block
	done   chan struct{}
	err    error
}

type diskWriter struct {
	lock    io.Closer
	tail    *tail
	wake    chan struct{}
	stopped chan struct{}

	mu      sync.Mutex
	open    *group // nil if nothing waits
	spare   [][]byte
	failure error
	closed  bool
	began   time.Time // of the commit under way, or zero
}

// Writer makes this process the stream's only writer. If there is one, the error wraps storage.ErrLocked.
// A disk that cannot be written to is no error here: it shows in Ready.
func (d *Disk) Writer() (Appender, error) {
	lock, err := d.store.Lock(path.Join(d.dir, "lock"))
	if err != nil {
		return nil, err
	}
	t, err := d.recoverTail()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("recover the stream: %w", err), lock.Close())
	}
	w := &diskWriter{lock: lock, tail: t, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	w.report(t.commit(nil)) // the new segment's name vouches for what was recovered
	go w.run()
	return w, nil
}

func (w *diskWriter) Append(record []byte) error {
	if err := checkSize(record); err != nil {
		return err
	}
	g, err := w.join(record)
	if err != nil {
		return err
	}
	<-g.done
	return g.err
}

func (w *diskWriter) join(record []byte) (*group, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.refusal(); err != nil {
		return nil, err
	}
	if w.open == nil {
		w.open = &group{done: make(chan struct{})}
		w.signal()
	}
	g := w.open
	if n := len(g.blocks); n == 0 || len(g.blocks[n-1].data)+binary.MaxVarintLen32+len(record) > blockBytes {
		g.blocks = append(g.blocks, block{data: w.buffer()})
	}
	b := &g.blocks[len(g.blocks)-1]
	b.data = appendRecord(b.data, record)
	b.count++
	return g, nil
}

func (w *diskWriter) buffer() []byte {
	n := len(w.spare) - 1
	if n < 0 {
		return make([]byte, 0, blockBytes)
	}
	data := w.spare[n]
	w.spare = w.spare[:n]
	return data
}

func (w *diskWriter) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *diskWriter) refusal() error {
	if w.closed {
		return ErrClosed
	}
	return w.failure
}

func (w *diskWriter) run() {
	defer close(w.stopped)
	requests := time.NewTicker(rollInterval)
	defer requests.Stop()
	var retry <-chan time.Time
	for {
		if w.failure == nil { // only this goroutine sets it
			retry = nil
		} else if retry == nil {
			retry = time.After(retryInterval)
		}
		select {
		case <-requests.C:
			w.rollIfAsked()
		case <-retry:
			retry = nil
			w.report(w.tail.probe())
		case <-w.wake:
			if closed := w.flush(); closed {
				return
			}
		}
	}
}

// flush commits the open group, and reports whether it was the last.
func (w *diskWriter) flush() (closed bool) {
	w.mu.Lock()
	g, closed := w.open, w.closed
	w.open, w.began = nil, time.Now()
	w.mu.Unlock()
	if g != nil {
		w.report(w.tail.commit(g.blocks))
		g.err = w.failure
		close(g.done)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	w.began = time.Time{}
	for i := 0; g != nil && i < len(g.blocks) && len(w.spare) < spareBlocks; i++ {
		if data := g.blocks[i].data; cap(data) == blockBytes {
			w.spare = append(w.spare, data[:0])
		}
	}
	return closed
}

// report records how the last commit went.
func (w *diskWriter) report(err error) {
	switch {
	case err == nil && w.failure == nil:
		return
	case err == nil:
		slog.Info("the stream can be written again")
	case w.failure == nil:
		slog.Error("the stream cannot be written; retrying", "error", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = err
}

func (w *diskWriter) Ready() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.began.IsZero() && time.Since(w.began) > stallTime {
		return fmt.Errorf("the disk has not finished a write in %s", stallTime)
	}
	return w.refusal()
}

func (w *diskWriter) Close() error {
	w.mu.Lock()
	again := w.closed
	w.closed = true
	w.mu.Unlock()
	w.signal()
	<-w.stopped
	if again {
		return nil
	}
	return errors.Join(w.tail.close(), w.lock.Close())
}
