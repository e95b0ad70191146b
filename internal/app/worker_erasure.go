package app

import (
	"context"
	"slices"
	"time"

	"tarn/internal/erase"
)

// outdated needs the mutex.
func (w *Workers) outdated(child *worker) bool { return child.started.Before(w.erased) }

// renewWorkers ends the query processes that have run since before an erasure, and with them all that they cache.
// One that is busy ends with its question.
func (n *Node) renewWorkers() task {
	return every(time.Second, "renew the query processes", func(ctx context.Context) error {
		w, erased := n.Workers, erase.Last(n.lake)
		var old []*worker
		w.mu.Lock()
		w.erased = erased
		for at := slices.IndexFunc(w.idle, w.outdated); at >= 0; at = slices.IndexFunc(w.idle, w.outdated) {
			old = append(old, w.idle[at])
			w.idle = slices.Delete(w.idle, at, at+1)
		}
		w.mu.Unlock()
		for _, child := range old {
			child.end()
		}
		if len(old) == 0 {
			return nil
		}
		_, err := readWhole(w.ask(ctx, question{})) // so that one is ready
		return err
	})
}
