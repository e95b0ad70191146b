package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"tarn/internal/app"
	"tarn/internal/explore"
)

type anomaliesRequest struct {
	explore.View
	MinChange float64 `json:"min_change,omitempty" minimum:"0" doc:"Leave smaller changes out. The default is 0.1."`
}

type alertName struct {
	Name string `json:"name"`
}

func (s *Server) registerAnomalies(api huma.API) {
	register(api, huma.Operation{Method: http.MethodPost, Path: "/api/anomalies", OperationID: "anomalies", Summary: "Find and explain the dips and spikes of a view's first measure"},
		func(ctx context.Context, in *body[anomaliesRequest]) (*body[*app.AnomalyList], error) {
			list, err := s.node.Explorer(scopeOf(ctx)).ListAnomalies(ctx, in.Body.View, in.Body.MinChange)
			return &body[*app.AnomalyList]{list}, err
		})
	register(api, huma.Operation{Method: http.MethodGet, Path: "/api/alert/list", OperationID: "list-alerts", Summary: "List the alerts, with their latest findings"},
		func(ctx context.Context, _ *struct{}) (*body[[]app.AlertStatus], error) {
			alerts, err := s.node.Alerts(ctx)
			return &body[[]app.AlertStatus]{alerts}, err
		})
	register(api, huma.Operation{Method: http.MethodPost, Path: "/api/alert/remove", OperationID: "remove-alert", Summary: "Remove an alert"},
		func(ctx context.Context, in *body[alertName]) (*body[alertName], error) {
			return in, s.node.RemoveAlert(ctx, in.Body.Name)
		})
}
