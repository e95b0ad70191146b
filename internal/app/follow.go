package app

import (
	"context"
	"log/slog"
	"time"

	"tarn/internal/derive"
	"tarn/internal/layout"
	"tarn/internal/query"
	"tarn/internal/rollup"
	"tarn/internal/state"
)

// FollowRemoval brings all that depends on a table's rows in line, after some have gone. It can be repeated.
func (a *App) FollowRemoval(ctx context.Context, table string) {
	defer a.lake.Lease()()
	a.attributeOrWarn(ctx, table)
	if err := derive.RefreshSketches(ctx, a.lake, a.engine, table); err != nil {
		slog.Warn("the sketches are behind, so audiences will scan until the next load", "error", err)
	}
	a.refreshRollups(ctx, table)
	a.forgetResults()
}

// afterRows does for a command what a server's upkeep would soon do to new rows, and says what the user should know.
func (a *App) afterRows(ctx context.Context, table string) []string {
	t, notes := a.dropOld(ctx, table)
	a.refreshRollups(ctx, table)
	if t != nil && layout.TinyNote(t) != "" {
		notes = append(notes, layout.TinyNote(t))
	}
	return notes
}

// refreshDerived follows rows that have gone, or a change between days and months, which voids derived data.
func (a *App) refreshDerived(ctx context.Context, table string) {
	a.refreshRollups(ctx, table)
	a.refreshSketches(ctx, table)
}

// refreshSketches follows a change that has happened, so a failure only makes audiences slower.
func (a *App) refreshSketches(ctx context.Context, table string) {
	if err := derive.Refresh(ctx, a.lake, a.engine, table); err != nil {
		slog.Warn("derived data lags until `tarn sketch backfill` runs", "table", table, "error", err)
	}
	a.sweepIfDue(ctx)
}

// refreshRollups follows a change that has happened, so a failure only makes queries slower.
func (a *App) refreshRollups(ctx context.Context, table string) {
	if err := rollup.Refresh(ctx, a.lake, a.engine, table); err != nil {
		slog.Warn("rollups lag until `tarn table compact` runs", "table", table, "error", err)
	}
}

// forgetResults follows the removal of rows. No query would reuse a result that holds them, but it would stay on disk.
func (a *App) forgetResults() {
	if err := query.ForgetResults(a.lake); err != nil {
		slog.Warn("earlier results may hold the removed rows for two more days", "error", err)
	}
}

// sweepIfDue keeps a lake tidy that no server looks after.
func (a *App) sweepIfDue(ctx context.Context) {
	due, err := a.lake.DB().SweepDue(ctx, time.Now(), state.Grace)
	if due {
		query.ExpireResults(a.lake, time.Now())
		_, err = a.lake.Sweep(ctx, time.Now())
	}
	if err != nil {
		slog.Warn("could not remove unused files", "error", err)
	}
}
