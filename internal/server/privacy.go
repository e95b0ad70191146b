package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"tarn/internal/app"
	"tarn/internal/erase"
)

const (
	forgetRoute   = "/api/forget"
	suppressRoute = "/api/suppress"
)

type forgetRequest struct {
	Users  []string `json:"users" minItems:"1"`
	DryRun bool     `json:"dry_run,omitempty"`
}

type suppressRequest struct {
	IDs  []string `json:"ids,omitempty"`
	Lift bool     `json:"lift,omitempty" doc:"Take the ids off the list. Forgotten ones stay."`
}

func (s *Server) registerPrivacy(api huma.API) {
	register(api, huma.Operation{Method: http.MethodPost, Path: forgetRoute, OperationID: "forget", Summary: "Remove people, and keep them out"}, s.forget)
	register(api, huma.Operation{Method: http.MethodPost, Path: suppressRoute, OperationID: "suppress", Summary: "Keep people's new events out"}, s.suppress)
}

func (s *Server) forget(ctx context.Context, in *body[forgetRequest]) (*body[*erase.Report], error) {
	request := app.ForgetRequest{Users: in.Body.Users}
	if in.Body.DryRun {
		request.Confirm = func(*erase.Report) (bool, error) { return false, nil }
	}
	report, err := s.node.Forget(ctx, request)
	return &body[*erase.Report]{report}, err
}

func (s *Server) suppress(ctx context.Context, in *body[suppressRequest]) (*body[app.Suppression], error) {
	counts, err := s.node.OptOut(ctx, in.Body.IDs, in.Body.Lift)
	return &body[app.Suppression]{counts}, err
}
