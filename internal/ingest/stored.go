package ingest

import (
	"context"
	"database/sql"
	"encoding/binary"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// exactAsDouble reports whether a double holds every stored value of a long column.
func exactAsDouble(t *lake.Table, c schema.Column) bool {
	const limit = 1 << 53
	return !slices.ContainsFunc(t.Files, func(f *lake.File) bool {
		s := f.Stats(c.ID)
		return s.Low != nil && (int64(binary.LittleEndian.Uint64(s.Low)) < -limit || int64(binary.LittleEndian.Uint64(s.High)) > limit)
	})
}

// replacesAll reports whether every stored row came from these paths, and nothing but those rows has set the types.
func (j *job) replacesAll(ctx context.Context, t *lake.Table, paths []string) (all bool, err error) {
	if len(paths) == 0 || len(paths) != len(j.ledger.byPath) || !reflect.ValueOf(j.declared).IsZero() || j.tracking() {
		return false, nil
	}
	query := "SELECT 1 FROM (" + t.Relation(t.Files, lake.RelationOptions{Columns: t.ColumnsIn(schema.SourceColumn)}) + ") WHERE NOT " + isFrom(paths) + " LIMIT 1"
	err = j.engine.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		all = !rows.Next()
		return nil
	})
	return all, err
}

// changeStored adds to a change what it must do to the table's old rows: rewrite the files that hold a column which
// def widens, and remove the rows that came from the replaced paths. It returns how many rows that removes.
func changeStored(ctx context.Context, eng *engine.Engine, t *lake.Table, def *schema.Table, replaced []string, change *lake.Change, workers int) (removed int64, err error) {
	if t == nil || len(t.Files) == 0 {
		return 0, nil
	}
	widened := slices.DeleteFunc(slices.Clone(t.Def.Columns), func(c schema.Column) bool {
		return def.Columns[def.Index(c.Name)].ID == c.ID
	})
	var values []lake.Value
	for _, path := range replaced {
		values = append(values, lake.Value{Text: path})
	}
	isReplaced := isFrom(replaced)
	mayHoldReplaced := map[*lake.File]bool{}
	for _, f := range t.Prune(lake.In(t.Def.Columns[t.Def.Index(schema.SourceColumn)], values...)) {
		mayHoldReplaced[f] = true
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for _, f := range t.Files {
		rewrite := slices.ContainsFunc(widened, func(c schema.Column) bool { return f.Stats(c.ID).Nulls < f.Rows })
		if !rewrite && !mayHoldReplaced[f] {
			continue
		}
		left := f
		if rewrite { // an upsert may have deleted from it
			mu.Lock()
			if left = change.Withdraw(f); left == nil {
				change.Remove = append(change.Remove, f)
			}
			if mu.Unlock(); left == nil {
				continue
			}
		}
		group.Go(func() (err error) {
			var own lake.Change
			var gone int64
			switch {
			case !rewrite:
				gone, err = t.Delete(ctx, eng, &own, f, isReplaced)
			case !mayHoldReplaced[f]:
				own.Remove = []*lake.File{f}
				own.Add, err = t.Merge(ctx, def, []*lake.File{left})
			default:
				var successor *lake.File
				if successor, err = t.Rewrite(ctx, eng, def, []*lake.File{left}, "NOT "+isReplaced); err != nil {
					return err
				}
				if own.Remove, gone = []*lake.File{f}, left.LiveRows()-successor.Rows; successor.Rows > 0 {
					own.Add = []*lake.File{successor}
				}
			}
			mu.Lock()
			defer mu.Unlock()
			change.Add, change.Remove, removed = append(change.Add, own.Add...), append(change.Remove, own.Remove...), removed+gone
			return err
		})
	}
	err = group.Wait()
	return removed, err
}
