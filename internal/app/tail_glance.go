package app

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"tarn/internal/query"
)

// glanceTime bounds the reading for one glance.
const glanceTime = time.Second

// glancing is small because each glance decodes the whole stream.
var glancing = make(chan struct{}, 2)

// A Glance is the newest of the events that have come since a cursor.
type Glance struct {
	// Events are newest first.
	Events []LiveEvent
	// Skipped is set if more have come.
	Skipped bool
	Next    Cursor
}

// Glance is a tail for a client that asks again and again. It skips what it cannot keep up with.
func (a *App) Glance(ctx context.Context, scope query.Scope, filter Filter, from string, most int) (g Glance, err error) {
	if filter, err = filter.Within(scope); err != nil {
		return g, err
	}
	after, err := a.TailPosition(ctx, from)
	if err == nil {
		err = a.CheckTail(ctx, filter, from, after)
	}
	if err == nil {
		g.Next, err = a.TailPosition(ctx, FromNow)
	}
	if err != nil || !after.before(g.Next) {
		return g, err
	}
	select {
	case glancing <- struct{}{}:
		defer func() { <-glancing }()
	case <-ctx.Done():
		return g, ctx.Err()
	}
	reading, stop := context.WithTimeout(ctx, glanceTime)
	defer stop()
	caughtUp := errors.New("caught up")
	err = a.Tail(reading, filter, after, Consumer{
		Event: func(e LiveEvent) error {
			e.Event = slices.Clone(e.Event)
			if g.Events = append(g.Events, e); len(g.Events) > most {
				g.Events, g.Skipped = g.Events[1:], true
			}
			return reading.Err()
		},
		Flush: func(reached Cursor) error {
			if reached.before(g.Next) {
				return reading.Err()
			}
			g.Next = maps.Clone(reached)
			return caughtUp
		},
	})
	slices.Reverse(g.Events)
	if errors.Is(err, caughtUp) || reading.Err() != nil {
		err = ctx.Err()
	}
	slices.SortStableFunc(g.Events, func(a, b LiveEvent) int { return b.Received.Compare(a.Received) })
	return g, err
}

// before reports whether the other cursor has a later record in any partition.
func (c Cursor) before(other Cursor) bool {
	for partition, at := range other {
		if c[partition].Record < at.Record {
			return true
		}
	}
	return false
}
