package ingest

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// One query of a rebuild reads a file, or several small ones of about rebuildRows in all.
const rebuildRows = 1 << 17

// rebuild makes the change swap all the table's files for ones that suit its definition. The stored rows take the way
// of a load, so they are converted, filed and sorted by the same rules, in the same bounded memory.
func (a *Applier) rebuild(ctx context.Context, t *lake.Table, change *lake.Change, applied *Applied) error {
	workers, m := min(runtime.GOMAXPROCS(0), maxWorkers), newMove(applyAction)
	screen, err := a.Lake.Privacy().Anonymizer(ctx, change.Def)
	if err != nil {
		return err
	}
	w, err := wrangle.New(wrangle.Options{
		Screen:  screen,
		Reading: wrangle.Reading{Zone: change.Def.Timezone, TimeFormat: a.TimeFormat}, Def: change.Def, Workers: workers, ScratchDir: a.Lake.ScratchDir(),
	})
	if err != nil {
		return err
	}
	defer w.Close()
	restorer, err := w.NewRestorer(t.Def, string(m))
	if err != nil {
		return err
	}
	if err := a.restore(ctx, t, restorer, workers); err != nil {
		return err
	}
	layout, err := restorer.Fit()
	if err != nil {
		return err
	}
	if err := (&rules{lake: a.Lake, engine: a.Engine, table: t.Name, stored: t, anew: true, unchecked: true}).attach(ctx, layout); err != nil {
		return err
	}
	files, err := write(ctx, a.Lake, t.Name, layout, &schema.Table{}, w.Pieces(), workers, new(atomic.Int64))
	if err != nil {
		return err
	}
	defer files.sketches.Close()
	change.Def, change.Add, change.Remove = files.definition(layout.Def, nil), files.files, t.Files
	applied.Notes = append(applied.Notes, misfitNotes(change.Def, files.misfits)...)
	applied.Notes = append(applied.Notes, screenNotes(screen, change.Def, dueRules(t, change.Def), storedRows)...)
	if applied.Rejected, _ = restorer.Origin.Rejected(); applied.Rejected == 0 {
		return nil
	}
	if restorer.Origin.Rows() == 0 {
		return fmt.Errorf("every row would be set aside, so the table is unchanged; for example: %s", restorer.Origin.FirstReason())
	}
	applied.Notes = append(applied.Notes, fmt.Sprintf("%d set aside in %s%s; for example: %s", applied.Rejected, t.Name, schema.RejectsSuffix, restorer.Origin.FirstReason()))
	change.Properties = m.properties()
	rejects, err := writeRows(ctx, a.Lake, t.Name+schema.RejectsSuffix, w.RejectsLayout(), w.RejectedPieces())
	if err != nil {
		return err
	}
	_, err = a.Lake.Commit(ctx, t.Name+schema.RejectsSuffix, func(*lake.Table) (*lake.Change, error) {
		return &lake.Change{Action: applyAction, Def: rejects.def, Add: rejects.files, Properties: m.properties()}, nil
	})
	return err
}

func (a *Applier) restore(ctx context.Context, t *lake.Table, restorer *wrangle.Restorer, workers int) error {
	unsorted := t.Def.Clone()
	unsorted.Sort = nil
	var groups [][]*lake.File
	for rows, i := int64(0), 0; i < len(t.Files); i++ {
		if rows += t.Files[i].Rows; i == 0 || rows > rebuildRows {
			groups, rows = append(groups, nil), t.Files[i].Rows
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], t.Files[i])
	}
	readers, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(workers, len(groups)) {
		readers.Go(func() (err error) {
			take, batch := restorer.Worker(), columnar.NewBatch(t.Def.Columns)
			for i := taken.Add(1) - 1; i < int64(len(groups)) && err == nil; i = taken.Add(1) - 1 {
				batch.Reset()
				err = a.Engine.WithSession(ctx, "", func(s *engine.Session) error {
					return lake.SelectBatches(ctx, s, t.SelectSorted(unsorted, groups[i], ""), batch, take)
				})
			}
			return err
		})
	}
	return readers.Wait()
}

func misfitNotes(def *schema.Table, misfits map[string]int64) []string {
	var r Result
	r.setDefinition(def, misfits)
	return r.Notes
}
