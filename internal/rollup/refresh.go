package rollup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
)

// maxMonthFiles is how many files a month may have before the small ones are merged.
const maxMonthFiles = 3

// Refresh brings all rollups of a table in step with it. It reads the table's new rows, and the days whose rows have
// changed. When all is in step it reads only metadata.
func Refresh(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) error {
	defer l.Lease()()
	names, err := namesOf(ctx, l, table)
	problems := []error{err}
	for _, name := range names {
		if err := refresh(ctx, l, eng, name); err != nil {
			problems = append(problems, fmt.Errorf("refresh %s: %w", name, err))
		}
	}
	return errors.Join(problems...)
}

// Behind reports whether Refresh has work to do.
func Behind(ctx context.Context, l *lake.Lake, table string) (bool, error) {
	names, err := namesOf(ctx, l, table)
	for _, name := range names {
		if r, err := find(ctx, l, name); err != nil || r != nil && (r.misfit != nil || len(r.steps()) > 0) {
			return true, nil // Refresh reports the error, and goes on with the others
		}
	}
	return false, err
}

// Build makes a rollup that somebody has asked for, and fills it. If that fails, a new one is removed.
func Build(ctx context.Context, l *lake.Lake, eng *engine.Engine, d Definition) (Rollup, error) {
	defer l.Lease()()
	before, err := namesOf(ctx, l, d.Table)
	if err != nil {
		return Rollup{}, err
	}
	created, err := Create(ctx, l, d, false)
	if err != nil {
		return Rollup{}, err
	}
	if err := refresh(ctx, l, eng, created.Name); err != nil {
		if !slices.Contains(before, created.Name) {
			err = errors.Join(err, l.Drop(context.WithoutCancel(ctx), created.Name))
		}
		return Rollup{}, err
	}
	r, err := find(ctx, l, created.Name)
	if r == nil {
		return Rollup{}, cmp.Or(err, errGone)
	}
	return r.describe(), nil
}

// step brings one month in step.
type step struct {
	derive.Update
	rows *reading
}

// steps are in order from the newest month.
func (r *stored) steps() (steps []step) {
	months := maps.Collect(byMonth(r.source, r.source.Files))
	for _, f := range r.state.Files {
		months[f.Partition] = slices.Clip(months[f.Partition]) // a month that has lost all its rows gets an entry too
	}
	for _, month := range slices.Backward(slices.Sorted(maps.Keys(months))) {
		files, own := months[month], r.state.Partitions(month, month)
		covered, stale := r.covered(month)
		rows := r.read(files, nil)
		switch {
		case len(stale) > 0 || len(covered) == 0 && len(own) > 0:
			steps = append(steps, step{derive.Update{Partition: month, Read: files, Rebuild: true}, rows})
		case len(rows.uncovered) > 0:
			steps = append(steps, step{derive.Update{Partition: month, Read: rows.uncovered}, &reading{rollup: r, uncovered: rows.uncovered}})
		}
	}
	return steps
}

func refresh(ctx context.Context, l *lake.Lake, eng *engine.Engine, name string) error {
	r, err := find(ctx, l, name)
	if r == nil {
		return err
	}
	if r.misfit != nil {
		return l.Drop(ctx, name) // its rows could never be used or changed again
	}
	for _, s := range r.steps() {
		f, err := r.write(ctx, l, eng, s.Partition, s.rows)
		if err != nil && len(s.rows.files) > 0 && ctx.Err() == nil { // the rollup's own files may be damaged
			f, err = r.write(ctx, l, eng, s.Partition, &reading{rollup: r, uncovered: s.Read})
		}
		if err != nil {
			return err
		}
		if s.Files = []*lake.File{f}; f.Rows == 0 {
			l.Discard(f)
			s.Files = nil
		}
		state, err := r.target.Commit(ctx, l, r.source, []derive.Update{s.Update})
		if state == nil {
			return err
		}
		if err := r.merge(ctx, l, eng, state, s.Partition); err != nil {
			return err
		}
	}
	return nil
}

// merge joins a month's small files, and with them the rows of equal dimensions.
func (r *stored) merge(ctx context.Context, l *lake.Lake, eng *engine.Engine, state *lake.Table, month int32) error {
	return derive.MergePartition(ctx, l, state, month, maxMonthFiles, func(state *lake.Table, files []*lake.File) (*lake.File, error) {
		if !slices.Equal(state.Def.Columns, r.target.Def.Columns) {
			return nil, errors.New("its columns have changed meanwhile")
		}
		now := *r
		now.state = state
		return r.write(ctx, l, eng, month, &reading{rollup: &now, files: files})
	})
}

func (r *stored) write(ctx context.Context, l *lake.Lake, eng *engine.Engine, month int32, rows *reading) (*lake.File, error) {
	def := r.target.Def
	w, err := l.NewFile(r.target.Name, def, month, lake.Origin{})
	if err != nil {
		return nil, err
	}
	query := r.Definition.summary(r.source.Def, r.Buckets, rows.relation(r.Definition.shape(r.source.Def))) + " ORDER BY ALL NULLS FIRST"
	return w.Fill(ctx, eng, query)
}
