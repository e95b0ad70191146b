package app

import (
	"context"
	"fmt"

	"tarn/internal/ingest"
)

// Replay brings archived events into the tables that lack them.
func (a *App) Replay(ctx context.Context, request ingest.ReplayRequest) (ingest.ReplayResult, error) {
	if a.lake.DB() == nil {
		return ingest.ReplayResult{}, fmt.Errorf("there is no lake in %s", a.lake.Path(""))
	}
	return ingest.Replay(ctx, a.lake, a.engine, a.archive(), a.stream(), request)
}
