package jobs

import (
	"context"
	"strings"
	"time"

	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

func (s *Scheduler) upkeep() []*duty {
	return []*duty{
		{name: "ids", every: 5 * time.Second, wanted: func(_ context.Context, t *lake.Table, last *progress, _ time.Time) (bool, error) {
			return !derived(t.Name) && last.behind(t), nil
		}, work: func(ctx context.Context, t *lake.Table, _ time.Time) error { return t.TidyIDs(ctx) }},

		{name: "sketches", every: 10 * time.Second, heavy: true, wanted: s.wantsSketches,
			work: func(ctx context.Context, t *lake.Table, _ time.Time) error {
				return derive.Refresh(ctx, s.lake, s.engine, t.Name)
			}},

		{name: "compact", every: 3 * time.Second, heavy: true, wanted: s.compactor.wanted, work: s.compactor.step},

		{name: "sweep", every: time.Minute, run: func(ctx context.Context, now time.Time) error {
			_, err := s.lake.Sweep(ctx, now)
			return err
		}},
	}
}

// derived tables lay their own files out.
func derived(table string) bool {
	_, companion := schema.Owner(table)
	return companion && !strings.HasSuffix(table, schema.RejectsSuffix)
}

// sketchesEvery is how far sketches follow a busy table. Each refresh rewrites a month's files, and audiences scan the rest.
const sketchesEvery = 3 * time.Minute

func (s *Scheduler) wantsSketches(ctx context.Context, t *lake.Table, last *progress, now time.Time) (bool, error) {
	if t.Def.Roles.User == "" || derived(t.Name) || schema.IsProbe(t.Name) {
		return false, nil
	}
	if last.behind(t) && (now.Sub(last.done) >= sketchesEvery || t.Quiet(now)) {
		return true, nil
	}
	return derive.Requested(ctx, s.lake, t)
}
