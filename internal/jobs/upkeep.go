package jobs

import (
	"context"
	"strings"
	"time"

	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

func (s *Scheduler) addUpkeep() {
	s.Add(Duty{Name: "ids", Every: 5 * time.Second,
		Wanted: func(_ context.Context, t *lake.Table, last Last, _ time.Time) (bool, error) {
			return !derived(t.Name) && last.Behind(t), nil
		},
		Work: func(ctx context.Context, t *lake.Table, _ time.Time) error { return t.TidyIDs(ctx) }})

	s.Add(Duty{Name: "sketches", Every: 10 * time.Second, Heavy: true, Wanted: s.wantsSketches,
		Work: func(ctx context.Context, t *lake.Table, _ time.Time) error {
			return derive.Refresh(ctx, s.lake, s.engine, t.Name)
		}})

	s.Add(Duty{Name: "compact", Every: 3 * time.Second, Heavy: true, Wanted: s.compactor.wanted, Work: s.compactor.step})

	s.Every("history", time.Hour, func(ctx context.Context) error {
		return s.lake.DB().ForgetRunLogs(ctx, time.Now().Add(-schema.JobLogAge))
	})

	s.duties = append(s.duties, &duty{Duty: Duty{Name: "sweep", Every: time.Minute}, run: func(ctx context.Context, now time.Time) error {
		_, err := s.lake.Sweep(ctx, now)
		return err
	}})
}

// derived tables lay their own files out.
func derived(table string) bool {
	return schema.IsCompanion(table) && !strings.HasSuffix(table, schema.RejectsSuffix) && !strings.HasSuffix(table, schema.IdentitiesSuffix)
}

// sketchesEvery is how far sketches follow a busy table. Each refresh rewrites a month's files, and audiences scan the rest.
const sketchesEvery = 3 * time.Minute

func (s *Scheduler) wantsSketches(ctx context.Context, t *lake.Table, last Last, now time.Time) (bool, error) {
	if t.Def.Roles.User == "" || derived(t.Name) || schema.IsProbe(t.Name) {
		return false, nil
	}
	if last.Behind(t) && (now.Sub(last.Done) >= sketchesEvery || t.Quiet(now)) {
		return true, nil
	}
	return derive.Requested(ctx, s.lake, t)
}
