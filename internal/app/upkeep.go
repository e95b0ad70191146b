package app

import (
	"context"

	"tarn/internal/jobs"
)

// Compacted is a table after Compact.
type Compacted struct {
	TableSummary
	FilesBefore int      `json:"files_before"`
	Notes       []string `json:"notes,omitempty"`
}

// Compact drops a table's old days, merges its small files, folds its deletes in and finishes a change of layout,
// as a server does in time.
func (a *App) Compact(ctx context.Context, name string) (Compacted, error) {
	before, err := a.lake.Table(ctx, name)
	if err != nil {
		return Compacted{}, err
	}
	notes := a.afterRows(ctx, before.Name)
	if err := jobs.Compact(ctx, a.lake, a.engine, before.Name); err != nil {
		return Compacted{}, err
	}
	a.refreshDerived(ctx, before.Name)
	after, err := a.lake.Table(ctx, name)
	if err != nil {
		return Compacted{}, err
	}
	return Compacted{TableSummary: summarize(after), FilesBefore: len(before.Files), Notes: notes}, nil
}
