package ingest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/collect"
	"tarn/internal/decode"
	"tarn/internal/identity"
	"tarn/internal/stream"
)

const (
	// drainTime is how long a stopping ingester goes on reading. What is left waits in the stream for the next start.
	drainTime = 5 * time.Second
	// tablesAtOnce is how many tables commit side by side, mostly waiting for the disk.
	tablesAtOnce = 4
	longestPause = 30 * time.Second
)

// place is a table's share of a partition.
type place struct{ partition, table string }

// stall is a table that has failed. Rounds leave it out until it has caught up by reading the stream for itself.
type stall struct {
	after    stream.Position // it has all its events up to here
	since    time.Time
	err      error
	failures int
	retry    time.Time
}

// follower ingests one partition: one goroutine gathers a batch while another commits the one before.
type follower struct {
	*Live
	partition string
	resolver  *identity.Resolver
	// done is the last record that every table has, unless it is stalled. saved is what the database knows.
	done, saved stream.Position
}

func (f *follower) run(ctx context.Context, stop <-chan struct{}, drain time.Duration) (err error) {
	if f.done, err = f.Position(ctx, f.partition); err != nil {
		return err
	}
	f.saved = f.done
	f.forgetStalls(f.partition)
	f.followers.Add(1)
	defer f.followers.Add(-1)
	records, err := f.source.Read(ctx, f.partition, f.done)
	if err != nil {
		return err
	}
	defer records.Close()
	batches := make(chan *batch)
	go f.gather(ctx, &gatherer{follower: f, records: records, last: f.done}, batches, stop, drain)
	for b := range batches {
		f.commit(ctx, b)
		f.locked(func() { delete(f.waiting, b) })
		f.revive(ctx)
		f.save(ctx)
	}
	return ctx.Err()
}

// gather hands over a batch at every interval, even an empty one, and sooner if it is full.
func (f *follower) gather(ctx context.Context, g *gatherer, batches chan<- *batch, stop <-chan struct{}, drain time.Duration) {
	defer close(batches)
	var stopped time.Time
	b, due := f.nextBatch()
	for ctx.Err() == nil {
		select {
		case <-stop:
			stopped, stop = time.Now(), nil
		default:
		}
		empty := b.oldest.IsZero()
		found := g.poll(ctx, b)
		if empty && !b.oldest.IsZero() {
			f.locked(func() { f.waiting[b] = b.oldest })
		}
		ending := !stopped.IsZero() && (!found || drain > 0 && time.Since(stopped) > drain)
		switch {
		case ending || b.full():
			batches <- b
		case time.Now().Before(due):
			continue
		default:
			select {
			case batches <- b:
			default: // a slow commit makes the next one larger
				continue
			}
		}
		if ending {
			return
		}
		b, due = f.nextBatch()
	}
}

// gatherer reads a partition into batches.
type gatherer struct {
	*follower
	records stream.Reader
	decoder decode.Decoder
	last    stream.Position
	// only, if set, is the one table that is wanted, and end the last record.
	only string
	end  stream.Position
	// pending is what a poll gave beyond a full batch.
	pending []stream.Record
}

// poll adds the next few records to the batch, and reports whether the stream had any.
func (g *gatherer) poll(ctx context.Context, b *batch) bool {
	var err error
	if len(g.pending) == 0 {
		g.pending, err = g.records.Poll(ctx)
	}
	if loss, ok := errors.AsType[*stream.Loss](err); ok {
		if loss.Last > g.last {
			slog.Error("the lake will lack events", "error", loss)
			g.locked(func() { g.stats.Losses++ })
			g.last, b.last = loss.Last, loss.Last
		}
		return true
	} else if err != nil && ctx.Err() == nil {
		slog.Warn("could not read the stream", "error", err)
		time.Sleep(g.Interval)
	}
	found := len(g.pending) > 0
	for ; len(g.pending) > 0 && !b.full(); g.pending = g.pending[1:] {
		record := g.pending[0]
		if record.Position <= g.last {
			continue
		}
		if g.wants(record) {
			_ = g.decoder.Record(g.partition, record, b.add) // add cannot fail
			b.seal()
		}
		g.last, b.last = record.Position, record.Position
	}
	return found
}

func (g *gatherer) wants(record stream.Record) bool {
	if g.only == "" {
		return true
	}
	e, _ := collect.Unwrap(record.Data) // what cannot be read has no table
	return record.Position <= g.end && tableFor(e.Table) == g.only
}

func (f *follower) commit(ctx context.Context, b *batch) {
	var tables errgroup.Group
	tables.SetLimit(tablesAtOnce)
	for table, records := range b.tables {
		var stalled bool
		if f.locked(func() { _, stalled = f.stalls[place{f.partition, table}] }); !stalled {
			tables.Go(func() error {
				if err := f.deliver(ctx, table, records); err != nil {
					f.stall(table, stall{after: f.done, since: records[0].Received}, err)
				}
				return nil
			})
		}
	}
	_ = tables.Wait() // failures are stalls
	f.done, b.tables = max(f.done, b.last), nil
}

func (f *follower) deliverNow(ctx context.Context, table string, records []*record) error {
	route := liveRoute{lake: f.lake, table: table, fence: f.Fence, foreign: f.Foreign}
	d := &delivery{lake: f.lake, engine: f.engine, route: route, table: table, records: records, patience: f.Patience, trusted: f.Foreign, resolver: f.resolver}
	counts, err := d.run(ctx)
	f.locked(func() {
		counts.add(f.tables[table])
		if f.tables[table] = counts; err == nil {
			f.stats.Commits++
		}
	})
	return err
}

func (f *follower) stall(table string, s stall, err error) {
	slog.Error("a table's events wait in the stream", "table", table, "error", err)
	s.err, s.retry, s.failures = err, time.Now().Add(min(f.Interval<<min(s.failures, 10), longestPause)), s.failures+1
	f.locked(func() {
		f.stats.Failures++
		f.stalls[place{f.partition, table}] = s
	})
}

func (l *Live) forgetStalls(partition string) {
	l.locked(func() { maps.DeleteFunc(l.stalls, func(at place, _ stall) bool { return at.partition == partition }) })
}

func (f *follower) ownStalls() map[string]stall {
	own := map[string]stall{}
	f.locked(func() {
		for at, s := range f.stalls {
			if at.partition == f.partition {
				own[at.table] = s
			}
		}
	})
	return own
}

// revive gives each stalled table whose pause is over a little time to catch up.
func (f *follower) revive(ctx context.Context) {
	for table, s := range f.ownStalls() {
		if time.Now().Before(s.retry) {
			continue
		}
		if err := f.catchUp(ctx, table, &s); err != nil {
			f.stall(table, s, err)
			continue
		}
		f.locked(func() {
			if f.stalls[place{f.partition, table}] = s; s.after >= f.done {
				delete(f.stalls, place{f.partition, table})
			}
		})
	}
}

// catchUp commits two batches at most: one more than a round can bring, so that the table gains on the others.
func (f *follower) catchUp(ctx context.Context, table string, s *stall) error {
	records, err := f.source.Read(ctx, f.partition, s.after)
	if err != nil {
		return err
	}
	defer records.Close()
	g := &gatherer{follower: f, records: records, last: s.after, only: table, end: f.done}
	for range 2 {
		b, _ := f.nextBatch()
		due := time.Now().Add(f.Interval)
		for more := true; more && g.last < f.done; {
			more = g.poll(ctx, b) && !b.full() && time.Now().Before(due)
		}
		if own := b.tables[table]; len(own) > 0 {
			if err := f.deliver(ctx, table, own); err != nil {
				return err
			}
			s.since = own[len(own)-1].Received
		}
		s.after, s.failures = min(g.last, f.done), 0
	}
	return nil
}

// save lets the stream be trimmed, and spares the next start a long read. The tables' own offsets are what is exact.
func (f *follower) save(ctx context.Context) {
	position := f.done
	for _, s := range f.ownStalls() {
		position = min(position, s.after)
	}
	if position <= f.saved {
		return
	}
	if err := f.lake.DB().SetIngested(ctx, f.partition, string(position)); err != nil {
		slog.Warn("could not save the stream's position", "error", err)
		return
	}
	f.saved = position
}
