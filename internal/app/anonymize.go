package app

import (
	"context"
	"strings"

	"tarn/internal/erase"
	"tarn/internal/schema"
)

func (a *App) confirmAnonymizing(ctx context.Context, request ApplyRequest) error {
	var doomed []string
	for _, entry := range request.Definitions.Tables {
		t, err := a.lake.Find(ctx, entry.Name)
		if err != nil {
			return err
		}
		for _, rule := range erase.Unfinished(t, entry.Anonymize) {
			if t != nil && len(t.Files) > 0 {
				doomed = append(doomed, rule.Path+" in "+t.Name)
			}
		}
	}
	if len(doomed) == 0 || request.DryRun || request.Agree == nil {
		return nil
	}
	request.DryRun = true
	if _, err := a.applyDefinitions(ctx, request); err != nil {
		return err
	}
	return request.Agree("Anonymizing destroys for good the stored values of " + strings.Join(doomed, ", ") + ", with the old snapshots that undo needs.")
}

// resumeAnonymizing finishes what a killed `tarn apply` has left.
func (a *App) resumeAnonymizing(ctx context.Context) error {
	names, err := a.lake.Tables(ctx)
	for i := 0; err == nil && i < len(names); i++ {
		if t, _ := a.lake.Find(ctx, names[i]); t != nil && !schema.IsCompanion(t.Name) && len(erase.Unfinished(t, t.Def.Declared.Anonymize)) > 0 {
			_, err = a.eraser(nil).FinishAnonymizing(ctx, t.Name)
		}
	}
	return err
}
