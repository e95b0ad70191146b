package app

import (
	"context"
	"fmt"

	"tarn/internal/derive"
	"tarn/internal/schema"
	"tarn/internal/source"
)

// BackfillSketches builds or repairs the derived data of the months that hold some days, newest first.
func (a *App) BackfillSketches(ctx context.Context, table string, days derive.Days, report func(derive.Progress)) error {
	s, err := a.openSketches(ctx, table)
	if err != nil {
		return err
	}
	return derive.Backfill(ctx, a.crew(ctx), a.engine, s.Source.Name, days, report)
}

// ImportSketches adds the sketches in Parquet files to those that a table keeps. The zone, if given, is that of their days.
func (a *App) ImportSketches(ctx context.Context, table, zone string, paths []string) (derive.Transfer, error) {
	table, err := schema.TableName(table)
	if err != nil {
		return derive.Transfer{}, err
	}
	listing, err := source.Find(ctx, paths)
	if err != nil {
		return derive.Transfer{}, err
	}
	result, err := derive.Import(ctx, a.lake, table, zone, listing.Files)
	if err == nil {
		a.refreshSketches(ctx, table)
	}
	return result, err
}

// ExportSketches writes the daily sketches of some days to a folder, as Hive-style Parquet.
func (a *App) ExportSketches(ctx context.Context, table string, days derive.Days, dir string) (derive.Transfer, error) {
	defer a.lake.Lease()()
	s, err := a.freshSketches(ctx, table)
	if err != nil {
		return derive.Transfer{}, err
	}
	return s.Export(ctx, days, dir)
}

// KeepSketches keeps the sketches of the days up to last and removes their rows, if agree returns nil.
func (a *App) KeepSketches(ctx context.Context, table string, last int32, agree func(derive.Retirement) error) (derive.Retirement, error) {
	defer a.lake.Lease()()
	s, err := a.freshSketches(ctx, table)
	if err != nil {
		return derive.Retirement{}, err
	}
	r, err := s.PlanRetirement(last)
	if err != nil || r.Days == 0 {
		return r, err
	}
	if err := agree(r); err != nil {
		return r, err
	}
	if err = r.Retire(ctx); err == nil {
		a.refreshSketches(ctx, r.Table)
	}
	return r, err
}

func (a *App) openSketches(ctx context.Context, table string) (*derive.Sketches, error) {
	if _, err := schema.TableName(table); err != nil {
		return nil, err
	}
	s, err := derive.NewSketchReader(a.lake).Open(ctx, table)
	if err == nil && s.Source.Def.Roles.User == "" {
		return nil, fmt.Errorf("the table %s has no user column, so it has no sketches", s.Source.Name)
	}
	return s, err
}

func (a *App) freshSketches(ctx context.Context, table string) (*derive.Sketches, error) {
	s, err := a.openSketches(ctx, table)
	if err != nil {
		return nil, err
	}
	if err := derive.RefreshSketches(ctx, a.lake, a.engine, s.Source.Name); err != nil {
		return nil, err
	}
	return a.openSketches(ctx, table)
}
