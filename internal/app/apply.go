package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"tarn/internal/attribution"
	"tarn/internal/derive"
	"tarn/internal/ingest"
	"tarn/internal/jobs/flow"
	"tarn/internal/schema"
)

// ApplyRequest is one definitions file.
type ApplyRequest struct {
	Definitions *schema.Definitions
	// TimeFormat describes the stored values of a column that becomes the time.
	TimeFormat string
	// Timezone is for the jobs that name none.
	Timezone string
	DryRun   bool
	// Force takes a partitioning that makes tiny files.
	Force bool
	// Agree, if set, is told what is about to be destroyed, and may refuse.
	Agree func(what string) error
}

// ApplyResult says what a definitions file changed, or in a dry run would.
type ApplyResult struct {
	Tables       []*ingest.Applied    `json:"tables"`
	Sources      []SourceChange       `json:"sources"`
	Attributions []attribution.Change `json:"attributions"`
	Jobs         []*flow.Change       `json:"jobs"`
	Alerts       []AlertChange        `json:"alerts"`
	Notes        []string             `json:"notes,omitempty"`
	DryRun       bool                 `json:"dry_run"`
}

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

func (a *App) applyDefinitions(ctx context.Context, request ApplyRequest) (*ApplyResult, error) {
	defer a.lake.Lease()()
	result := &ApplyResult{Tables: []*ingest.Applied{}, DryRun: request.DryRun}
	applier := &ingest.Applier{Lake: a.lake, Engine: a.engine, TimeFormat: request.TimeFormat}
	for _, entry := range request.Definitions.Tables {
		planned, err := applier.Plan(ctx, entry)
		if err != nil {
			return nil, err
		}
		result.Tables = append(result.Tables, planned)
	}
	var err error
	if result.Sources, err = a.planSources(ctx, request.Definitions.Sources); err != nil {
		return nil, err
	}
	if result.Attributions, err = a.attributions().Plan(ctx, request.Definitions, applier.Planned); err != nil {
		return nil, err
	}
	if result.Jobs, err = a.planJobs(ctx, request, applier); err != nil {
		return nil, err
	}
	if result.Alerts, result.Notes, err = a.planAlerts(ctx, request.Definitions.Alerts, applier); err != nil {
		return nil, err
	}
	if err := a.planLayouts(ctx, request, applier, result); err != nil {
		return nil, err
	}
	if request.DryRun {
		return result, nil
	}
	for i, entry := range request.Definitions.Tables {
		applied, err := applier.Apply(ctx, entry)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", entry.Name, err)
		}
		applied.Notes = append(applied.Notes, a.followLayout(ctx, entry.Name)...)
		if err := derive.RefreshSketches(ctx, a.lake, a.engine, entry.Name); err != nil {
			applied.Notes = append(applied.Notes, "the sketches are behind, so audiences will scan until the next load: "+err.Error())
		}
		applied.Notes = append(applied.Notes, a.link(ctx, entry.Name)...)
		result.Tables[i] = applied
	}
	if err := a.applyAttributions(ctx, result); err != nil {
		return nil, err
	}
	if err := a.storeSources(ctx, result.Sources); err != nil {
		return nil, err
	}
	if err := a.storeAlerts(ctx, result.Alerts); err != nil {
		return nil, err
	}
	return result, flow.Store(ctx, a.jobsEnv(), result.Jobs)
}

// Alter applies a table's stored declaration again, with a change.
func (a *App) Alter(ctx context.Context, name string, change func(*schema.Declaration, *schema.Table) error, request ApplyRequest) (*ApplyResult, error) {
	t, err := a.lake.Table(ctx, name)
	if err != nil {
		return nil, err
	}
	entry := schema.TableEntry{Declaration: t.Def.Declared}
	if entry.Name, err = schema.TableName(t.Name); err != nil {
		return nil, err
	}
	if err := change(&entry.Declaration, t.Def); err != nil {
		return nil, err
	}
	request.Definitions = &schema.Definitions{Tables: []schema.TableEntry{entry}}
	result, err := a.Apply(ctx, request)
	if located, ok := errors.AsType[*schema.LineError](err); ok {
		err = located.Err // there is no file
	}
	return result, err
}
