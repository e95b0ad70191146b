package app

import (
	"context"
	"log/slog"
	"time"

	"tarn/internal/attribution"
	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

func (n *Node) attributeDuty() jobs.Duty {
	runner := attribution.New(n.lake, n.engine)
	return jobs.Duty{
		Name: "attribute", Every: 2 * time.Second,
		Wanted: func(ctx context.Context, t *lake.Table, _ jobs.Last, _ time.Time) (bool, error) {
			if schema.IsCompanion(t.Name) {
				return false, nil
			}
			return runner.Behind(ctx, t)
		},
		Work: func(ctx context.Context, t *lake.Table, _ time.Time) error { return runner.RunInto(ctx, t.Name) },
	}
}

func (a *App) attributions() *attribution.Runner { return attribution.New(a.lake, a.engine) }

// attribute follows a change to some tables. The change stands whatever happens here, so trouble is told in notes.
func (a *App) attribute(ctx context.Context, tables ...string) (outcomes []attribution.Outcome, notes []string) {
	outcomes, err := a.attributions().Run(ctx, tables...)
	if err != nil {
		notes = append(notes, "attributed columns are behind until this is mended: "+err.Error())
	}
	for _, outcome := range outcomes {
		if outcome.Amended > 0 {
			a.refreshRollups(ctx, outcome.To)
		}
	}
	return outcomes, notes
}

func (a *App) attributeOrWarn(ctx context.Context, tables ...string) {
	_, notes := a.attribute(ctx, tables...)
	for _, note := range notes {
		slog.Warn(note)
	}
}

// applyAttributions stores and runs the planned attributions, and runs those of the file's tables.
func (a *App) applyAttributions(ctx context.Context, result *ApplyResult) error {
	tables, err := a.attributions().Store(ctx, result.Attributions)
	if err != nil {
		return err
	}
	for _, t := range result.Tables {
		tables = append(tables, t.Table)
	}
	outcomes, notes := a.attribute(ctx, tables...)
	result.Notes = append(result.Notes, notes...)
	for _, outcome := range outcomes {
		for i := range result.Attributions {
			if c := &result.Attributions[i]; c.Name == outcome.Name {
				c.Amended, c.Waiting = outcome.Amended, outcome.Waiting
			}
		}
	}
	return nil
}

// Attributions lists the attributions by name.
func (a *App) Attributions(ctx context.Context) ([]schema.Attribution, error) {
	all, err := a.lake.DB().Attributions(ctx)
	return append([]schema.Attribution{}, all...), err
}

// RemovableAttribution gives the attribution that RemoveAttribution would remove.
func (a *App) RemovableAttribution(ctx context.Context, name string) (schema.Attribution, error) {
	return a.attributions().Removable(ctx, name)
}

// RemoveAttribution forgets an attribution, and drops the columns that it sets.
func (a *App) RemoveAttribution(ctx context.Context, doomed schema.Attribution) error {
	return a.attributions().Remove(ctx, doomed)
}
