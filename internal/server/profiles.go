package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"tarn/internal/doctor"
	"tarn/internal/profile"
)

const (
	profileRoute = tableRoute + "/profile"
	adviceRoute  = tableRoute + "/advise"
	doctorRoute  = "/api/doctor"
)

type profileRequest struct {
	Table   string   `path:"table"`
	Columns []string `query:"columns" doc:"Only these columns, with commas between them."`
}

type adviceRequest struct {
	Table     string `path:"table"`
	DailyRows int64  `query:"daily_rows" minimum:"0" maximum:"1e15" doc:"Plan for so many rows a day. The default is the table's own volume."`
}

type doctorRequest struct {
	Table string `query:"table" doc:"The default is every table that the key may read. Folders are examined only from the command line."`
}

func (s *Server) registerProfiles(api huma.API) {
	register(api, huma.Operation{Method: http.MethodGet, Path: profileRoute, OperationID: "profile", Summary: "Measure a table's columns"},
		func(ctx context.Context, in *profileRequest) (*body[*profile.Profile], error) {
			p, err := s.node.Profile(ctx, new(scopeOf(ctx)), in.Table, in.Columns)
			return &body[*profile.Profile]{p}, err
		})
	register(api, huma.Operation{Method: http.MethodGet, Path: adviceRoute, OperationID: "advise", Summary: "Advise a layout for a table"},
		func(ctx context.Context, in *adviceRequest) (*body[*profile.Advice], error) {
			advice, err := s.node.Advise(ctx, new(scopeOf(ctx)), in.Table, in.DailyRows)
			return &body[*profile.Advice]{advice}, err
		})
	register(api, huma.Operation{Method: http.MethodGet, Path: doctorRoute, OperationID: "doctor", Summary: "Find problems in the tables' layouts"},
		func(ctx context.Context, in *doctorRequest) (*body[*doctor.Report], error) {
			report, err := s.node.Doctor(ctx, new(scopeOf(ctx)), in.Table, doctor.Shell{})
			return &body[*doctor.Report]{report}, err
		})
}
