package server

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/erase"
)

type forgetRequest struct {
	Users  []string `json:"users" minItems:"1"`
	DryRun bool     `json:"dry_run,omitempty"`
}

type suppressRequest struct {
	IDs  []string `json:"ids,omitempty"`
	Lift bool     `json:"lift,omitempty" doc:"Take the ids off the list. Forgotten ones stay."`
}

func (s *Server) addPrivacy(a api) {
	register(a, operation{"POST /api/forget", admin, "forget", "Remove people, and keep them out"}, s.forget)
	register(a, operation{"POST /api/suppress", admin, "suppress", "Keep people's new events out"}, s.suppress)
}

func (s *Server) forget(ctx context.Context, in *body[forgetRequest]) (*erase.Report, error) {
	request := app.ForgetRequest{Users: in.Body.Users}
	if in.Body.DryRun {
		request.Confirm = func(*erase.Report) (bool, error) { return false, nil }
	}
	return s.node.Forget(ctx, request)
}

func (s *Server) suppress(ctx context.Context, in *body[suppressRequest]) (app.Suppression, error) {
	return s.node.OptOut(ctx, in.Body.IDs, in.Body.Lift)
}
