package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tarn/internal/decode"
	"tarn/internal/query"
	"tarn/internal/rawjson"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

// Filter chooses live events. Each field that is set must hold.
type Filter struct {
	Table   string            `yaml:"table" help:"Only this table's events."`
	App     string            `yaml:"app" help:"Only this app's."`
	Events  []string          `yaml:"events" help:"Only those of these names."`
	Where   map[string]string `yaml:"where" help:"A value for each of some paths into the event, such as properties.plan."`
	Rejects bool              `yaml:"rejects" help:"What could not be decoded, in place of the events."`

	// streamOnly keeps a reader out of the archive.
	streamOnly bool
}

// Within narrows the filter to a scope, or refuses one that asks for more.
func (f Filter) Within(scope query.Scope) (Filter, error) {
	f.Table, f.App = strings.ToLower(cmp.Or(f.Table, scope.Table)), cmp.Or(f.App, scope.App)
	switch {
	case f.Table != "" && !scope.Shows(f.Table):
		return f, fmt.Errorf("the table %q is %w", f.Table, query.ErrForbidden)
	case scope.App != "" && f.App != scope.App:
		return f, fmt.Errorf("the app %q is %w", f.App, query.ErrForbidden)
	case f.Rejects && !scope.Rejects:
		return f, fmt.Errorf("rejects are %w", query.ErrForbidden)
	}
	f.streamOnly = !scope.Rejects
	return f, nil
}

func (f Filter) passesEnvelope(e decode.Event) bool {
	return e.Table != schema.ProbeTable && f.Rejects == (e.Reason != "") &&
		(f.Table == "" || strings.EqualFold(f.Table, e.Table)) && (f.App == "" || f.App == e.App)
}

// passesContent is given the anonymized event, so that a filter cannot test for what is hidden.
func (f Filter) passesContent(e decode.Event) bool {
	if len(f.Events) > 0 && !slices.Contains(f.Events, valueAt(e.Data, "event")) {
		return false
	}
	for path, value := range f.Where {
		if valueAt(e.Data, path) != value {
			return false
		}
	}
	return true
}

// valueAt is the content of a text, the JSON of another value, or empty.
func valueAt(value []byte, path string) string {
	for name := range strings.SplitSeq(path, ".") {
		value = rawjson.Member(value, `"`+name+`"`)
	}
	if rawjson.At(value, 0, '"') {
		value = rawjson.Text(value)
	}
	return string(value)
}

// LiveEvent is an event as consumers get it. It has either Event, or Reason and Raw.
type LiveEvent struct {
	Position string `json:"position"`
	// Cursor, with remote streams, is where to go on after this event.
	Cursor   string          `json:"cursor,omitempty"`
	Received time.Time       `json:"received_at"`
	Table    string          `json:"table"`
	App      string          `json:"app"`
	Event    json.RawMessage `json:"event,omitempty"`
	Reason   string          `json:"reason,omitempty"`
	Raw      string          `json:"raw,omitempty"`

	tracking bool
}

func liveEvent(e decode.Event) LiveEvent {
	live := LiveEvent{Position: e.Position.String(), Received: e.Received, Table: e.Table, App: e.App, Event: e.Data, tracking: e.Tracking}
	if e.Reason != "" {
		live.Event, live.Reason, live.Raw = nil, e.Reason, string(e.Data)
	}
	return live
}

// A Consumer takes live events.
type Consumer struct {
	// Event must not keep e.Event.
	Event func(e LiveEvent) error
	// Flush comes whenever the consumer has caught up, and between long runs. All events up to reached have been given.
	// It must not keep reached.
	Flush func(reached Cursor) error
	// Cursors asks for each event's Cursor.
	Cursors bool
	// Suppressed, if set, counts the events that were left out for the suppression list.
	Suppressed *atomic.Int64
}

// flushInterval is how long events may keep coming before a consumer is flushed all the same.
const flushInterval = 100 * time.Millisecond

var errArchived = fmt.Errorf("those events are in the archive, which is %w: it takes an admin key", query.ErrForbidden)

// CheckTail refuses a start that lies in the archive to a filter that may not read it.
func (a *App) CheckTail(ctx context.Context, filter Filter, from string, after Cursor) error {
	if !filter.streamOnly || from == FromNow {
		return nil
	} else if from == FromStart {
		return errArchived
	}
	caughtUp := errors.New("the stream has that position")
	for _, at := range after {
		err := followStream(ctx, a.stream(), at, func(decode.Event) error { return caughtUp }, func() error { return caughtUp })
		if !errors.Is(err, caughtUp) && !errors.Is(err, stream.ErrNoPartition) {
			return err
		}
	}
	return nil
}

// followStream is the archive's Follow for a reader of the stream alone.
func followStream(ctx context.Context, source stream.Source, after decode.Position, emit func(decode.Event) error, idle func() error) error {
	events, err := decode.NewReader(ctx, source, after)
	if err != nil {
		return err
	}
	defer events.Close()
	for err == nil {
		before := after
		err = events.Poll(ctx, func(e decode.Event) error {
			after = e.Position
			return emit(e)
		})
		switch loss, lost := errors.AsType[*stream.Loss](err); {
		case lost && loss.Trimmed && loss.Last > after.Record:
			return errArchived
		case lost:
			err = nil
		case err == nil && after == before:
			err = idle()
		}
	}
	return err
}
