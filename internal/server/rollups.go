package server

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/rollup"
)

func (s *Server) addRollups(a api) {
	register(a, operation{"GET /api/rollup/list", allApps, "list-rollups", "List the rollups"}, s.rollups)
	register(a, operation{"POST /api/rollup/create", admin, "create-rollup", "Build a rollup"}, s.createRollup)
	register(a, operation{"POST /api/rollup/drop", admin, "drop-rollup", "Remove a rollup"}, byName(s.node.DropRollup))
	register(a, operation{"POST /api/rollup/tune", admin, "tune-rollups", "Run the advisor now"}, s.tuneRollups)
}

type rollupsRequest struct {
	Table string `query:"table" doc:"Only this table's."`
}

func (s *Server) rollups(ctx context.Context, in *rollupsRequest) ([]rollup.Rollup, error) {
	return s.node.Rollups(ctx, new(scopeOf(ctx)), in.Table)
}

type createRollupRequest struct {
	Table      string       `json:"table,omitempty"`
	Dimensions []string     `json:"dimensions,omitempty" doc:"The columns to group and filter by."`
	Measures   []string     `json:"measures,omitempty" doc:"Such as sum(bid). count(*) is always kept."`
	Grain      rollup.Grain `json:"grain,omitempty" enum:"month,day,hour,quarter-hour,minute" doc:"The finest time. The default is day."`
	Query      string       `json:"query,omitempty" doc:"In place of all these: build what this SELECT needs."`
	Timezone   string       `json:"timezone,omitempty" doc:"A zone whose days and hours are served as well as those of UTC."`
}

func (s *Server) createRollup(ctx context.Context, in *body[createRollupRequest]) ([]rollup.Rollup, error) {
	r := in.Body
	if r.Query != "" {
		return orInvalid(s.node.CreateRollupsFor(ctx, query.Request{SQL: r.Query, Timezone: r.Timezone, Scope: new(scopeOf(ctx))}))
	}
	return orInvalid(s.node.CreateRollup(ctx, rollup.Definition{Table: r.Table, Dimensions: r.Dimensions, Measures: r.Measures, Grain: r.Grain, Zones: []string{r.Timezone}}))
}

type tuneRequest struct {
	Table  string `json:"table,omitempty" doc:"The default is every table."`
	DryRun bool   `json:"dry_run,omitempty" doc:"Only say what would be done."`
}

func (s *Server) tuneRollups(ctx context.Context, in *body[tuneRequest]) (app.Tuned, error) {
	options := s.node.TuningOptions()
	options.DryRun = in.Body.DryRun
	return orInvalid(s.node.Tune(ctx, in.Body.Table, options))
}
