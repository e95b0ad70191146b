package app

import (
	"context"

	"tarn/internal/lake"
	"tarn/internal/profile"
	"tarn/internal/query"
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
	return measure(ctx, a, scope, name, func(t *lake.Table) (*profile.Profile, error) { return profile.Of(ctx, a.lake, t, columns...) })
}
