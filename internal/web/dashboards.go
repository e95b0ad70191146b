package web

import (
	"cmp"
	"slices"

	"tarn/internal/app"
	"tarn/internal/explore"
)

const dashboardsPath = "/dashboards"

func init() {
	addSection(section{Name: "Dashboards", Path: dashboardsPath, Icon: "dashboard", Order: 20, Needs: app.AllApps})
	handle("GET /dashboards", app.AllApps, listDashboards)
	handle("GET /dashboards/{id}", app.AllApps, showDashboard)
	handle("GET /dashboards/{id}/{view}", app.AllApps, showTile)
	handle("POST /dashboards/save", app.Admin, saveView)
	handle("POST /dashboards/{id}/rename", app.Admin, func(v *visit) error {
		return backToDashboard(v, v.Node.RenameDashboard(v.Context(), v.PathValue("id"), v.FormValue("name")), "Renamed.")
	})
	handle("POST /dashboards/{id}/delete", app.Admin, func(v *visit) error {
		return backToDashboard(v, v.Node.DeleteDashboard(v.Context(), v.PathValue("id")), "Removed the dashboard.")
	})
	handle("POST /dashboards/{id}/{view}/rename", app.Admin, func(v *visit) error {
		return backToDashboard(v, v.Node.RenameView(v.Context(), v.PathValue("view"), v.FormValue("name")), "Renamed.")
	})
	handle("POST /dashboards/{id}/{view}/advance", app.Admin, func(v *visit) error {
		return backToDashboard(v, v.Node.AdvanceView(v.Context(), v.PathValue("view")), "")
	})
	handle("POST /dashboards/{id}/{view}/delete", app.Admin, func(v *visit) error {
		return backToDashboard(v, v.Node.DeleteView(v.Context(), v.PathValue("view")), "Removed the view.")
	})
}

// backToDashboard follows a change. It leads to the list if the dashboard is gone.
func backToDashboard(v *visit, err error, note string) error {
	if err != nil {
		return err
	}
	d, err := v.Node.Dashboard(v.Context(), v.Scope, v.PathValue("id"))
	if err != nil {
		return v.redirect(dashboardsPath, note)
	}
	return v.redirect(link(dashboardsPath+"/"+d.ID, "range", v.FormValue("range")), note)
}

func saveView(v *visit) error {
	view, err := explore.DecodeView(v.FormValue("view"))
	if err != nil {
		return invalid("%v", err)
	}
	saved := app.SavedView{Title: v.FormValue("title"), List: v.FormValue("list"), View: view}
	d, err := v.Node.Explorer(v.Scope).SaveView(v.Context(), cmp.Or(v.FormValue("dashboard"), v.FormValue("name")), saved)
	if err != nil {
		return err
	}
	return v.redirect(dashboardsPath+"/"+d.ID, "Saved to "+d.Name+".")
}

func listDashboards(v *visit) error {
	all, err := v.Node.Dashboards(v.Context(), v.Scope)
	if err != nil {
		return err
	}
	return v.page("dashboards", "Dashboards", all)
}

type dashboardPage struct {
	app.Dashboard
	// Range stands in for that of each view, unless it is empty.
	Range  explore.Range
	Ranges []viewLink
	Tiles  []dashboardTile
}

type dashboardTile struct {
	app.SavedView
	Link  string
	Chips []filterChip
}

func askedDashboard(v *visit) (page dashboardPage, err error) {
	page.Range = explore.Range(v.FormValue("range"))
	page.Dashboard, err = v.Node.Dashboard(v.Context(), v.Scope, v.PathValue("id"))
	for _, saved := range page.Views {
		if page.Range != "" {
			saved.View.Range, saved.View.Grain = page.Range, ""
		}
		page.Tiles = append(page.Tiles, dashboardTile{saved, viewAddress(explorePath, saved.View), viewControls{View: saved.View}.Chips()})
	}
	return page, err
}

func showDashboard(v *visit) error {
	page, err := askedDashboard(v)
	if err != nil {
		return err
	}
	for _, r := range []string{"", "24h", "7d", "30d", "90d"} {
		page.Ranges = append(page.Ranges, viewLink{Label: cmp.Or(r, "As saved"), Link: link(v.URL.Path, "range", r), On: r == string(page.Range)})
	}
	return v.page("dashboard", page.Name, page)
}

// A tilePart has a list, or else panels, of which the first gets its chart.
type tilePart struct {
	viewControls
	Panels []measurePanel
	List   *listPanel
}

func showTile(v *visit) error {
	page, err := askedDashboard(v)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(page.Tiles, func(t dashboardTile) bool { return t.ID == v.PathValue("view") })
	if i < 0 {
		return &app.Refusal{Cause: app.Unknown, Message: "this view has been removed: reload the page"}
	}
	x, tile := v.Node.Explorer(v.Scope), page.Tiles[i]
	plan, err := x.Plan(v.Context(), tile.View)
	if err != nil {
		return err
	}
	part := tilePart{viewControls: viewControls{View: tile.View, Plan: plan}}
	if tile.List != "" {
		list, err := plan.Search(v.Context(), x.Run, tile.List, "")
		if err != nil {
			return err
		}
		part.List = new(newListPanel(tile.View, plan.Sort, list))
		return v.fragment("dashboard", "tile", part)
	}
	series, err := plan.Series(v.Context(), x.Run)
	if err != nil {
		return err
	}
	if part.Panels = measurePanels(series); markable(plan) && !series.Empty && plan.Outline.Rows <= quickHistory {
		markPanels(v.Context(), x, plan, tile.View, part.Panels[:1])
	}
	return v.fragment("dashboard", "tile", part)
}
