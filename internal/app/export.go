package app

import (
	"context"

	"tarn/internal/export"
)

// Export brings a folder or an S3 prefix in step with a table.
func (a *App) Export(ctx context.Context, request export.Request) (*export.Result, error) {
	return export.Run(ctx, a.lake, request)
}
