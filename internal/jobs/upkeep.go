package jobs

import (
	"context"
	"strings"
	"time"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// mergeMemory bounds the engine that compacts. It spills the rest.
const mergeMemory = 256 << 20

func (s *Scheduler) upkeep() []*duty {
	return []*duty{
		{name: "ids", every: 5 * time.Second, wanted: func(_ context.Context, t *lake.Table, last *progress, _ time.Time) (bool, error) {
			return !derived(t.Name) && last.behind(t), nil
		}, work: func(ctx context.Context, t *lake.Table, _ time.Time) error { return t.TidyIDs(ctx) }},

		{name: "sketches", every: 10 * time.Second, heavy: true, wanted: wantsSketches,
			work: func(ctx context.Context, t *lake.Table, _ time.Time) error {
				return derive.RefreshSketches(ctx, s.lake, s.engine, t.Name)
			}},

		{name: "compact", every: 5 * time.Second, heavy: true, wanted: s.wantsCompaction, work: s.compact},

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

func wantsSketches(_ context.Context, t *lake.Table, last *progress, now time.Time) (bool, error) {
	return t.Def.Roles.User != "" && !derived(t.Name) && !schema.IsProbe(t.Name) && last.behind(t) &&
		(now.Sub(last.done) >= sketchesEvery || t.Quiet(now)), nil
}

func (s *Scheduler) wantsCompaction(ctx context.Context, t *lake.Table, _ *progress, now time.Time) (bool, error) {
	merges, err := plan(ctx, s.lake, t, lake.Compaction{Now: now})
	return len(merges) > 0 || t.Unsettled() && t.Quiet(now), err
}

// compact makes one commit, so that other tables and duties get their turn.
func (s *Scheduler) compact(ctx context.Context, t *lake.Table, now time.Time) error {
	merges, err := plan(ctx, s.lake, t, lake.Compaction{Now: now})
	switch {
	case err != nil:
		return err
	case len(merges) > 0:
		_, err = t.Compact(ctx, s.merger, oneCommit(merges))
		return err
	case t.Quiet(now):
		return s.lake.Settle(ctx, t.Name)
	}
	return nil
}

func plan(ctx context.Context, l *lake.Lake, t *lake.Table, c lake.Compaction) (_ [][]*lake.File, err error) {
	if derived(t.Name) {
		return nil, nil
	}
	if c.Watermarks, err = derive.Watermarks(ctx, l, t); err != nil {
		return nil, err
	}
	return t.PlanCompaction(c), nil
}

// oneCommit is the first merges: many if they are small, as those of late rows are.
func oneCommit(merges [][]*lake.File) [][]*lake.File {
	const mostMerges, enoughRows = 100, 200_000
	var rows int64
	for i, files := range merges {
		if rows >= enoughRows || i == mostMerges {
			return merges[:i]
		}
		for _, f := range files {
			rows += f.Rows
		}
	}
	return merges
}

// Compact does at once, for one table, all that upkeep would do in time. Its loads can no longer be undone if their
// files are merged.
func Compact(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) error {
	defer l.Lease()()
	// Files are merged only on one side of the sketches' watermark, so that moves first.
	if _, companion := schema.Owner(table); !companion {
		if err := derive.RefreshSketches(ctx, l, eng, table); err != nil {
			return err
		}
	}
	t, err := l.Table(ctx, table)
	if err != nil {
		return err
	}
	merger := engine.NewBounded(l.ScratchDir(), 2*mergeMemory, 2)
	defer merger.Close()
	merges, err := plan(ctx, l, t, lake.Compaction{Everything: true})
	for err == nil && len(merges) > 0 {
		some := oneCommit(merges)
		_, err = t.Compact(ctx, merger, some)
		merges = merges[len(some):]
	}
	if err != nil {
		return err
	}
	if err := t.TidyIDs(ctx); err != nil {
		return err
	}
	return l.Settle(ctx, table)
}
