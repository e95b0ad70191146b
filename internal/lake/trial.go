package lake

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"

	"tarn/internal/schema"
)

// TrialName is the folder of a trial's files. No table can have that name.
const TrialName = "tarn.trial"

// Trial holds copies of rows that no commit will ever add. A lake has one at a time. What a killed one leaves, the next
// removes, or else the sweep.
type Trial struct {
	lake *Lake
	turn *Turn
}

// NewTrial waits for any other trial to end.
func (l *Lake) NewTrial(ctx context.Context) (*Trial, error) {
	trial := &Trial{lake: l, turn: l.Turn(TrialName)}
	if err := trial.turn.Take(ctx); err != nil {
		return nil, err
	}
	if err := trial.clear(); err != nil {
		return nil, errors.Join(err, trial.Close())
	}
	return trial, nil
}

// Copy gives a table as it would be with only the live rows of some files, in the layout of def.
func (trial *Trial) Copy(ctx context.Context, t *Table, files []*File, def *schema.Table) (*Table, error) {
	w := trial.lake.NewWriter(ctx, TrialName, def, Origin{})
	if err := t.ReadFiles(files, def.Columns, w.Write); err != nil {
		w.Abort()
		return nil, err
	}
	written, err := w.Close()
	copied := *t
	copied.Def, copied.Files = def, slices.Clip(trial.lake.Draft(t.Name, def, written).Files)
	return &copied, err
}

// Close removes the copies.
func (trial *Trial) Close() error {
	defer trial.turn.Release()
	return errors.Join(trial.clear(), os.RemoveAll(trial.lake.Path(path.Join(tablesDir, TrialName))))
}

func (trial *Trial) clear() error {
	return trial.lake.removeBelow(trial.lake.store, path.Join(tablesDir, TrialName))
}
