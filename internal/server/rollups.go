package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/rollup"
)

func (s *Server) registerRollups(api huma.API) {
	register(api, huma.Operation{Method: http.MethodGet, Path: "/api/rollup/list", OperationID: "list-rollups", Summary: "List the rollups"}, s.rollups)
	register(api, huma.Operation{Method: http.MethodPost, Path: "/api/rollup/create", OperationID: "create-rollup", Summary: "Build a rollup"}, s.createRollup)
	register(api, huma.Operation{Method: http.MethodPost, Path: "/api/rollup/drop", OperationID: "drop-rollup", Summary: "Remove a rollup"}, s.dropRollup)
	register(api, huma.Operation{Method: http.MethodPost, Path: "/api/rollup/tune", OperationID: "tune-rollups", Summary: "Run the advisor now"}, s.tuneRollups)
}

type rollupsRequest struct {
	Table string `query:"table" doc:"Only this table's."`
}

func (s *Server) rollups(ctx context.Context, in *rollupsRequest) (*body[[]rollup.Rollup], error) {
	scope := scopeOf(ctx)
	rollups, err := s.node.Rollups(ctx, &scope, in.Table)
	return &body[[]rollup.Rollup]{rollups}, err
}

type createRollupRequest struct {
	Table      string       `json:"table,omitempty"`
	Dimensions []string     `json:"dimensions,omitempty" doc:"The columns to group and filter by."`
	Measures   []string     `json:"measures,omitempty" doc:"Such as sum(bid). count(*) is always kept."`
	Grain      rollup.Grain `json:"grain,omitempty" enum:"month,day,hour,quarter-hour,minute" doc:"The finest time. The default is day."`
	Query      string       `json:"query,omitempty" doc:"In place of all these: build what this SELECT needs."`
	Timezone   string       `json:"timezone,omitempty" doc:"A zone whose days and hours are served as well as those of UTC."`
}

func (s *Server) createRollup(ctx context.Context, in *body[createRollupRequest]) (*body[[]rollup.Rollup], error) {
	var built []rollup.Rollup
	var err error
	if r, scope := in.Body, scopeOf(ctx); r.Query != "" {
		built, err = s.node.CreateRollupsFor(ctx, query.Request{SQL: r.Query, Timezone: r.Timezone, Scope: &scope})
	} else {
		built, err = s.node.CreateRollup(ctx, rollup.Definition{Table: r.Table, Dimensions: r.Dimensions, Measures: r.Measures, Grain: r.Grain, Zones: []string{r.Timezone}})
	}
	if err != nil {
		return nil, app.RefusalOf(err, app.Invalid)
	}
	return &body[[]rollup.Rollup]{built}, nil
}

type rollupName struct {
	Name string `json:"name"`
}

func (s *Server) dropRollup(ctx context.Context, in *body[rollupName]) (*body[rollupName], error) {
	return in, s.node.DropRollup(ctx, in.Body.Name)
}

type tuneRequest struct {
	Table  string `json:"table,omitempty" doc:"The default is every table."`
	DryRun bool   `json:"dry_run,omitempty" doc:"Only say what would be done."`
}

func (s *Server) tuneRollups(ctx context.Context, in *body[tuneRequest]) (*body[app.Tuned], error) {
	options := s.node.TuningOptions()
	options.DryRun = in.Body.DryRun
	tuned, err := s.node.Tune(ctx, in.Body.Table, options)
	if err != nil {
		return nil, app.RefusalOf(err, app.Invalid)
	}
	return &body[app.Tuned]{tuned}, nil
}
