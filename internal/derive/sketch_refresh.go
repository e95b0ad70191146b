package derive

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/parallel"
	"tarn/internal/schema"
)

// One goroutine reads a file, or several small ones of up to about scanRows in all.
const scanRows = 1 << 17

func (r refresher) sketches(ctx context.Context) error {
	source, states, err := r.find(ctx, daily, monthly)
	if err != nil {
		return err
	}
	if source == nil || source.Def.Roles.User == "" {
		if states[daily] == nil && states[monthly] == nil {
			return nil
		}
		return errors.Join(r.lake.Drop(ctx, r.table+schema.SampleSuffix),
			forBothTables(func(table int) error { return r.lake.Drop(ctx, r.table+companionSuffixes[table]) }))
	}
	recipe, err := newRecipe(source.Def)
	if err != nil {
		return err
	}
	targets := recipe.targets(source.Name, source.UUID)
	return r.follow(ctx, source, recipe.byMonth(source.Files), func(u Update) error { return sketchMonth(ctx, r.lake, source, recipe, u) },
		follower{targets[daily], states[daily]}, follower{targets[monthly], states[monthly]})
}

// sketchMonth makes the sketches of an update, and commits them.
func sketchMonth(ctx context.Context, l *lake.Lake, source *lake.Table, r recipe, u Update) error {
	b, err := readMonth(ctx, l, source, r, u.Partition, u.Read)
	if err != nil {
		return err
	}
	defer b.Close()
	return b.commit(ctx, source, map[int32][]*lake.File{u.Partition: u.Read}, u.Rebuild)
}

// readMonth gives a builder that has a month's rows of some files. Close it.
func readMonth(ctx context.Context, l *lake.Lake, source *lake.Table, r recipe, month int32, files []*lake.File) (*SketchBuilder, error) {
	narrow := source.Def.Clone()
	narrow.Columns = r.columns()
	b, err := NewSketchBuilder(l, source.Name, narrow)
	if err != nil {
		return nil, err
	}
	b.only = &month // outside UTC, the files have rows of its neighbours too
	err = parallel.Each(ctx, runtime.GOMAXPROCS(0), slices.Collect(chunks(files, scanRows)), func(ctx context.Context, _ int, some []*lake.File) error {
		return source.ReadFiles(some, narrow.Columns, func(batch *columnar.Batch) error { return cmp.Or(ctx.Err(), b.Add(batch)) })
	})
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}
