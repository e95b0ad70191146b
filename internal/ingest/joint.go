package ingest

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A joint is the records of several partitions that reach a table in one commit. Without it, commits and small files
// would grow with the number of partitions.
type joint struct {
	records []*record
	done    chan struct{}
	err     error
}

// A gate lets a table's joints commit one by one, while the next one gathers.
type gate struct {
	committing sync.Mutex
	open       *joint // guarded by Live.mu
}

// deliver commits records together with those that other followers have for the table.
func (f *follower) deliver(ctx context.Context, table string, records []*record) error {
	f.mu.Lock()
	if f.gates[table] == nil {
		f.gates[table] = &gate{}
	}
	g := f.gates[table]
	j, leads := g.open, g.open == nil
	switch {
	case leads:
		j = &joint{records: slices.Clip(records), done: make(chan struct{})}
		g.open = j
	case records[0].Received.Before(j.records[0].Received): // a delivery takes its first record for the oldest
		j.records = slices.Concat(records, j.records)
	default:
		j.records = append(j.records, records...)
	}
	f.mu.Unlock()
	if leads {
		if f.followers.Load() > 1 {
			time.Sleep(f.Interval / 8) // their batches are due at the same time
		}
		g.committing.Lock()
		f.locked(func() { g.open = nil })
		j.err = f.deliverNow(ctx, table, j.records)
		g.committing.Unlock()
		close(j.done)
	}
	<-j.done
	return j.err
}

// nextBatch returns an empty batch and when it is due. Followers share the memory of one, and are due together.
func (f *follower) nextBatch() (*batch, time.Time) {
	const mostShares = 32
	b, due := newBatch(f.partition), time.Now().Add(f.Interval)
	if followers := int(f.followers.Load()); followers > 1 {
		b.limit, due = batchBytes/min(followers, mostShares), due.Truncate(f.Interval)
	}
	return b, due
}
