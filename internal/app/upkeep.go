package app

import (
	"context"

	"tarn/internal/jobs"
)

// Compacted is a table after Compact.
type Compacted struct {
	TableSummary
	FilesBefore int `json:"files_before"`
}

// Compact merges a table's small files and folds its deletes in, as a server does in time.
func (a *App) Compact(ctx context.Context, name string) (Compacted, error) {
	before, err := a.lake.Table(ctx, name)
	if err != nil {
		return Compacted{}, err
	}
	if err := jobs.Compact(ctx, a.lake, a.engine, before.Name); err != nil {
		return Compacted{}, err
	}
	a.sweepIfDue(ctx)
	after, err := a.lake.Table(ctx, name)
	if err != nil {
		return Compacted{}, err
	}
	return Compacted{TableSummary: summarize(after), FilesBefore: len(before.Files)}, nil
}
