package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"tarn/internal/ingest"
	"tarn/internal/schema"
	"tarn/internal/source"
	"tarn/internal/stream"
	"tarn/internal/wrangle"
)

// Source is a source and how it is doing.
type Source struct {
	schema.Source
	// LastPoll is nil until it has been polled as it is defined now.
	LastPoll *Poll `json:"last_poll"`
}

// Poll is the outcome of one look at a source.
type Poll struct {
	Source string    `json:"source"`
	At     time.Time `json:"at"`
	ingest.PollResult
	// Error says why the poll as a whole failed. The next one tries again.
	Error string `json:"error,omitempty"`
	// LoadedAt is when a poll last found something new.
	LoadedAt time.Time `json:"loaded_at,omitzero"`
}

// polling is a source's settings, parsed.
type polling struct {
	every, settle Duration
	request       ingest.Request
}

func parseSource(s schema.Source) (p polling, err error) {
	p.request = ingest.Request{
		Table: s.Table, Mode: map[string]ingest.Mode{"replace": ingest.Replace, "append": ingest.Append}[s.Changed],
		Reading: wrangle.Reading{
			TimeFormat: s.TimeFormat, Zone: s.InputTimezone, Encoding: s.Encoding, Columns: s.Columns, Header: s.Header,
			Decimal: wrangle.Decimal(s.Decimal), As: s.As, AppID: s.AppID,
		},
	}
	if s.Path == source.Stdin {
		return p, errors.New("standard input cannot be polled")
	}
	err = errors.Join(p.every.UnmarshalText([]byte(s.Every)), p.settle.UnmarshalText([]byte(s.Settle)))
	if stream.IsAddress(s.Path) {
		return p, errors.Join(err, checkStreamSource(s, p.request.Reading))
	}
	return p, errors.Join(err, p.request.Reading.Check(), source.CheckPath(s.Path))
}

// SourceChange is what applying its definition does to a source.
type SourceChange struct {
	schema.Source
	Action string `json:"action"`
}

// The actions of a SourceChange.
const (
	CreateSource = "create"
	ChangeSource = "change"
	KeepSource   = "keep"
)

// planSources checks the sources of a definitions file, and compares them with the stored ones.
func (a *App) planSources(ctx context.Context, entries []schema.SourceEntry) ([]SourceChange, error) {
	changes := []SourceChange{}
	stored, err := a.Sources(ctx)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if _, err = parseSource(e.Source); err == nil && !stream.IsAddress(e.Path) {
			e.Path, err = source.Absolute(e.Path)
		}
		if err != nil {
			return nil, &schema.LineError{Line: e.Line, Err: fmt.Errorf("source %s: %w", e.Name, err)}
		}
		change := SourceChange{Source: e.Source, Action: CreateSource}
		if old, err := pickSource(stored, e.Name); err == nil && reflect.DeepEqual(old.Source, e.Source) {
			change.Action = KeepSource
		} else if err == nil {
			change.Action = ChangeSource
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// storeSources also has all files that were passed over read again, since any definition may be the fix for them.
func (a *App) storeSources(ctx context.Context, changes []SourceChange) error {
	for _, c := range changes {
		if c.Action == KeepSource {
			continue
		}
		if err := a.lake.DB().SaveSource(ctx, c.Source); err != nil {
			return err
		}
	}
	return a.lake.DB().ForgetPassedOver(ctx)
}

// Sources lists the sources by name.
func (a *App) Sources(ctx context.Context) ([]Source, error) {
	stored, err := a.lake.DB().Sources(ctx)
	all := make([]Source, len(stored))
	for i, s := range stored {
		if all[i].Source = s.Source; len(s.LastPoll) > 0 {
			err = errors.Join(err, json.Unmarshal(s.LastPoll, &all[i].LastPoll))
		}
	}
	return all, err
}

func pickSource(all []Source, name string) (Source, error) {
	var names []string
	for _, s := range all {
		names = append(names, s.Name)
	}
	if i := slices.Index(names, name); i >= 0 {
		return all[i], nil
	}
	return Source{}, schema.NotFound("source", name, names)
}

// RemoveSource ends a source's polls. Its rows stay, and so does the table's memory of its files.
func (a *App) RemoveSource(ctx context.Context, name string) error {
	all, err := a.Sources(ctx)
	if err == nil {
		_, err = pickSource(all, name)
	}
	if err != nil {
		return err
	}
	return a.lake.DB().DeleteSource(ctx, name)
}
