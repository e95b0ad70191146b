package server

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/verify"
)

type checkRequest struct {
	Tables []string `json:"tables,omitempty" doc:"The default is all, the stream and the archive."`
	DryRun bool     `json:"dry_run,omitempty" doc:"Only look."`
	Repair bool     `json:"repair,omitempty" doc:"Also give up what damaged files held."`
}

// addLake has the questions about the lake as a whole. A source's path and problems may hold anything, so they are for admins.
func (s *Server) addLake(a api) {
	registerList(a, operation{"GET /api/status", wholeLake, "status", "Show the pipeline's state"}, s.node.Status)
	registerList(a, operation{"GET /api/attribution/list", wholeLake, "list-attributions", "List the attributions"}, s.node.Attributions)
	registerList(a, operation{"GET /api/source/list", admin, "list-sources", "List the sources, with each one's last poll"}, s.node.Sources)
	registerList(a, operation{"GET /api/key/list", admin, "list-keys", "List the keys, without the secret ones' tokens"}, s.node.Keys)
	register(a, operation{"POST /api/verify", admin, "verify-lake", "Check the lake's files, and build derived data again"}, s.verify)
}

func (s *Server) verify(ctx context.Context, in *body[checkRequest]) (*verify.Report, error) {
	request := app.VerifyRequest{Tables: in.Body.Tables, DryRun: in.Body.DryRun}
	if in.Body.Repair {
		request.GiveUp = func([]verify.Finding) error { return nil }
	}
	return s.node.Verify(ctx, request)
}
