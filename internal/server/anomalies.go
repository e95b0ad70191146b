package server

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/explore"
)

type anomaliesRequest struct {
	explore.View
	MinChange float64 `json:"min_change,omitempty" minimum:"0" doc:"Leave smaller changes out. The default is 0.1."`
}

func (s *Server) addAnomalies(a api) {
	register(a, operation{"POST /api/anomalies", anyReader, "anomalies", "Find and explain the dips and spikes of a view's first measure"},
		func(ctx context.Context, in *body[anomaliesRequest]) (*app.AnomalyList, error) {
			return s.node.Explorer(scopeOf(ctx)).ListAnomalies(ctx, in.Body.View, in.Body.MinChange)
		})
}

func (s *Server) addAlerts(a api) {
	registerList(a, operation{"GET /api/alert/list", wholeLake, "list-alerts", "List the alerts, with their latest findings"}, s.node.Alerts)
	register(a, operation{"POST /api/alert/remove", admin, "remove-alert", "Remove an alert"}, byName(s.node.RemoveAlert))
}
