package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/clock"
	"tarn/internal/decode"
	"tarn/internal/stream"
)

// A tail gives one consumer the events of all partitions.
type tail struct {
	*App
	filter   Filter
	consumer Consumer

	mu      sync.Mutex
	reached Cursor
	flushed time.Time
	failure error // of the consumer, which then gets nothing more
}

// Tail gives c the chosen events that follow a cursor, each partition's in order, until ctx ends or there is an error.
func (a *App) Tail(ctx context.Context, filter Filter, after Cursor, c Consumer) error {
	t := &tail{App: a, filter: filter, consumer: c, reached: maps.Clone(after)}
	if !a.SharesStreams() {
		return t.follow(ctx, stream.DiskPartition, "")
	}
	archived, err := a.archivedOfRemotes()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { // a stream that is down must not keep the consumer from its flushes
		for ; ctx.Err() == nil; clock.Pause(ctx, time.Second) {
			if err := t.flush(); err != nil {
				return err
			}
		}
		return ctx.Err()
	})
	for followed := map[string]bool{}; ctx.Err() == nil; clock.Pause(ctx, time.Second) {
		partitions, _ := a.stream().Partitions(ctx) // the others come when their stream is back
		for _, partition := range slices.AppendSeq(partitions, maps.Keys(archived)) {
			if !followed[partition] {
				followed[partition] = true
				group.Go(func() error { return t.persist(ctx, partition, archived[partition]) })
			}
		}
	}
	return group.Wait()
}

// persist waits for a stream that is down, and ends with a partition that has expired.
func (t *tail) persist(ctx context.Context, partition string, archived stream.Position) error {
	for warned := false; ; warned = true {
		switch err := t.follow(ctx, partition, archived); {
		case errors.Is(err, stream.ErrNoPartition):
			return nil
		case !isStreamFailure(err) || ctx.Err() != nil:
			return err
		case !warned:
			slog.Warn("a consumer waits for a stream", "error", err)
		}
		clock.Pause(ctx, time.Second)
	}
}

func (t *tail) position(partition string) decode.Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.reached.in(partition)
}

// follow first reads the archive if that reaches further, since Kinesis does not say what has expired.
func (t *tail) follow(ctx context.Context, partition string, archived stream.Position) error {
	screens := &screens{App: t.App, anonymize: true, wanted: t.filter.passesEnvelope, give: t.emit}
	emit := func(e decode.Event) error { return screens.Pass(ctx, e) }
	idle := func() error { return cmp.Or(screens.Release(ctx), t.flush()) }
	if t.filter.streamOnly {
		return followStream(ctx, t.stream(), t.position(partition), emit, idle)
	}
	if after := t.position(partition); archived != "" && decode.EndOf(partition, archived).After(after) {
		if _, err := t.archive().After(ctx, after, emit); err != nil {
			return err
		}
		if err := screens.Release(ctx); err != nil {
			return err
		}
	}
	return t.archive().Follow(ctx, t.stream(), t.position(partition), emit, idle)
}

func (t *tail) emit(e decode.Event, shown bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.failure == nil {
		t.failure = t.give(e, shown)
	}
	if t.failure == nil && time.Since(t.flushed) >= flushInterval {
		t.flushLocked()
	}
	return t.failure
}

func (t *tail) give(e decode.Event, shown bool) error {
	if t.reached[e.Position.Partition] = e.Position; !t.filter.passesEnvelope(e) {
		return nil
	}
	if shown && t.filter.passesContent(e) {
		live := liveEvent(e)
		if t.consumer.Cursors && t.SharesStreams() {
			live.Cursor = t.reached.String()
		}
		return t.consumer.Event(live)
	} else if !shown && t.consumer.Suppressed != nil {
		t.consumer.Suppressed.Add(1)
	}
	return nil
}

func (t *tail) flush() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Partitions catch up one after another, and each would cut a webhook's delivery short.
	if t.failure == nil && (!t.SharesStreams() || time.Since(t.flushed) >= flushInterval/2) {
		t.flushLocked()
	}
	return t.failure
}

func (t *tail) flushLocked() {
	t.failure = t.consumer.Flush(t.reached)
	t.flushed = time.Now()
}
