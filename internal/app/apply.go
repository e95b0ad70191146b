package app

import (
	"context"
	"fmt"

	"tarn/internal/attribution"
	"tarn/internal/derive"
	"tarn/internal/ingest"
	"tarn/internal/jobs/flow"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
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

// Retry offers a table's rejects to it again.
func (a *App) Retry(ctx context.Context, table string, flags wrangle.Reading) (*ingest.Retried, error) {
	retried, err := ingest.Retry(ctx, a.lake, a.engine, table, flags)
	if err == nil {
		a.linkOrWarn(ctx, table)
		a.attributeOrWarn(ctx, table)
	}
	return retried, err
}
