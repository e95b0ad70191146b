package app

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/querylog"
	"tarn/internal/rollup"
)

const (
	// rollupsEvery is how far rollups follow a busy table. Each query scans the rows that have come since.
	rollupsEvery = 5 * time.Second
	// rollupsRechecked is when those of an unchanged table are looked at again, since a build may have been cut short.
	rollupsRechecked = time.Minute
)

func (n *Node) rollupsDuty() jobs.Duty {
	return jobs.Duty{
		Name: "rollups", Every: rollupsEvery, Heavy: true,
		Wanted: func(ctx context.Context, t *lake.Table, last jobs.Last, now time.Time) (bool, error) {
			if !rollup.Possible(t.Name) || !last.Behind(t) && now.Sub(last.Done) < rollupsRechecked {
				return false, nil
			}
			return rollup.Behind(ctx, n.lake, t.Name)
		},
		Work: func(ctx context.Context, t *lake.Table, _ time.Time) error {
			return rollup.Refresh(ctx, n.lake, n.engine, t.Name)
		},
	}
}

// Rollups lists the rollups that a scope may know of: those of one table, or with an empty name, of all.
func (a *App) Rollups(ctx context.Context, scope *query.Scope, table string) ([]rollup.Rollup, error) {
	if table != "" {
		if _, err := scope.Open(ctx, a.lake, table); err != nil {
			return nil, err
		}
	}
	rollups, err := rollup.List(ctx, a.lake, table)
	if err != nil {
		return nil, err
	}
	hits, err := querylog.ReadHits(ctx, a.lake.DB())
	for i, r := range rollups {
		rollups[i].Hits = hits[r.Name].Count
	}
	return slices.DeleteFunc(rollups, func(r rollup.Rollup) bool { return !scope.Shows(r.Table) }), err
}

// CreateRollup makes a rollup of a definition as people write it, and fills it.
func (a *App) CreateRollup(ctx context.Context, written rollup.Definition) ([]rollup.Rollup, error) {
	t, err := a.lake.Table(ctx, written.Table)
	if err != nil {
		return nil, err
	}
	d, err := written.Resolve(t.Def)
	if err != nil {
		return nil, err
	}
	return a.buildRollups(ctx, d)
}

// CreateRollupsFor makes and fills the rollups that a query needs.
func (a *App) CreateRollupsFor(ctx context.Context, request query.Request) ([]rollup.Rollup, error) {
	request.Audiences = a.audiences.InSQL(request.Scope)
	uses, err := query.Needs(ctx, a.lake, a.engine, request)
	if err != nil {
		return nil, err
	} else if len(uses) == 0 {
		return nil, errors.New("no rollup could serve this query: it must aggregate a table with count, sum, avg, min or max")
	}
	needs := make([]rollup.Definition, len(uses))
	for i, use := range uses {
		needs[i] = use.Need
	}
	return a.buildRollups(ctx, needs...)
}

func (a *App) buildRollups(ctx context.Context, definitions ...rollup.Definition) (built []rollup.Rollup, err error) {
	for _, d := range definitions {
		r, err := rollup.Build(ctx, a.lake, a.engine, d)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(built, func(other rollup.Rollup) bool { return other.Name == r.Name }) {
			built = append(built, r)
		}
	}
	return built, nil
}

// DropRollup removes a rollup, which changes no answer.
func (a *App) DropRollup(ctx context.Context, name string) error {
	if err := rollup.Drop(ctx, a.lake, name); err != nil {
		return err
	}
	return querylog.ForgetHits(ctx, a.lake.DB(), strings.ToLower(name))
}
