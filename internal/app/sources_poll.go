package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"tarn/internal/ingest"
	"tarn/internal/source"
	"tarn/internal/stream"
)

// PollSources polls the named sources now, or all. With retry it reads the files again that were passed over.
// A source that fails has its Error set, and keeps no other from being polled.
func (a *App) PollSources(ctx context.Context, names []string, retry bool) ([]Poll, error) {
	all, err := a.Sources(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if _, err := pickSource(all, name); err != nil {
			return nil, err
		}
	}
	polls := []Poll{}
	for _, s := range all {
		if len(names) > 0 && !slices.Contains(names, s.Name) {
			continue
		}
		poll, err := a.poll(ctx, s, retry)
		if err != nil {
			return nil, err
		}
		polls = append(polls, poll)
		a.attributeOrWarn(ctx, s.Table)
	}
	if len(polls) > 0 {
		a.sweepIfDue(ctx)
	}
	return polls, nil
}

func (a *App) dueSources(ctx context.Context) ([]Source, error) {
	all, err := a.Sources(ctx)
	return slices.DeleteFunc(all, func(s Source) bool {
		settings, _ := parseSource(s.Source) // the poll reports it
		return s.LastPoll != nil && time.Since(s.LastPoll.At).Abs() < time.Duration(settings.every)
	}), err
}

func (a *App) anySourceDue(ctx context.Context) (bool, error) {
	due, err := a.dueSources(ctx)
	return len(due) > 0, err
}

// pollDue is a server's task. It logs trouble when it is new, not at every poll.
func (a *App) pollDue(ctx context.Context) error {
	due, err := a.dueSources(ctx)
	for _, s := range due {
		last := cmp.Or(s.LastPoll, &Poll{})
		poll, failure := a.poll(ctx, s, false)
		if err = errors.Join(err, failure); poll.Error != "" && poll.Error != last.Error {
			slog.Warn("could not poll a source, and will keep trying", "source", s.Name, "error", poll.Error)
		}
		for _, problem := range poll.Problems {
			if !slices.Contains(last.Problems, problem) {
				slog.Warn("passed over a file", "source", s.Name, "problem", problem)
			}
		}
		for _, warning := range poll.Warnings {
			slog.Warn(warning, "source", s.Name)
		}
		if poll.Rejected > 0 {
			slog.Warn("set rows aside", "source", s.Name, "table", s.Table, "rows", poll.Rejected)
		}
	}
	return err
}

func (a *App) poll(ctx context.Context, s Source, retry bool) (Poll, error) {
	turn := a.lake.Turn("poll-" + s.Table) // no table's name has a hyphen
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return Poll{}, err
	}
	stored, err := a.lake.DB().PassedOver(ctx, s.Name)
	if err != nil {
		return Poll{}, err
	}
	var passed ingest.PassedOver
	if !retry {
		_ = json.Unmarshal(stored, &passed) // without it, those files are read again
	}
	poll := Poll{Source: s.Name, At: time.Now().UTC(), LoadedAt: cmp.Or(s.LastPoll, &Poll{}).LoadedAt}
	if poll.PollResult, err = a.loadNew(ctx, s, poll.At, passed); ctx.Err() != nil {
		return Poll{}, ctx.Err()
	} else if err != nil {
		poll.Error = err.Error()
	}
	if poll.Files > 0 || poll.Rows > 0 {
		poll.LoadedAt = poll.At
		a.linkOrWarn(ctx, s.Table)
	}
	outcome, err := json.Marshal(poll)
	if err == nil {
		stored, err = json.Marshal(poll.PassedOver)
	}
	if err != nil {
		return Poll{}, err
	}
	return poll, a.lake.DB().SetPolled(ctx, s.Source, outcome, stored)
}

func (a *App) loadNew(ctx context.Context, s Source, now time.Time, passed ingest.PassedOver) (ingest.PollResult, error) {
	unchanged := ingest.PollResult{PassedOver: passed}
	settings, err := parseSource(s.Source)
	if err != nil {
		return unchanged, err
	}
	if stream.IsAddress(s.Path) {
		return a.loadMessages(ctx, s.Source)
	}
	listing, err := source.Find(ctx, []string{s.Path})
	if errors.Is(err, fs.ErrNotExist) { // its first file has yet to come
		unchanged.Notes = []string{err.Error()}
		return unchanged, nil
	} else if err != nil {
		return unchanged, err
	}
	settings.request.Files = slices.DeleteFunc(listing.Files, func(f source.File) bool { return f.Stamp == "" }) // a pipe would block
	return ingest.Poll(ctx, a.lake, a.engine, ingest.PollRequest{Request: settings.request, Finished: now.Add(-time.Duration(settings.settle)), PassedOver: passed})
}
