package server

import (
	"context"

	"tarn/internal/app"
	"tarn/internal/explore"
)

func (s *Server) addExplore(a api) {
	register(a, operation{"POST /api/explore", anyReader, "explore", "Get a view's time series and top lists"}, s.explore)
	register(a, operation{"GET /api/explore/outline", anyReader, "outline", "Suggest a table's measures and dimensions"}, s.outline)
	registerList(a, operation{"GET /api/dashboard/list", allApps, "list-dashboards", "List the dashboards"}, s.dashboards)
	register(a, operation{"POST /api/dashboard/save", admin, "save-view", "Add a view to a dashboard"}, s.saveView)
	register(a, operation{"POST /api/dashboard/rename", admin, "rename-dashboard", "Rename a dashboard"}, renaming(s.node.RenameDashboard))
	register(a, operation{"POST /api/dashboard/delete", admin, "delete-dashboard", "Remove a dashboard"}, byID(s.node.DeleteDashboard))
	register(a, operation{"POST /api/dashboard/view/rename", admin, "rename-view", "Rename a saved view"}, renaming(s.node.RenameView))
	register(a, operation{"POST /api/dashboard/view/advance", admin, "advance-view", "Move a saved view one place forward"}, byID(s.node.AdvanceView))
	register(a, operation{"POST /api/dashboard/view/delete", admin, "delete-view", "Remove a saved view"}, byID(s.node.DeleteView))
}

func (s *Server) explore(ctx context.Context, in *body[explore.View]) (*app.Exploration, error) {
	x := s.node.Explorer(scopeOf(ctx))
	plan, err := x.Plan(ctx, in.Body)
	if err != nil {
		return nil, err
	}
	return x.Explore(ctx, plan)
}

type outlineRequest struct {
	Table string `query:"table" required:"true"`
}

func (s *Server) outline(ctx context.Context, in *outlineRequest) (*explore.Outline, error) {
	return s.node.Explorer(scopeOf(ctx)).Outline(ctx, in.Table)
}

func (s *Server) dashboards(ctx context.Context) ([]app.Dashboard, error) {
	return s.node.Dashboards(ctx, scopeOf(ctx))
}

type saveViewRequest struct {
	Dashboard string `json:"dashboard" doc:"Its name. A new name makes one."`
	app.SavedView
}

func (s *Server) saveView(ctx context.Context, in *body[saveViewRequest]) (app.Dashboard, error) {
	return s.node.Explorer(scopeOf(ctx)).SaveView(ctx, in.Body.Dashboard, in.Body.SavedView)
}

type savedID struct {
	ID string `json:"id"`
}

type savedName struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func byID(change func(ctx context.Context, id string) error) func(context.Context, *body[savedID]) (savedID, error) {
	return func(ctx context.Context, in *body[savedID]) (savedID, error) { return in.Body, change(ctx, in.Body.ID) }
}

func renaming(rename func(ctx context.Context, id, name string) error) func(context.Context, *body[savedName]) (savedName, error) {
	return func(ctx context.Context, in *body[savedName]) (savedName, error) {
		return in.Body, rename(ctx, in.Body.ID, in.Body.Name)
	}
}
