package jobs

import (
	"context"
	"strings"
	"sync"
	"time"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

const (
	// A server's merges must fit beside ingestion, and a command's have the process to themselves.
	serverMemory, commandMemory = 256 << 20, 1 << 30
	// memoryPerByte is the engine's memory for each byte of Parquet that it sorts. It spills, but not enough for wide rows.
	memoryPerByte = 12
	mergeRows     = 1 << 20
	// mostHalvings is how far a table's merges may shrink.
	mostHalvings = 8
)

// compactor merges files within a bound on memory.
type compactor struct {
	lake   *lake.Lake
	engine *engine.Engine
	memory int64
	// halvings count, by table, the merges that did not fit: a file's size says little about rows that compress well.
	halvings sync.Map
}

func newCompactor(l *lake.Lake, memory int64) *compactor {
	return &compactor{lake: l, engine: engine.NewBounded(l.ScratchDir(), memory, 1), memory: memory}
}

func (c *compactor) halved(t *lake.Table) int {
	stored, _ := c.halvings.Load(t.UUID)
	times, _ := stored.(int)
	return times
}

func (c *compactor) plan(ctx context.Context, t *lake.Table, how lake.Compaction) (_ [][]*lake.File, err error) {
	if derived(t.Name) {
		return nil, nil
	}
	how.Rows, how.Bytes = mergeRows>>c.halved(t), c.memory/memoryPerByte
	if how.Watermarks, err = derive.Watermarks(ctx, c.lake, t); err != nil {
		return nil, err
	}
	return t.PlanCompaction(how), nil
}

// merge makes one commit, so that other tables and duties get their turn. It reports whether there was work to do.
func (c *compactor) merge(ctx context.Context, t *lake.Table, how lake.Compaction) (bool, error) {
	merges, err := c.plan(ctx, t, how)
	if len(merges) == 0 {
		return false, err
	}
	_, err = t.Compact(ctx, c.engine, oneCommit(merges))
	if err != nil && strings.Contains(err.Error(), "Out of Memory") && len(merges[0]) > 1 && c.halved(t) < mostHalvings {
		c.halvings.Store(t.UUID, c.halved(t)+1)
		return true, nil
	}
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
	if _, companion := schema.Owner(table); !companion {
		if err := derive.Refresh(ctx, l, eng, table); err != nil {
			return err
		}
	}
	t, err := l.Table(ctx, table)
	if err != nil {
		return err
	}
	c, how := newCompactor(l, commandMemory), lake.Compaction{Through: t.Sequence()}
	defer c.engine.Close()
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
