package app

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"tarn/internal/erase"
	"tarn/internal/schema"
)

// Apply checks all definitions before it stores any. When it returns, the values that new anonymize rules are about
// are gone from the disk.
func (a *App) Apply(ctx context.Context, request ApplyRequest) (*ApplyResult, error) {
	if err := a.confirmAnonymizing(ctx, request); err != nil {
		return nil, err
	}
	result, err := a.applyDefinitions(ctx, request)
	if err != nil || request.DryRun {
		return result, err
	}
	for _, applied := range result.Tables {
		notes, err := a.eraser(func(what string) { slog.Info(what) }).FinishAnonymizing(ctx, applied.Table)
		if err != nil {
			return nil, fmt.Errorf("the rules of %s are stored, but old values are left until this is run again: %w", applied.Table, err)
		}
		applied.Notes = append(applied.Notes, notes...)
	}
	return result, nil
}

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
