package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/doctor"
	"tarn/internal/lake"
	"tarn/internal/profile"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// measuring lets one measurement run at a time, since each takes every core and has memory of its own.
var measuring = make(chan struct{}, 1)

// measure calls use with a table that the scope shows whole. A nil scope shows all.
func measure[T any](ctx context.Context, a *App, scope *query.Scope, name string, use func(*lake.Table) (T, error)) (result T, err error) {
	if scope != nil && scope.App != "" {
		return result, query.ErrForbidden
	}
	select {
	case measuring <- struct{}{}:
		defer func() { <-measuring }()
	case <-ctx.Done():
		return result, ctx.Err()
	}
	defer a.lake.Lease()()
	var t *lake.Table
	if scope == nil {
		t, err = a.lake.Table(ctx, name)
	} else {
		t, err = scope.Open(ctx, a.lake, name)
	}
	if err != nil {
		return result, err
	}
	return use(t)
}

// Profile measures some or all of a table's columns.
func (a *App) Profile(ctx context.Context, scope *query.Scope, name string, columns []string) (*profile.Profile, error) {
	return measure(ctx, a, scope, name, func(t *lake.Table) (*profile.Profile, error) {
		p, err := profile.Of(ctx, a.lake, t, columns...)
		if _, unknown := errors.AsType[*schema.NotFoundError](err); unknown {
			err = RefusalOf(err, Invalid)
		}
		return p, err
	})
}

// Advise chooses a layout for so many rows a day, or with 0 for the table's own volume.
func (a *App) Advise(ctx context.Context, scope *query.Scope, name string, dailyRows int64) (*profile.Advice, error) {
	return measure(ctx, a, scope, name, func(t *lake.Table) (*profile.Advice, error) {
		if owner, ok := schema.Owner(t.Name); ok {
			return nil, &Refusal{Invalid, fmt.Sprintf("%s follows the table %s, and has no layout of its own", t.Name, owner)}
		} else if t.Rows() == 0 {
			return nil, &Refusal{Invalid, fmt.Sprintf("the table %s has no rows to judge by: load some first", t.Name)}
		}
		advice, err := profile.Advise(ctx, a.lake, a.engine, t, dailyRows)
		if err == nil && scope != nil && scope.Table != "" {
			advice.Definition = "" // its rules may name other tables
		}
		return advice, err
	})
}

// Doctor examines a table, or with no name all that the scope shows.
func (a *App) Doctor(ctx context.Context, scope *query.Scope, name string, shell doctor.Shell) (*doctor.Report, error) {
	names := []string{name}
	if name == "" {
		all, err := a.lake.Tables(ctx)
		if err != nil {
			return nil, err
		}
		names = slices.DeleteFunc(all, func(name string) bool {
			return schema.IsCompanion(name) || schema.IsProbe(name) || !scope.Shows(name)
		})
	}
	report, examiner := &doctor.Report{Findings: []doctor.Finding{}}, doctor.Examiner{Shell: shell, Lake: a.lake, Engine: a.engine}
	if len(names) == 0 {
		report.Notes = []string{"there are no tables: `tarn doctor DIR` examines a folder"}
	}
	for _, name := range names {
		_, err := measure(ctx, a, scope, name, func(t *lake.Table) (*doctor.Report, error) { return report, examiner.Table(ctx, t, report) })
		if err != nil {
			return nil, err
		}
	}
	return report, nil
}
