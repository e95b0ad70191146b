package app

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"tarn/internal/collect"
	"tarn/internal/derive"
	"tarn/internal/identity"
	"tarn/internal/ingest"
	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/internal/privacy"
)

const (
	// linksAfterQuiet is how long a table must have had no commit for its links to be applied at once.
	linksAfterQuiet = 2 * time.Second
	// linksEvery is how long those of a busy table are gathered, since a round may read all its anonymous ids.
	linksEvery = 30 * time.Second
	// linksShare makes the pause longer where it would otherwise take over that part of the time.
	linksShare = 10
)

func (n *Node) linkDuty() jobs.Duty {
	var took sync.Map // by table, how long the last round was
	return jobs.Duty{
		Name: "links", Every: time.Second, Heavy: true,
		Wanted: func(ctx context.Context, t *lake.Table, last jobs.Last, now time.Time) (bool, error) {
			if !identity.Linkable(t) {
				return false, nil
			}
			stored, _ := took.Load(t.Name)
			round, _ := stored.(time.Duration)
			pause := min(linksShare*round, linksEvery)
			if slices.ContainsFunc(t.History(), func(s lake.Snapshot) bool { return now.Sub(s.Time) < linksAfterQuiet }) {
				pause = max(linksShare*round, linksEvery)
			}
			if now.Sub(last.Done) < pause {
				return false, nil
			}
			return identity.Pending(ctx, n.lake, t)
		},
		Work: func(ctx context.Context, t *lake.Table, _ time.Time) error {
			defer func(start time.Time) { took.Store(t.Name, time.Since(start)) }(time.Now())
			_, err := ingest.Link(ctx, n.lake, n.engine, t.Name)
			return err
		},
	}
}

// link does for a command what a server would do in time. It gives a note if that fails, and else none.
func (a *App) link(ctx context.Context, table string) (notes []string) {
	table = strings.ToLower(table)
	changed, err := ingest.Link(ctx, a.lake, a.engine, table)
	if changed > 0 {
		err = derive.RefreshSketches(ctx, a.lake, a.engine, table)
	}
	if err != nil {
		return []string{fmt.Sprintf("the links of %s or their sketches are behind until the next load, or a server: %v", table, err)}
	}
	return nil
}

func (a *App) linkOrWarn(ctx context.Context, table string) {
	for _, note := range a.link(ctx, table) {
		slog.Warn(note)
	}
}

// undoWithLinks takes a load back, and before that the links that it made.
func (a *App) undoWithLinks(ctx context.Context, table string, load lake.Snapshot) (*lake.Table, error) {
	t, err := a.lake.Table(ctx, table)
	if err != nil {
		return nil, err
	}
	if identity.Linkable(t) {
		defer a.linkOrWarn(ctx, table)
		turn := identity.Turn(a.lake, table)
		defer turn.Release()
		if err := turn.Take(ctx); err != nil {
			return nil, err
		}
		if err := identity.Unlink(ctx, a.lake, a.engine, table, load); err != nil {
			return nil, err
		}
	}
	return ingest.Undo(ctx, a.lake, table, load)
}

// browsers is the lake's side of the identity service.
func (a *App) browsers(ctx context.Context) (*collect.Browsers, error) {
	policy := a.lake.Privacy()
	secret, err := policy.Key(ctx, "browser ids")
	return &collect.Browsers{
		Secret: secret,
		OptedOut: func(ctx context.Context, id string) (bool, error) {
			list, err := policy.Recent(ctx)
			return err == nil && list.Has(id), err
		},
		OptOut: func(ctx context.Context, ids ...string) error { return policy.Suppress(ctx, privacy.OptedOut, ids...) },
	}, err
}
