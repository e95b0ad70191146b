package archive

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"

	"tarn/internal/decode"
	"tarn/internal/storage"
	"tarn/internal/stream"
)

const (
	// maxFileBytes bounds a file before compression, since a reader that resumes in it reads it from the start.
	maxFileBytes = 1 << 30
	// retryInterval is the pause after a failure.
	retryInterval = time.Second
	checkTimeout  = 5 * time.Second
	// tidyRest is how many times as long as it took to tidy a copier does not do so again. It lists the whole archive.
	tidyRest = 50
)

// Options are a copier's settings. The zero value is the default.
type Options struct {
	// Retention is how long files are kept after their hour. The default is 30 days.
	Retention time.Duration
	// Interval is how long an event may wait for its file to be published. The default is a minute.
	Interval time.Duration
	// Screen, if set, makes a screen that hands its events to give.
	Screen func(give func(e decode.Event, keep bool) error) Screen
}

// A Screen hands on each event, in order, as it may be kept or with the word that it may not be.
type Screen interface {
	// Pass may hold events back until Release.
	Pass(context.Context, decode.Event) error
	Release(context.Context) error
}

// noScreen keeps all.
type noScreen func(decode.Event, bool) error

func (give noScreen) Pass(_ context.Context, e decode.Event) error { return give(e, true) }
func (noScreen) Release(context.Context) error                     { return nil }

// Counters are a copier's running totals.
type Counters struct {
	Events, Rejects atomic.Int64 // published
	Losses          atomic.Int64 // ranges that the stream could not give
	Failures        atomic.Int64
	Suppressed      atomic.Int64
}

// Copier copies one partition of a stream into an archive, exactly once.
type Copier struct {
	Counters  Counters
	archive   *Archive
	source    stream.Source
	partition string
	options   Options
	position  atomic.Value

	lock    storage.Lock
	draft   *draft // nil between files
	encoder *zstd.Encoder
	line    []byte
}

// A draft is the file being written.
type draft struct {
	file
	name            string
	writer          storage.Writer
	began           time.Time
	events, rejects int64
}

// Copier returns the copier of a partition. It does nothing until it is run.
func (a *Archive) Copier(source stream.Source, partition string, o Options) *Copier {
	o.Retention, o.Interval = cmp.Or(o.Retention, 30*24*time.Hour), cmp.Or(o.Interval, time.Minute)
	return &Copier{archive: a, source: source, partition: partition, options: o}
}

// Position is the newest record that is durably archived, or empty. The stream may be trimmed behind it.
func (c *Copier) Position() stream.Position {
	p, _ := c.position.Load().(stream.Position)
	return p
}

// Run copies until ctx ends, and then publishes what it has. It logs failures and starts again from the files.
// While another process copies the partition, it stands by.
func (c *Copier) Run(ctx context.Context) {
	for {
		if err := c.copy(ctx); err != nil && !errors.Is(err, storage.ErrLocked) && !errors.Is(err, context.Canceled) {
			c.Counters.Failures.Add(1)
			slog.Error("the archive failed", "partition", c.partition, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(min(retryInterval, c.options.Interval)):
		}
	}
}

func (c *Copier) copy(ctx context.Context) (err error) {
	if c.asked(ctx) {
		return nil
	}
	if c.lock, err = c.archive.locks.Take(ctx, c.archive.lockName(c.partition)); err != nil {
		return err
	}
	defer c.lock.Release()
	defer c.abandon()
	if err := c.resume(); err != nil {
		return err
	}
	events, err := decode.NewReader(ctx, c.source, decode.EndOf(c.partition, c.Position()))
	if err != nil {
		return err
	}
	defer events.Close()

	add := func(e decode.Event, keep bool) error { return c.add(ctx, e, keep) }
	var screen Screen = noScreen(add)
	if c.options.Screen != nil {
		screen = c.options.Screen(add)
	}
	var tidyDue, looked time.Time
	for {
		if time.Since(looked) >= yieldInterval {
			if c.asked(ctx) {
				return c.publish(ctx)
			}
			looked = time.Now()
		}
		if now := time.Now(); c.draft == nil && !now.Before(tidyDue) {
			if err := c.lock.Check(ctx); err != nil && ctx.Err() == nil {
				return err
			}
			if err := c.tidy(now); err != nil { // copying matters more, and may still work
				c.Counters.Failures.Add(1)
				slog.Warn("could not tidy the archive", "partition", c.partition, "error", err)
			}
			tidyDue = now.Add(max(c.options.Interval, tidyRest*time.Since(now)))
		}
		err := events.Poll(ctx, func(e decode.Event) error { return screen.Pass(ctx, e) })
		if err == nil {
			err = screen.Release(ctx)
		}
		if err == nil {
			err = c.cover(events.Reached())
		}
		if loss, ok := errors.AsType[*stream.Loss](err); ok {
			c.Counters.Losses.Add(1)
			slog.Error("the archive will lack events", "error", loss)
		} else if err != nil && errors.Is(err, ctx.Err()) {
			return c.publish(ctx)
		} else if err != nil {
			return err
		}
		if d := c.draft; d != nil && (time.Since(d.began) >= c.options.Interval || d.size >= maxFileBytes) {
			if err := c.publish(ctx); err != nil {
				return err
			}
		}
	}
}

// asked reports whether another process wants the partition.
func (c *Copier) asked(ctx context.Context) bool {
	return c.archive.locks.Taken(ctx, c.archive.yieldName(c.partition))
}

// resume takes the position from the files.
func (c *Copier) resume() error {
	files, _, err := c.archive.listPartition(c.partition)
	if err != nil || len(files) == 0 {
		return err
	}
	// The last copier may have died between renaming the file and syncing its name.
	newest := files[len(files)-1]
	if err := c.archive.harden(newest); err != nil {
		return err
	}
	c.position.Store(newest.last)
	return nil
}

func (c *Copier) add(ctx context.Context, e decode.Event, keep bool) (err error) {
	// The events of a record arrived together, so this never divides one.
	if d := c.draft; d != nil && (e.Received.Before(d.hour.Add(-straggle)) || !e.Received.Before(d.hour.Add(time.Hour))) {
		if err := c.publish(ctx); err != nil {
			return err
		}
	}
	if c.draft == nil {
		if err := c.begin(file{hour: e.Received.Truncate(time.Hour), partition: c.partition, first: e.Position.Record}); err != nil {
			return err
		}
	}
	d := c.draft
	if d.last = e.Position.Record; !keep {
		c.Counters.Suppressed.Add(1)
		return nil
	}
	c.line = appendLine(c.line[:0], e)
	d.size += int64(len(c.line))
	if e.Reason == "" {
		d.events++
	} else {
		d.rejects++
	}
	_, err = c.encoder.Write(c.line)
	return err
}

// cover has the files reach a record that has no events, such as a heartbeat. Else its expiry would look like a loss.
func (c *Copier) cover(record stream.Position) error {
	if record <= c.Position() {
		return nil
	} else if c.draft == nil {
		return c.begin(file{hour: time.Now().UTC().Truncate(time.Hour), partition: c.partition, first: record, last: record})
	}
	c.draft.last = record
	return nil
}

func (c *Copier) begin(f file) (err error) {
	if c.encoder == nil {
		if c.encoder, err = newEncoder(); err != nil {
			return err
		}
	}
	name, writer, err := c.archive.createDraft(f)
	if err != nil {
		return err
	}
	c.draft = &draft{file: f, name: name, writer: writer, began: time.Now()}
	c.encoder.Reset(writer)
	_, err = writer.Write(priorFrame(c.Position()))
	return err
}

// publish makes sure of its lock first: an erasure may have passed over a copier that was frozen.
func (c *Copier) publish(ctx context.Context) error {
	d := c.draft
	if d == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()
	if err := c.lock.Check(ctx); err != nil {
		return err
	}
	c.draft = nil
	if err := c.archive.finishDraft(d.name, d.writer, d.file, c.encoder.Close()); err != nil {
		return err
	}
	c.position.Store(d.last)
	c.Counters.Events.Add(d.events)
	c.Counters.Rejects.Add(d.rejects)
	return nil
}

// abandon drops the draft. The stream still has its events.
func (c *Copier) abandon() {
	if d := c.draft; d != nil {
		c.draft = nil
		_ = c.archive.finishDraft(d.name, d.writer, d.file, context.Canceled) // what stays is tidied later
	}
}
