package derive

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// One query reads a file, or several small ones of up to about scanRows in all.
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
	return r.follow(ctx, source, recipe.byMonth(source.Files), func(u Update) error { return sketchMonth(ctx, r.lake, r.engine, source, recipe, u) },
		follower{targets[daily], states[daily]}, follower{targets[monthly], states[monthly]})
}

// sketchMonth makes the sketches of an update, and commits them.
func sketchMonth(ctx context.Context, l *lake.Lake, eng *engine.Engine, source *lake.Table, r recipe, u Update) error {
	b, err := readMonth(ctx, l, eng, source, r, u.Partition, u.Read)
	if err != nil {
		return err
	}
	defer b.Close()
	return b.commit(ctx, source, map[int32][]*lake.File{u.Partition: u.Read}, u.Rebuild)
}

// readMonth gives a builder that has a month's rows of some files. Close it.
func readMonth(ctx context.Context, l *lake.Lake, eng *engine.Engine, source *lake.Table, r recipe, month int32, files []*lake.File) (*SketchBuilder, error) {
	narrow := source.Def.Clone()
	narrow.Columns = r.columns()
	b, err := NewSketchBuilder(l, source.Name, narrow)
	if err != nil {
		return nil, err
	}
	readers, readCtx := errgroup.WithContext(ctx)
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for some := range chunks(files, scanRows) {
		readers.Go(func() error { return b.addSelect(readCtx, eng, r.selectMonth(source, some, month)) })
	}
	if err := readers.Wait(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// selectMonth selects the recipe's columns, with times as microseconds.
func (r recipe) selectMonth(source *lake.Table, files []*lake.File, month int32) string {
	var list []string
	where := []string{engine.Ident(r.user.Name) + " <> ''"}
	for _, c := range r.columns() {
		item := engine.Ident(c.Name)
		if c == r.time {
			span := r.month(month)
			item = "epoch_us(" + item + ")"
			where = append(where, fmt.Sprintf("%s BETWEEN %d AND %d", item, span.Start, span.End-1))
		}
		list = append(list, item)
	}
	return fmt.Sprintf("SELECT %s FROM (%s) WHERE %s",
		strings.Join(list, ", "), source.Relation(files, lake.RelationOptions{Columns: r.columns()}), strings.Join(where, " AND "))
}

// addSelect adds the rows of a query that has the builder's columns.
func (b *SketchBuilder) addSelect(ctx context.Context, eng *engine.Engine, query string) error {
	batch := columnar.NewBatch(b.def.Columns)
	for i, c := range b.def.Columns {
		batch.Vectors[i].Texts.Exact = c != b.recipe.user
	}
	return eng.WithSession(ctx, "", func(s *engine.Session) error { return lake.SelectBatches(ctx, s, query, batch, b.Add) })
}
