package app

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"tarn/internal/decode"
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
	err = a.readGlance(ctx, &g, filter, after, most)
	slices.Reverse(g.Events)
	slices.SortStableFunc(g.Events, func(a, b LiveEvent) int { return b.Received.Compare(a.Received) })
	return g, err
}

// readGlance keeps the last of the events from after up to g.Next.
func (a *App) readGlance(ctx context.Context, g *Glance, filter Filter, after Cursor, most int) error {
	reading, stop := context.WithTimeout(ctx, glanceTime)
	defer stop()
	flushed := after
	err := a.Tail(reading, filter, after, Consumer{
		Event: func(e LiveEvent) error {
			at, err := decode.ParsePosition(e.Position)
			if err == nil && at.Record <= g.Next[at.Partition].Record {
				e.Event = slices.Clone(e.Event)
				if g.Events = append(g.Events, e); len(g.Events) > most {
					g.Events, g.Skipped = g.Events[1:], true
				}
			}
			return cmp.Or(err, reading.Err())
		},
		Flush: func(reached Cursor) error {
			// A flush may come in the middle of a record, so the last one is whole once the position rests or moves on.
			whole := !reached.before(g.Next)
			for partition, end := range g.Next {
				whole = whole && (reached[partition].Record > end.Record || reached[partition] == flushed[partition])
			}
			if flushed = maps.Clone(reached); whole {
				stop()
			}
			return reading.Err()
		},
	})
	if reading.Err() == nil {
		return err
	}
	g.Skipped = g.Skipped || flushed.before(g.Next)
	return ctx.Err()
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
