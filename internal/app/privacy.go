package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"tarn/internal/erase"
	"tarn/internal/identity"
	"tarn/internal/privacy"
	"tarn/internal/schema"
)

// catchUpTime bounds how long an erasure ingests the stream's backlog, in search of the newest links.
const catchUpTime = time.Minute

func (a *App) eraser(say func(string)) *erase.Eraser {
	return &erase.Eraser{Lake: a.lake, Engine: a.engine, Stream: a.stream(), Archive: a.archive(), Say: say}
}

// ForgetRequest names the users to remove. Without any, it finishes the erasures that were cut short.
type ForgetRequest struct {
	Users []string
	// Confirm and Say may be nil. They are as for erase.Eraser.
	Confirm func(*erase.Report) (bool, error)
	Say     func(string)
}

// Forget removes people from the lake, and keeps them out.
func (a *App) Forget(ctx context.Context, request ForgetRequest) (*erase.Report, error) {
	if err := a.checkIDs(request.Users); err != nil {
		return nil, err
	}
	if err := a.ingestBacklog(ctx); err != nil {
		return nil, err
	}
	return a.eraser(request.Say).Forget(ctx, request.Users, request.Confirm)
}

func (a *App) checkIDs(ids []string) error {
	if err := a.needLake(); err != nil {
		return err
	}
	for _, id := range ids {
		if schema.NoUser([]byte(id)) || !utf8.ValidString(id) {
			return &Refusal{Invalid, fmt.Sprintf("%q is nobody's id", id)}
		}
	}
	return nil
}

func (a *App) ingestBacklog(ctx context.Context) error {
	live := a.live()
	var behind atomic.Bool
	err := a.eachPartition(ctx, func(partition string) error {
		last, err := a.stream().Last(ctx, partition)
		if err != nil {
			return err
		}
		reached, err := live.Position(ctx, partition)
		behind.CompareAndSwap(false, reached < last)
		return err
	})
	if isStreamFailure(err) {
		slog.Warn("links that have not been ingested are not followed", "error", err)
		return nil
	} else if err != nil || !behind.Load() {
		return err
	}
	limited, stop := context.WithTimeout(ctx, catchUpTime)
	defer stop()
	if err := live.CatchUp(limited); limited.Err() == nil {
		return err
	}
	return ctx.Err()
}

// resumeErasures is a server's task. It waits for an erasure that a command is still at.
func (a *App) resumeErasures() task {
	return every(time.Minute, "finish an erasure", func(ctx context.Context) error {
		if err := a.resumeAnonymizing(ctx); err != nil {
			return err
		}
		if stored, err := a.lake.DB().Forgetting(ctx); err != nil || len(stored) == 0 {
			return err
		}
		report, err := a.Forget(ctx, ForgetRequest{})
		if err == nil && report.Users > 0 {
			slog.Info("finished an erasure that was cut short", "users", report.Users)
		}
		return err
	})
}

// Suppression counts the ids on the suppression list, which holds only their keyed hashes.
type Suppression struct {
	OptedOut  int `json:"opted_out"`
	Forgotten int `json:"forgotten"`
	Linked    int `json:"linked_to_forgotten"`
}

// OptOut puts ids on the suppression list with those that are linked to them, or with lift takes them off.
// Their stored rows stay.
func (a *App) OptOut(ctx context.Context, ids []string, lift bool) (s Suppression, err error) {
	policy := a.lake.Privacy()
	if err = a.checkIDs(ids); err != nil {
		return s, err
	}
	devices, err := a.devicesOf(ctx, ids)
	if err == nil && lift {
		err = errors.Join(policy.Lift(ctx, ids...), policy.LiftDevices(ctx, devices...))
	} else if err == nil {
		err = errors.Join(policy.Suppress(ctx, privacy.OptedOut, ids...), policy.Suppress(ctx, privacy.Device, devices...))
	}
	if err != nil {
		return s, err
	}
	list, err := policy.List(ctx)
	if err != nil {
		return s, err
	}
	for _, id := range ids {
		if lift && list.Has(id) {
			slog.Warn("an id stays on the list, since it is of someone who is forgotten")
			break
		}
	}
	counts := list.Count()
	return Suppression{OptedOut: counts[privacy.OptedOut], Forgotten: counts[privacy.Forgotten], Linked: counts[privacy.Linked]}, nil
}

// devicesOf lists the anonymous ids that any table links to some users.
func (a *App) devicesOf(ctx context.Context, users []string) (devices []string, err error) {
	people, err := a.lake.Privacy().People(ctx, users, nil)
	if err != nil {
		return nil, err
	}
	tables, err := a.lake.Tables(ctx)
	for _, table := range tables {
		links, err := identity.LinkedIDs(ctx, a.lake, a.engine, table, people.IDs)
		if err != nil {
			return nil, fmt.Errorf("find the linked ids in %s: %w", table, err)
		}
		for _, link := range links {
			devices = append(devices, link.AnonymousID)
		}
	}
	return devices, err
}
