package derive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

const (
	// builderBytes is how much a builder holds before it writes files. With five attributes that is about 5M rows.
	builderBytes = 104 << 20
	// maxParallelMonths bounds the writers' buffers. Each month keeps three cores busy.
	maxParallelMonths = 4
)

var errSpent = errors.New("the sketch builder has been committed or closed")

// SketchBuilder makes the sketches of rows while they are loaded. Hold a lease from its start to its Commit.
//
// When its memory is full it writes sorted files of the sketch tables. They are its spilled runs, and unless they pile
// up they are also its result, so most sketches are written once.
type SketchBuilder struct {
	lake   *lake.Lake
	table  string
	def    *schema.Table
	recipe recipe
	limit  int
	only   *int32 // if set, the one month that is wanted

	mu    sync.Mutex
	runs  []run
	held  int
	files [sketchTables]map[int32][]*lake.File // by month; not yet offered to a commit
	err   error                                // rows were lost, so nothing may be committed
}

// NewSketchBuilder starts the sketches for batches with the columns of def. Without a user role it does nothing.
func NewSketchBuilder(l *lake.Lake, table string, def *schema.Table) (*SketchBuilder, error) {
	r, err := newRecipe(def)
	if err != nil {
		return nil, err
	}
	return &SketchBuilder{
		lake: l, table: table, def: def.Clone(), recipe: r, limit: builderBytes,
		files: [sketchTables]map[int32][]*lake.File{{}, {}},
	}, nil
}

// Add takes a batch and keeps no reference to it. Several goroutines may call it at once.
// It is quickest for rows sorted by app, event and time, whose app, event and indexed texts are Exact.
func (b *SketchBuilder) Add(batch *columnar.Batch) error {
	vector := func(c schema.Column) *columnar.Vector {
		if c.Name == "" {
			return nil
		}
		return &batch.Vectors[b.def.Index(c.Name)]
	}
	r := &b.recipe
	v := vectors{rows: batch.Rows, time: vector(r.time), user: vector(r.user), app: vector(r.app), event: vector(r.event)}
	if v.user == nil {
		return nil
	}
	if v.time != nil && len(v.time.Numbers) != batch.Rows {
		return fmt.Errorf("build sketches: a row has no %s", r.time.Name)
	}
	for _, c := range r.indexed {
		v.indexed = append(v.indexed, vector(c))
	}
	c := cutters.Get().(*cutter)
	block, runs := c.cut(v, r.calendar)
	cutters.Put(c)
	if b.only != nil {
		runs = slices.DeleteFunc(runs, func(r run) bool { return r.month != *b.only })
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if len(runs) > 0 {
		b.runs, b.held = append(b.runs, runs...), b.held+footprint(block, runs)
	}
	if b.held > b.limit {
		b.flush(context.Background())
	}
	return b.err
}

// flush writes what is held, as one file for each month and table.
func (b *SketchBuilder) flush(ctx context.Context) {
	runs := b.runs
	if b.runs, b.held = nil, 0; b.err != nil {
		return
	}
	slices.SortFunc(runs, func(x, y run) int {
		return cmp.Or(cmp.Compare(x.month, y.month), cmp.Compare(x.app, y.app), cmp.Compare(x.event, y.event))
	})
	var (
		workers errgroup.Group
		filing  sync.Mutex
	)
	workers.SetLimit(min(runtime.GOMAXPROCS(0), maxParallelMonths))
	for ofMonth := range groups(runs, func(x, y *run) bool { return x.month == y.month }) {
		workers.Go(func() error {
			files, err := b.writeMonth(ctx, ofMonth)
			filing.Lock()
			defer filing.Unlock()
			for table, f := range files {
				if f != nil {
					b.files[table][f.Partition] = append(b.files[table][f.Partition], f)
				}
			}
			return err
		})
	}
	b.err = workers.Wait()
}

// writeMonth may return a file together with an error.
func (b *SketchBuilder) writeMonth(ctx context.Context, runs []run) (files [sketchTables]*lake.File, failure error) {
	var s splitter
	for table, suffix := range sketchSuffixes {
		if failure == nil {
			s.out[table], failure = newSketchWriter(b.lake, b.table+suffix, runs[0].month)
		}
	}
	if failure == nil {
		failure = s.write(ctx, runs[0].month, runs, b.recipe.indexed)
	}
	return files, cmp.Or(forBothTables(func(table int) (err error) {
		if s.out[table] != nil {
			files[table], err = s.out[table].close(failure)
		}
		return err
	}), failure)
}

func forBothTables(do func(table int) error) error {
	var both errgroup.Group
	for table := range sketchTables {
		both.Go(func() error { return do(table) })
	}
	return both.Wait()
}

// Finish writes all files. It may run beside the source's commit, once the last Add has returned.
func (b *SketchBuilder) Finish(ctx context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.flush(ctx); b.err != nil {
		return b.err
	}
	b.err = forBothTables(func(table int) error {
		for month, files := range b.files[table] {
			for merge, keep := pile(files, maxMonthFiles[table]); merge != nil; merge, keep = pile(files, maxMonthFiles[table]) {
				merged, err := mergeFiles(ctx, b.lake, b.table+sketchSuffixes[table], merge)
				if err != nil {
					return err
				}
				files = append(slices.Clip(keep), merged)
				b.files[table][month] = files
				b.lake.Discard(merge...)
			}
		}
		return nil
	})
	return b.err
}

// Commit adds the sketches to their tables, after the source's commit. The source is that state or a later one, and
// added are the files whose rows went through Add, and no others. What a rival has overtaken is left to RefreshSketches.
func (b *SketchBuilder) Commit(ctx context.Context, source *lake.Table, added []*lake.File) error {
	now, err := newRecipe(source.Def)
	if err != nil || now.user.Name == "" || now.targets(b.table, source.UUID) != b.recipe.targets(b.table, source.UUID) {
		return err
	}
	names := map[string]bool{}
	for _, f := range added {
		names[f.Name] = true
	}
	read := slices.DeleteFunc(slices.Clone(source.Files), func(f *lake.File) bool { return !names[f.Name] || len(f.Deletes) > 0 })
	if len(read) != len(names) {
		return nil // the sketches hold rows that are gone
	}
	return b.commit(ctx, source, b.recipe.byMonth(read), false)
}

// commit takes the source files that were read for each month.
func (b *SketchBuilder) commit(ctx context.Context, source *lake.Table, read map[int32][]*lake.File, rebuild bool) error {
	if err := b.Finish(ctx); err != nil {
		return fmt.Errorf("write the sketches of %s: %w", b.table, err)
	}
	b.err = errSpent
	targets := b.recipe.targets(b.table, source.UUID)
	return forBothTables(func(table int) error {
		var updates []Update
		for _, month := range slices.Sorted(maps.Keys(read)) {
			updates = append(updates, Update{Partition: month, Files: b.files[table][month], Read: read[month], Rebuild: rebuild})
			delete(b.files[table], month)
		}
		state, err := targets[table].Commit(ctx, b.lake, source, updates)
		for _, u := range updates {
			if err == nil {
				state, err = compactMonth(ctx, b.lake, state, u.Partition, maxMonthFiles[table], sketchMerger(ctx, b.lake))
			}
		}
		return err
	})
}

// Close frees the builder's memory, and removes the files that it has not committed.
func (b *SketchBuilder) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.runs, b.err = nil, errSpent
	for _, byMonth := range b.files {
		for _, files := range byMonth {
			b.lake.Discard(files...)
		}
		clear(byMonth)
	}
}
