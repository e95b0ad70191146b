package app

import (
	"context"

	"tarn/internal/erase"
	"tarn/internal/schema"
)

// resumeAnonymizing finishes what a killed `tarn apply` has left.
func (a *App) resumeAnonymizing(ctx context.Context) error {
	names, err := a.lake.Tables(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		if t, _ := a.lake.Find(ctx, names[i]); t != nil && !isCompanion(t.Name) && len(erase.Unfinished(t, t.Def.Declared.Anonymize)) > 0 {
			_, err = a.eraser(nil).FinishAnonymizing(ctx, t.Name)
		}
	}
	return err
}

func isCompanion(table string) bool {
	_, companion := schema.Owner(table)
	return companion
}
