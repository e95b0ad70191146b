package app

import (
	"context"
	"strings"
	"time"

	"tarn/internal/decode"
	"tarn/internal/lake"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// screens apply the suppression list, and perhaps the tables' anonymize rules, to one reader's live events.
type screens struct {
	lake      *lake.Lake
	anonymize bool

	read   time.Time
	tables map[screenKey]*privacy.Screen
	line   []byte
}

type screenKey struct {
	table    string
	tracking bool
}

// pass is the event as it may be shown, until the next call, or reports that it is suppressed.
func (s *screens) pass(ctx context.Context, e decode.Event) (_ decode.Event, shown bool, err error) {
	screen, err := s.of(ctx, e)
	if screen == nil {
		return e, err == nil, err
	}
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
	return e, shown, nil
}

// of is never older than the event, so whatever is sent after an opt-out or a new rule obeys it.
func (s *screens) of(ctx context.Context, e decode.Event) (*privacy.Screen, error) {
	if !e.Received.Before(s.read.Truncate(time.Microsecond)) || time.Since(s.read) > privacy.MaxAge {
		s.read, s.tables = time.Now(), map[screenKey]*privacy.Screen{}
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

func (s *screens) make(ctx context.Context, key screenKey) (*privacy.Screen, error) {
	if !s.anonymize {
		if list, err := s.lake.Privacy().List(ctx); err != nil || list.Empty() {
			return nil, err
		}
	}
	t, err := s.lake.Find(ctx, strings.ToLower(key.table))
	if err != nil && s.anonymize { // the archive goes on beside a damaged table
		return nil, err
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
	return s.lake.Privacy().Screen(ctx, def, declared, "")
}
