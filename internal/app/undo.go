package app

import (
	"context"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"time"

	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// An undo is several commits. Unlike other commands it cannot be repeated after a kill, since it would take back the load
// before. So it leaves a note while it works, and the next command finishes it.
const (
	undoingDir = "undoing"
	// undoPatience is how long a command waits for an undo that may still be alive.
	undoPatience = time.Second
)

func (a *App) undoTurn(ctx context.Context, table string) (*lake.Turn, error) {
	turn := a.lake.Turn(table + ".undo")
	return turn, turn.Take(ctx)
}

// noteUndo gives the function that takes the note away.
func (a *App) noteUndo(ctx context.Context, table string) (done func(), err error) {
	turn, err := a.undoTurn(ctx, table)
	note := path.Join(undoingDir, table)
	if err == nil {
		err = storage.Ask(a.lake.Local(), note)
	}
	if err != nil {
		turn.Release()
		return nil, err
	}
	return func() {
		if ctx.Err() == nil {
			_ = storage.Withdraw(a.lake.Local(), note) // else the next command looks once more
		}
		turn.Release()
	}, nil
}

// FinishUndos brings rejects, links, attributions and derived data in line with the undos that were cut short.
func (a *App) FinishUndos(ctx context.Context) {
	notes, _ := a.lake.Local().List(undoingDir) // there is hardly ever one
	for _, note := range notes {
		if err := a.finishUndo(ctx, note.Name); err != nil {
			slog.Warn("could not finish an undo", "table", path.Base(note.Name), "error", err)
		}
	}
}

func (a *App) finishUndo(ctx context.Context, note string) error {
	table := path.Base(note)
	briefly, stop := context.WithTimeout(ctx, undoPatience)
	defer stop()
	turn, err := a.undoTurn(briefly, table)
	defer turn.Release()
	if err != nil && briefly.Err() != nil || !storage.Asked(a.lake.Local(), note) { // it is or was still running
		return nil
	} else if err != nil {
		return err
	}
	defer a.lake.Lease()()
	t, err := a.lake.Find(ctx, table)
	if t != nil {
		err = ingest.UndoRejects(ctx, a.lake, t)
		a.linkOrWarn(ctx, table)
		a.FollowRemoval(ctx, table)
	}
	if err != nil || ctx.Err() != nil {
		return err
	}
	return storage.Withdraw(a.lake.Local(), note)
}

// LastLoad is the commit that Undo would take back.
func (a *App) LastLoad(ctx context.Context, name string) (lake.Snapshot, error) {
	t, err := a.lake.Table(ctx, name)
	if err != nil {
		return lake.Snapshot{}, err
	}
	if owner, ok := schema.Owner(t.Name); ok {
		return lake.Snapshot{}, fmt.Errorf("%s follows the table %s: undo that one", t.Name, owner)
	}
	load, ok := t.LastUndoable()
	if !ok {
		return load, fmt.Errorf("the table %s has no load left to undo", t.Name)
	}
	return load, nil
}

// Undo takes back the load that LastLoad gave, and returns the table as it is then.
func (a *App) Undo(ctx context.Context, name string, load lake.Snapshot) (TableSummary, error) {
	done, err := a.noteUndo(ctx, strings.ToLower(name))
	if err != nil {
		return TableSummary{}, err
	}
	defer done()
	defer a.lake.Lease()()
	t, err := a.undoWithLinks(ctx, strings.ToLower(name), load)
	if t == nil {
		return TableSummary{}, err
	}
	if err != nil {
		slog.Warn("the load is undone, but its rejects remain", "error", err)
	}
	a.FollowRemoval(ctx, t.Name)
	return summarize(t), nil
}
