package layout

import (
	"context"
	"fmt"
	"io"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// Create makes a table of a query's result.
func Create(ctx context.Context, l *lake.Lake, eng *engine.Engine, request query.Request, r Result) (t *lake.Table, notes []string, err error) {
	defer l.Lease()()
	taken := fmt.Errorf("the table %s exists: choose another name, or drop it first", r.Table)
	for _, name := range []string{r.Table, r.Table + schema.KeptSketchesSuffix} {
		if t, err := l.Find(ctx, name); err != nil {
			return nil, nil, err
		} else if t != nil {
			return nil, nil, taken
		}
	}
	var stored *Stored
	summary, err := query.Use(ctx, l, eng, request, func(s *engine.Session, text string) (err error) {
		stored, err = Store(ctx, l, s, text, r)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	t, err = l.Commit(ctx, r.Table, func(current *lake.Table) (*lake.Change, error) {
		if current != nil {
			l.Discard(stored.Files...)
			return nil, taken
		}
		return &lake.Change{Action: "create", Def: stored.Def, Add: stored.Files}, nil
	})
	return t, append(summary.Notes, stored.Notes...), err
}

// checkNewSizes is CheckSizes for rows that no file holds yet, so it writes some of them to learn their size.
func checkNewSizes(ctx context.Context, s *engine.Session, rows string, def *schema.Table) error {
	if def.Split == nil {
		return nil
	}
	w := columnar.NewWriter(io.Discard, def)
	var count int
	err := lake.SelectBatches(ctx, s, lake.Scannable(def, rows)+" LIMIT 50000", columnar.NewBatch(def.Columns), func(b *columnar.Batch) error {
		count += b.Rows
		return w.Write(b)
	})
	if err != nil || count == 0 {
		return err
	}
	return judge(def.PartitionFields(), func(fields []schema.PartitionField) (FileSizes, error) {
		other := def.Clone()
		other.Lay(fields, nil)
		return countFiles(ctx, s, rows, other, float64(w.Bytes())/float64(count))
	}, nil)
}
