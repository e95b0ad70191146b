package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"tarn/internal/app"
	"tarn/internal/verify"
)

const verifyRoute = "/api/verify"

type checkRequest struct {
	Tables []string `json:"tables,omitempty" doc:"The default is all, the stream and the archive."`
	DryRun bool     `json:"dry_run,omitempty" doc:"Only look."`
	Repair bool     `json:"repair,omitempty" doc:"Also give up what damaged files held."`
}

func (s *Server) registerVerify(api huma.API) {
	register(api, huma.Operation{Method: http.MethodPost, Path: verifyRoute, OperationID: "verify-lake", Summary: "Check the lake's files, and build derived data again"},
		func(ctx context.Context, in *body[checkRequest]) (*body[*verify.Report], error) {
			request := app.VerifyRequest{Tables: in.Body.Tables, DryRun: in.Body.DryRun}
			if in.Body.Repair {
				request.GiveUp = func([]verify.Finding) error { return nil }
			}
			report, err := s.node.Verify(ctx, request)
			return &body[*verify.Report]{report}, err
		})
}
