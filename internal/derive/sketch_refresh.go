package derive

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// One query reads a file, or several small ones of up to about scanRows in all.
const scanRows = 1 << 17

// RefreshSketches brings a table's sketches in step with it. It reads only what they do not cover, and rebuilds the
// months that hold rows which are gone. Each month is committed by itself, newest first.
// It drops the sketches of a table that no longer exists or has no user role.
func RefreshSketches(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) error {
	defer l.Lease()()
	source, states, err := findTables(ctx, l, table)
	if err != nil {
		return err
	}
	if source == nil || source.Def.Roles.User == "" {
		return forBothTables(func(table int) error {
			if states[table] == nil {
				return nil
			}
			return l.Drop(ctx, states[table].Name)
		})
	}
	r, err := newRecipe(source.Def)
	if err != nil {
		return err
	}
	targets, months := r.targets(source.Name, source.UUID), r.byMonth(source.Files)
	for _, month := range slices.Concat(coveredPartitions(states[daily]), coveredPartitions(states[monthly])) {
		months[month] = slices.Clip(months[month]) // a month that has lost all its rows gets an entry too
	}
	for _, month := range slices.Backward(slices.Sorted(maps.Keys(months))) {
		// Both tables are made from one read. Rows that one of them has already do it no harm.
		unread, rebuild := map[*lake.File]bool{}, false
		for table, target := range targets {
			fresh, invalid := target.lacks(states[table], source, month, months[month])
			rebuild = rebuild || invalid
			for _, f := range fresh {
				unread[f] = true
			}
		}
		if !rebuild && len(unread) == 0 {
			continue
		}
		files := slices.DeleteFunc(months[month], func(f *lake.File) bool { return !rebuild && !unread[f] })
		if err := refreshMonth(ctx, l, eng, source, r, month, files, rebuild); err != nil {
			return fmt.Errorf("refresh the sketches of %s for %s: %w", source.Name, schema.Monthly.Label(month), err)
		}
	}
	return nil
}

// findTables reads the sketch tables before their source, so that they are not ahead of it. Each may be nil.
func findTables(ctx context.Context, l *lake.Lake, name string) (source *lake.Table, states [sketchTables]*lake.Table, err error) {
	for table, suffix := range sketchSuffixes {
		if states[table], err = l.Find(ctx, name+suffix); err != nil {
			return nil, states, err
		}
	}
	source, err = l.Find(ctx, name)
	return source, states, err
}

func refreshMonth(ctx context.Context, l *lake.Lake, eng *engine.Engine, source *lake.Table, r recipe, month int32, files []*lake.File, rebuild bool) error {
	narrow := source.Def.Clone()
	narrow.Columns = r.columns()
	b, err := NewSketchBuilder(l, source.Name, narrow)
	if err != nil {
		return err
	}
	defer b.Close()
	readers, readCtx := errgroup.WithContext(ctx)
	readers.SetLimit(runtime.GOMAXPROCS(0))
	for some := range chunks(files, scanRows) {
		statement := engine.Statement{SQL: r.selectMonth(source, some, month)}
		readers.Go(func() error { return eng.Query(readCtx, statement, b.addRows) })
	}
	if err := readers.Wait(); err != nil {
		return err
	}
	return b.commit(ctx, source, map[int32][]*lake.File{month: files}, rebuild)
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
		strings.Join(list, ", "), source.Relation(files, lake.RelationOptions{}), strings.Join(where, " AND "))
}

// addRows adds rows that have the builder's columns.
func (b *SketchBuilder) addRows(rows *sql.Rows) error {
	batch := columnar.NewBatch(b.def.Columns)
	for i, c := range b.def.Columns {
		batch.Vectors[i].Texts.Exact = c != b.recipe.user
	}
	return lake.ReadBatches(rows, batch, b.Add)
}
