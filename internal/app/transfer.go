package app

import (
	"context"

	"tarn/internal/transfer"
)

// Backup copies the lake to a folder or an s3:// URL.
func (a *App) Backup(ctx context.Context, target string, tally *transfer.Tally) (transfer.Result, error) {
	return transfer.Backup(ctx, a.lake, target, tally)
}

// TakeRoot mends the metadata of a lake whose folder was copied or moved.
func (a *App) TakeRoot(ctx context.Context) error { return a.lake.TakeRoot(ctx) }

// TableForOthers is Table, with a metadata_location that leads only into this folder, even if a process that knows the
// folder by another path has written to the table.
func (a *App) TableForOthers(ctx context.Context, name string) (TableDetails, error) {
	if err := a.lake.Rehome(ctx, name); err != nil {
		return TableDetails{}, err
	}
	return a.Table(ctx, name)
}
