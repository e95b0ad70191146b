package app

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"time"

	"tarn/internal/decode"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

const (
	// Events that a table's rules must look at wait for others, up to this size and for this long.
	heldBytes = 4 << 20
	heldTime  = 100 * time.Millisecond
)

// screens apply the suppression list, and perhaps the tables' anonymize rules, to one reader's live events.
type screens struct {
	*App
	anonymize bool
	// wanted, if set, tells the events that need screening. The others are not shown.
	wanted func(decode.Event) bool
	// give gets every event in order, as it may be shown, or with the word that it may not be.
	give func(e decode.Event, shown bool) error

	read   time.Time
	tables map[screenKey]tableScreen
	line   []byte

	held      []decode.Event
	heldBytes int
	heldSince time.Time
}

type screenKey struct {
	table    string
	tracking bool
}

type tableScreen struct {
	*privacy.Screen
	// deriving is the table, if only its rules tell whose some events are.
	deriving *lake.Table
}

// Pass gives an event, or holds it back until Release at the latest.
func (s *screens) Pass(ctx context.Context, e decode.Event) error {
	screen, err := s.of(ctx, e)
	switch {
	case err != nil:
		return err
	case len(s.held) > 0:
	case screen.deriving == nil:
		return s.show(screen.Screen, e)
	default:
		s.heldSince, s.heldBytes = time.Now(), 0
	}
	e.Data = bytes.Clone(e.Data)
	if s.held, s.heldBytes = append(s.held, e), s.heldBytes+len(e.Data); s.heldBytes < heldBytes && time.Since(s.heldSince) < heldTime {
		return nil
	}
	return s.Release(ctx)
}

// Release gives the events that were held back.
func (s *screens) Release(ctx context.Context) error {
	held, chosen, asked := s.held, make([]tableScreen, len(s.held)), map[tableScreen][]int{}
	s.held = nil
	for i, e := range held {
		var err error
		if chosen[i], err = s.of(ctx, e); err != nil {
			return err
		} else if chosen[i].deriving != nil && e.Reason == "" {
			asked[chosen[i]] = append(asked[chosen[i]], i)
		}
	}
	withheld := make([]bool, len(held))
	for screen, events := range asked {
		var strays []wrangle.Stray
		for _, i := range events {
			strays = append(strays, wrangle.LiveStray(held[i].Data, held[i].App, held[i].Tracking))
		}
		theirs, err := s.recognize(context.WithoutCancel(ctx), screen.deriving, strays)
		if err != nil && s.anonymize {
			return err
		} else if err != nil {
			slog.Warn("the archive keeps events that may be of suppressed users; `tarn forget` removes them", "error", err)
		}
		for at, is := range theirs {
			withheld[events[at]] = is
		}
	}
	var err error
	for i := 0; err == nil && i < len(held); i++ {
		if withheld[i] {
			err = s.give(held[i], false)
		} else {
			err = s.show(chosen[i].Screen, held[i])
		}
	}
	return err
}

// recognize anonymizes even for the archive, since the table's rules read what that leaves.
func (s *screens) recognize(ctx context.Context, t *lake.Table, strays []wrangle.Stray) ([]bool, error) {
	screen, err := s.lake.Privacy().Screen(ctx, t.Def, t.Def.Declared, "")
	if err != nil {
		return nil, err
	}
	return ingest.Recognize(ctx, s.lake, s.engine, t, screen, strays)
}

func (s *screens) show(screen *privacy.Screen, e decode.Event) error {
	if screen == nil {
		return s.give(e, s.wanted == nil || s.wanted(e))
	}
	var shown bool
	readable := false
	if e.Reason == "" {
		s.line, readable = screen.Record(s.line[:0], e.Data)
	}
	if readable {
		e.Data, shown = s.line, !screen.Suppressed()
	} else {
		var r privacy.Reject
		r, shown = screen.Reject(privacy.Reject{Raw: e.Data, Reason: e.Reason, Final: true})
		e.Data, e.Reason = r.Raw, r.Reason
	}
	var mentioned bool
	if e.Data, mentioned = screen.Mentions().Blanked(e.Data); mentioned {
		id, _ := screen.Mentions().Blanked([]byte(e.ID))
		e.ID = string(id)
	}
	return s.give(e, shown)
}

// of is never older than the event, so whatever is sent after an opt-out or a new rule obeys it.
func (s *screens) of(ctx context.Context, e decode.Event) (tableScreen, error) {
	if s.wanted != nil && !s.wanted(e) {
		return tableScreen{}, nil
	}
	if !e.Received.Before(s.read.Truncate(time.Microsecond)) || time.Since(s.read) > privacy.MaxAge {
		s.read, s.tables = time.Now(), map[screenKey]tableScreen{}
	}
	key := screenKey{e.Table, e.Tracking}
	screen, known := s.tables[key]
	if known {
		return screen, nil
	}
	screen, err := s.make(context.WithoutCancel(ctx), key)
	if err == nil {
		s.tables[key] = screen
	}
	return screen, err
}

func (s *screens) make(ctx context.Context, key screenKey) (made tableScreen, err error) {
	if !s.anonymize {
		if list, err := s.lake.Privacy().List(ctx); err != nil || list.Empty() {
			return made, err
		}
	}
	t, err := s.lake.Find(ctx, strings.ToLower(key.table))
	if err != nil && s.anonymize { // the archive goes on beside a damaged table
		return made, err
	}
	var def *schema.Table
	var declared schema.Declaration
	if t != nil {
		if def = t.Def; s.anonymize {
			declared = def.Declared
		}
	}
	if key.tracking && (t == nil || len(t.Files) == 0) {
		def = wrangle.TrackingDef()
	}
	if made.Screen, err = s.lake.Privacy().Screen(ctx, def, declared, ""); t != nil && made.NeedsRules(t.Def) {
		made.deriving = t
	}
	return made, err
}
