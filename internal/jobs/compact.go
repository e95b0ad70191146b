package jobs

import (
	"context"
	"slices"
	"time"

	"tarn/internal/attribution"
	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// A merge reads this much at most, so files grow to between half of it and all of it.
const (
	mergeBytes = 128 << 20
	mergeRows  = 1 << 24
)

// compactor merges small files, and rewrites those of an earlier layout.
type compactor struct {
	lake *lake.Lake
}

func (c *compactor) plan(ctx context.Context, t *lake.Table, how lake.Compaction) (_ [][]*lake.File, err error) {
	if derived(t.Name) {
		return nil, nil
	}
	how.Rows, how.Bytes = mergeRows, mergeBytes
	sketched, err := derive.Watermarks(ctx, c.lake, t)
	if err != nil {
		return nil, err
	}
	attributed, err := attribution.Watermarks(ctx, c.lake, t.Name)
	if err != nil {
		return nil, err
	}
	how.Watermarks = func(partition int32) []int64 { return slices.Concat(sketched(partition), attributed) }
	return t.PlanCompaction(how), nil
}

// merge makes one commit, so that other tables and duties get their turn. It reports whether there was work to do.
func (c *compactor) merge(ctx context.Context, t *lake.Table, how lake.Compaction) (bool, error) {
	turn := c.lake.Turn(t.Name + lake.Rewrites)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return false, err
	}
	t, err := c.lake.Table(ctx, t.Name) // it may have been amended during the wait
	if err != nil {
		return false, err
	}
	merges, err := c.plan(ctx, t, how)
	if len(merges) == 0 {
		return false, err
	}
	_, err = t.Compact(ctx, oneCommit(merges))
	return true, err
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

func (c *compactor) wanted(ctx context.Context, t *lake.Table, _ Last, now time.Time) (bool, error) {
	merges, err := c.plan(ctx, t, lake.Compaction{Now: now})
	return len(merges) > 0 || t.Unsettled() && t.Quiet(now), err
}

func (c *compactor) step(ctx context.Context, t *lake.Table, now time.Time) error {
	if worked, err := c.merge(ctx, t, lake.Compaction{Now: now}); worked || err != nil || !t.Quiet(now) {
		return err
	}
	return c.lake.Settle(ctx, t.Name)
}

// Compact does at once, for one table, all that upkeep would do in time. Its loads can no longer be undone if their
// files are merged.
func Compact(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) error {
	defer l.Lease()()
	// Files are merged only on one side of the sketches' watermark, so that moves first.
	if !schema.IsCompanion(table) {
		if err := derive.Refresh(ctx, l, eng, table); err != nil {
			return err
		}
	}
	t, err := l.Table(ctx, table)
	if err != nil {
		return err
	}
	c, how := &compactor{lake: l}, lake.Compaction{Through: t.Sequence()}
	for worked := true; worked; {
		if worked, err = c.merge(ctx, t, how); err != nil {
			return err
		}
		if t, err = l.Table(ctx, table); err != nil {
			return err
		}
	}
	if err := t.TidyIDs(ctx); err != nil {
		return err
	}
	return l.Settle(ctx, table)
}
