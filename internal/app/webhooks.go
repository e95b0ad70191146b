package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"

	"tarn/internal/decode"
	"tarn/internal/storage"
)

const (
	webhooksDir = "webhooks"
	// A delivery stays below the body limits that receivers usually have.
	maxDeliveryEvents = 500
	maxDeliveryBytes  = 512 << 10
	// saveInterval is about how much is delivered again after a crash.
	saveInterval = time.Second
)

// A forwarder delivers events to one webhook, at least once and in order. It never gives up on one.
type forwarder struct {
	Webhook
	name string
	app  *App

	delivered, suppressed, failures atomic.Int64
	// oldest is when the first event of the batch arrived, in Unix microseconds, or 0.
	oldest atomic.Int64

	batch []LiveEvent
	bytes int
	// done and saved are cursors.
	done, saved string
	savedAt     time.Time
}

// newForwarder takes up the webhook's position. A new one starts with the next event.
func (a *App) newForwarder(ctx context.Context, name string, hook Webhook) (*forwarder, error) {
	f := &forwarder{Webhook: hook, name: name, app: a}
	err := f.resume(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		var now Cursor
		now, err = a.TailPosition(ctx, FromNow)
		f.done = now.String()
	}
	if err == nil && a.SharesStreams() { // whoever delivers resumes from the database first
		f.saved, err = f.done, a.lake.DB().AddWebhookPosition(ctx, name, f.done)
	} else if err == nil {
		err = f.save()
	}
	if err != nil {
		return nil, fmt.Errorf("the position of the webhook %s: %w", name, err)
	}
	return f, nil
}

// resume reads the position. With remote streams it is in the database, once it has moved there from its file.
func (f *forwarder) resume(ctx context.Context) (err error) {
	var text string
	var stored bool
	if f.app.SharesStreams() {
		text, stored, err = f.app.lake.DB().WebhookPosition(ctx, f.name)
	}
	if err == nil && !stored {
		var content []byte
		content, err = storage.ReadFile(f.app.lake.Local(), f.file())
		text = string(content)
	}
	if err == nil {
		_, err = parseCursor(text)
	}
	if err != nil {
		return err
	}
	if f.done = text; stored || !f.app.SharesStreams() {
		f.saved = text
	}
	return nil
}

func (f *forwarder) file() string { return webhooksDir + "/" + f.name + ".position" }

func (f *forwarder) save() error {
	if f.done == f.saved {
		return nil
	}
	if f.savedAt = time.Now(); f.app.SharesStreams() {
		ctx, cancel := context.WithTimeout(context.Background(), postTimeout)
		defer cancel()
		err := f.app.lake.DB().SetWebhookPosition(ctx, f.name, f.done)
		if err == nil {
			f.saved = f.done
		}
		return err
	}
	store, draft := f.app.lake.Local(), f.file()+".draft"
	_ = store.Remove(draft) // a crash may have left one
	if err := storage.WriteFile(store, draft, []byte(f.done)); err != nil {
		return err
	}
	if err := store.Rename(draft, f.file()); err != nil {
		return err
	}
	f.saved = f.done
	return nil
}

// remember saves the position. Delivery goes on without: the worst is that more is repeated.
func (f *forwarder) remember() {
	if err := f.save(); err != nil {
		slog.Warn("could not save a webhook's position", "webhook", f.name, "error", err)
	}
}

func (f *forwarder) run(ctx context.Context) {
	defer f.remember()
	defer f.oldest.Store(0)
	resumed := false
	every(time.Second, "read the events of the webhook "+f.name, func(ctx context.Context) error {
		f.batch, f.bytes = nil, 0
		if !resumed { // another ingester may have had the webhook meanwhile
			if err := f.resume(ctx); err != nil {
				return err
			}
			resumed = true
		}
		after, _ := parseCursor(f.done) // resume has checked it
		return f.app.Tail(ctx, f.Filter, after, Consumer{
			Event:      func(e LiveEvent) error { return f.add(ctx, e) },
			Flush:      func(reached Cursor) error { return f.flush(ctx, reached) },
			Suppressed: &f.suppressed,
		})
	})(ctx)
}

func (f *forwarder) add(ctx context.Context, e LiveEvent) error {
	f.oldest.CompareAndSwap(0, e.Received.UnixMicro())
	e.Event = slices.Clone(e.Event)
	f.batch, f.bytes = append(f.batch, e), f.bytes+len(e.Event)+len(e.Raw)
	if len(f.batch) < maxDeliveryEvents && f.bytes < maxDeliveryBytes {
		return nil
	}
	return f.deliver(ctx)
}

func (f *forwarder) flush(ctx context.Context, reached Cursor) error {
	if err := f.deliver(ctx); err != nil {
		return err
	}
	if f.done = reached.String(); time.Since(f.savedAt) >= saveInterval {
		f.remember()
	}
	return nil
}

func (f *forwarder) deliver(ctx context.Context) error {
	if len(f.batch) == 0 {
		return nil
	}
	again := false
	_, err := backoff.Retry(ctx,
		func() (_ struct{}, err error) {
			if again {
				err = f.screenAgain(ctx)
			}
			if again = true; err == nil && len(f.batch) > 0 {
				err = f.post(ctx, outbound, map[string]any{"events": f.batch})
			}
			return struct{}{}, err
		},
		backoff.WithMaxElapsedTime(0),
		backoff.WithNotify(func(err error, wait time.Duration) {
			f.failures.Add(1)
			slog.Warn("a webhook failed", "webhook", f.name, "error", err, "retry_in", wait.Round(time.Millisecond))
		}))
	if err != nil {
		return err
	}
	f.delivered.Add(int64(len(f.batch)))
	f.batch, f.bytes = f.batch[:0], 0
	f.oldest.Store(0)
	return nil
}

// screenAgain has a batch that waits obey the opt-outs and rules that have come meanwhile.
func (f *forwarder) screenAgain(ctx context.Context) error {
	var batch []LiveEvent
	given := 0
	screens := &screens{App: f.app, anonymize: true, give: func(e decode.Event, shown bool) error {
		if given++; shown {
			screened := liveEvent(e)
			screened.Position, screened.Event = f.batch[given-1].Position, slices.Clone(screened.Event)
			batch = append(batch, screened)
		}
		return nil
	}}
	for _, live := range f.batch {
		e := decode.Event{Received: live.Received, Table: live.Table, App: live.App, Tracking: live.tracking, Reason: live.Reason}
		e.Data = slices.Concat(live.Event, []byte(live.Raw))
		if err := screens.Pass(ctx, e); err != nil {
			return err
		}
	}
	if err := screens.Release(ctx); err != nil {
		return err
	}
	f.suppressed.Add(int64(len(f.batch) - len(batch)))
	f.batch = batch
	return nil
}

func (f *forwarder) report() WebhookReport {
	r := WebhookReport{Name: f.name, Delivered: f.delivered.Load(), Suppressed: f.suppressed.Load(), Failures: f.failures.Load()}
	if oldest := f.oldest.Load(); oldest != 0 {
		r.LagSeconds = time.Since(time.UnixMicro(oldest)).Seconds()
	}
	return r
}
