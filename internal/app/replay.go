package app

import (
	"context"

	"tarn/internal/ingest"
)

// Replay brings archived events into the tables that lack them.
func (a *App) Replay(ctx context.Context, request ingest.ReplayRequest) (ingest.ReplayResult, error) {
	if err := a.needLake(); err != nil {
		return ingest.ReplayResult{}, err
	}
	result, err := ingest.Replay(ctx, a.lake, a.engine, a.archive(), a.stream(), request)
	if err != nil {
		return result, err
	}
	for _, table := range result.Tables {
		a.linkOrWarn(ctx, table)
	}
	all, err := a.lake.DB().Attributions(ctx)
	for _, each := range all {
		a.attributeOrWarn(ctx, each.To)
	}
	return result, err
}
