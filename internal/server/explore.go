package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/valyala/fasthttp"

	"tarn/internal/app"
	"tarn/internal/explore"
)

func exploreRoutes(api fasthttp.RequestHandler) map[string]route {
	routes := map[string]route{
		"/api/explore":         {fasthttp.MethodPost, anyReader, app.QueryRole, api},
		"/api/explore/outline": {fasthttp.MethodGet, anyReader, app.QueryRole, api},
		"/api/dashboard/list":  {fasthttp.MethodGet, allApps, app.QueryRole, api},
	}
	for _, action := range []string{"save", "rename", "delete", "view/rename", "view/advance", "view/delete"} {
		routes["/api/dashboard/"+action] = route{fasthttp.MethodPost, admin, app.QueryRole, api}
	}
	return routes
}

func (s *Server) registerExplore(api huma.API) {
	post := func(path, id, summary string) huma.Operation {
		return huma.Operation{Method: http.MethodPost, Path: "/api/" + path, OperationID: id, Summary: summary}
	}
	register(api, post("explore", "explore", "Get a view's time series and top lists"), s.explore)
	register(api, huma.Operation{Method: http.MethodGet, Path: "/api/explore/outline", OperationID: "outline", Summary: "Suggest a table's measures and dimensions"}, s.outline)
	register(api, huma.Operation{Method: http.MethodGet, Path: "/api/dashboard/list", OperationID: "list-dashboards", Summary: "List the dashboards"}, s.dashboards)
	register(api, post("dashboard/save", "save-view", "Add a view to a dashboard"), s.saveView)
	register(api, post("dashboard/rename", "rename-dashboard", "Rename a dashboard"), renaming(s.node.RenameDashboard))
	register(api, post("dashboard/delete", "delete-dashboard", "Remove a dashboard"), byID(s.node.DeleteDashboard))
	register(api, post("dashboard/view/rename", "rename-view", "Rename a saved view"), renaming(s.node.RenameView))
	register(api, post("dashboard/view/advance", "advance-view", "Move a saved view one place forward"), byID(s.node.AdvanceView))
	register(api, post("dashboard/view/delete", "delete-view", "Remove a saved view"), byID(s.node.DeleteView))
}

func (s *Server) explore(ctx context.Context, in *body[explore.View]) (*body[*app.Exploration], error) {
	x := s.node.Explorer(scopeOf(ctx))
	plan, err := x.Plan(ctx, in.Body)
	if err != nil {
		return nil, err
	}
	found, err := x.Explore(ctx, plan)
	return &body[*app.Exploration]{found}, err
}

type outlineRequest struct {
	Table string `query:"table" required:"true"`
}

func (s *Server) outline(ctx context.Context, in *outlineRequest) (*body[*explore.Outline], error) {
	outline, err := s.node.Explorer(scopeOf(ctx)).Outline(ctx, in.Table)
	return &body[*explore.Outline]{outline}, err
}

func (s *Server) dashboards(ctx context.Context, _ *struct{}) (*body[[]app.Dashboard], error) {
	all, err := s.node.Dashboards(ctx, scopeOf(ctx))
	return &body[[]app.Dashboard]{all}, err
}

type saveViewRequest struct {
	Dashboard string `json:"dashboard" doc:"Its name. A new name makes one."`
	app.SavedView
}

func (s *Server) saveView(ctx context.Context, in *body[saveViewRequest]) (*body[app.Dashboard], error) {
	dashboard, err := s.node.Explorer(scopeOf(ctx)).SaveView(ctx, in.Body.Dashboard, in.Body.SavedView)
	return &body[app.Dashboard]{dashboard}, err
}

type savedID struct {
	ID string `json:"id"`
}

type savedName struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func byID(change func(ctx context.Context, id string) error) func(context.Context, *body[savedID]) (*body[savedID], error) {
	return func(ctx context.Context, in *body[savedID]) (*body[savedID], error) { return in, change(ctx, in.Body.ID) }
}

func renaming(rename func(ctx context.Context, id, name string) error) func(context.Context, *body[savedName]) (*body[savedName], error) {
	return func(ctx context.Context, in *body[savedName]) (*body[savedName], error) {
		return in, rename(ctx, in.Body.ID, in.Body.Name)
	}
}
