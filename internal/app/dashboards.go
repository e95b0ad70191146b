package app

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tarn/internal/explore"
	"tarn/internal/query"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// Dashboard is some saved views. It has at least one.
type Dashboard struct {
	ID    string      `json:"id"`
	Name  string      `json:"name"`
	Views []SavedView `json:"views"`
}

// SavedView is a view on a dashboard.
type SavedView struct {
	ID    string       `json:"id,omitempty" readOnly:"true"`
	Title string       `json:"title"`
	List  string       `json:"list,omitempty" doc:"The dimension whose top values it shows. Without one it shows the time series."`
	View  explore.View `json:"view"`
}

// Dashboards lists them by name, with the views that a scope shows. An app's key gets none: a filter may hold another app's values.
func (a *App) Dashboards(ctx context.Context, scope query.Scope) ([]Dashboard, error) {
	if err := AllApps.Check(scope); err != nil {
		return nil, err
	}
	stored, err := a.lake.DB().SavedViews(ctx)
	if err != nil {
		return nil, err
	}
	all := []Dashboard{}
	for _, s := range stored {
		view, err := explore.DecodeView(s.Query)
		if err != nil {
			return nil, fmt.Errorf("read the saved view %s: %w", s.ID, err)
		} else if !scope.Shows(view.Table) {
			continue
		}
		if len(all) == 0 || all[len(all)-1].ID != s.DashboardID {
			all = append(all, Dashboard{ID: s.DashboardID, Name: s.Dashboard})
		}
		last := &all[len(all)-1]
		last.Views = append(last.Views, SavedView{ID: s.ID, Title: s.Title, List: s.List, View: view})
	}
	return all, nil
}

// Dashboard is the one with that id.
func (a *App) Dashboard(ctx context.Context, scope query.Scope, id string) (Dashboard, error) {
	all, err := a.Dashboards(ctx, scope)
	if err != nil {
		return Dashboard{}, err
	} else if i := slices.IndexFunc(all, func(d Dashboard) bool { return d.ID == id }); i >= 0 {
		return all[i], nil
	}
	return Dashboard{}, dashboardRefusal(state.ErrNoDashboard)
}

// SaveView checks a view and adds it to the dashboard of that name, which it makes if there is none. The view is stored
// with its defaults filled in, so that it does not change with the data.
func (x *Explorer) SaveView(ctx context.Context, dashboard string, saved SavedView) (d Dashboard, err error) {
	plan, err := x.Plan(ctx, saved.View)
	if err != nil {
		return d, err
	}
	if saved.List != "" && !slices.Contains(plan.Dimensions, saved.List) {
		saved.View.Dimensions = append([]string{saved.List}, plan.Dimensions...)
		if plan, err = x.Plan(ctx, saved.View); err != nil {
			return d, err
		}
		saved.List = plan.Dimensions[0] // as the table spells it
	}
	s := state.SavedView{List: saved.List, Query: plan.Settled(saved.View).Query().Encode()}
	if s.Dashboard, err = checkTitle("a dashboard's name", dashboard); err != nil {
		return d, err
	}
	if s.Title, err = checkTitle("a view's title", saved.Title); err != nil {
		return d, err
	}
	if err := x.app.lake.DB().AddView(ctx, &s); err != nil {
		return d, dashboardRefusal(err)
	}
	return x.app.Dashboard(ctx, query.Scope{}, s.DashboardID)
}

func checkTitle(what, title string) (string, error) {
	title = strings.TrimSpace(title)
	if title == "" || utf8.RuneCountInString(title) > schema.MaxTitleLength || !utf8.ValidString(title) || strings.ContainsFunc(title, unicode.IsControl) {
		return "", &Refusal{Invalid, fmt.Sprintf("%s must be one line of 1 to %d characters", what, schema.MaxTitleLength)}
	}
	return title, nil
}

func dashboardRefusal(err error) error {
	switch {
	case errors.Is(err, state.ErrNoDashboard):
		return RefusalOf(err, Unknown)
	case errors.Is(err, state.ErrDashboardName), errors.Is(err, state.ErrDashboardFull):
		return RefusalOf(err, Invalid)
	}
	return err
}

// RenameDashboard keeps its address.
func (a *App) RenameDashboard(ctx context.Context, id, name string) error {
	name, err := checkTitle("a dashboard's name", name)
	if err != nil {
		return err
	}
	return dashboardRefusal(a.lake.DB().RenameDashboard(ctx, id, name))
}

// DeleteDashboard removes one with its views.
func (a *App) DeleteDashboard(ctx context.Context, id string) error {
	return dashboardRefusal(a.lake.DB().DeleteDashboard(ctx, id))
}

// RenameView gives a saved view another title.
func (a *App) RenameView(ctx context.Context, id, title string) error {
	title, err := checkTitle("a view's title", title)
	if err != nil {
		return err
	}
	return dashboardRefusal(a.lake.DB().RenameView(ctx, id, title))
}

// AdvanceView moves a saved view one place towards the start of its dashboard.
func (a *App) AdvanceView(ctx context.Context, id string) error {
	return dashboardRefusal(a.lake.DB().AdvanceView(ctx, id))
}

// DeleteView removes a saved view, and with the last one its dashboard.
func (a *App) DeleteView(ctx context.Context, id string) error {
	return dashboardRefusal(a.lake.DB().DeleteView(ctx, id))
}
