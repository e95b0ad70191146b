package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"tarn/internal/app"
	"tarn/internal/explore"
	"tarn/internal/web/chart"
)

const (
	explorePath = "/explore"
	// quickHistory is the size up to which a table's dips and spikes come with a click's answer. Those of a larger
	// one come with the first refresh, since they take weeks of rows.
	quickHistory = 3_000_000
	longList     = 50
)

func init() {
	addSection(section{Name: "Explore", Path: explorePath, Icon: "explore", Order: 10})
	handle("GET "+explorePath, app.AnyReader, showExplore)
	handle("GET /explore/values", app.AnyReader, suggestViewValues)
	for _, path := range []string{explorePath, anomaliesPath} {
		handle("GET "+path+"/change", app.AnyReader, func(v *visit) error { return changeView(v, path) })
	}
}

// askedView is the one in the address.
func askedView(v *visit) (explore.View, error) {
	view, err := explore.ParseView(v.URL.Query())
	if err != nil {
		return view, invalid("%v", err)
	}
	return view, nil
}

// openView plans the view in the address. For one that names no more than a table, start gives the view to begin with.
// The controls have no plan if there is no table.
func openView(v *visit, x *app.Explorer, path string, start func(*explore.Outline) explore.View) (c viewControls, err error) {
	if c.View, err = askedView(v); err != nil {
		return c, err
	}
	if c.Tables, err = x.Tables(v.Context()); err != nil || len(c.Tables) == 0 && c.View.Table == "" {
		return c, err
	} else if c.View.Table == "" {
		c.View.Table = c.Tables[0]
	}
	outline, err := x.Outline(v.Context(), c.View.Table)
	if err != nil {
		return c, err
	}
	if len(c.View.Query()) == 1 {
		c.View = start(outline)
	}
	if c.Plan, err = outline.Plan(c.View, time.Now()); err != nil {
		return c, invalid("%v", err)
	}
	c.Path, c.View = path, c.Plan.Settled(c.View)
	c.offered, err = x.Columns(v.Context(), c.View.Table)
	return c, err
}

// A viewProblem is a page that says why a view cannot be shown, and offers the next best.
type viewProblem struct {
	Message string
	Links   []viewLink
}

func showViewProblem(v *visit, path string, err error) error {
	status, message := v.judge(err)
	if v.wantsPart() || status == http.StatusInternalServerError {
		return err
	}
	p := viewProblem{Message: message}
	if table := v.FormValue("table"); status != http.StatusNotFound && status != http.StatusForbidden && table != "" {
		p.Links = append(p.Links, viewLink{Label: "Start again with " + table, Link: link(path, "table", table)})
	} else {
		p.Links = append(p.Links, viewLink{Label: "Pick another table", Link: path})
	}
	if status == http.StatusGatewayTimeout || status == http.StatusUnprocessableEntity {
		p.Links = append(p.Links, viewLink{Label: "Try the last hour", Link: withQuery(path, v.URL.Query(), []any{"range", "1h", "grain", ""})})
	}
	return v.pageWithStatus(status, "explore_problem", "This view cannot be shown", p)
}

type explorePage struct {
	viewControls
	Panels []measurePanel
	Lists  []listPanel
	Stats  app.ExploreStats
	// Empty is set if no row is in the range and meets the filters.
	Empty bool
	// Unmarked is set while the dips and spikes have yet to come.
	Unmarked   bool
	Dashboards []app.Dashboard
}

func showExplore(v *visit) error {
	page, err := newExplorePage(v)
	switch {
	case err != nil:
		return showViewProblem(v, explorePath, err)
	case v.wantsPart():
		return v.fragment("explore", "main", page)
	}
	return v.page("explore", strings.TrimPrefix(page.View.Table+" · Explore", " · "), page)
}

func newExplorePage(v *visit) (page explorePage, err error) {
	x := v.Node.Explorer(v.Scope)
	if page.viewControls, err = openView(v, x, explorePath, (*explore.Outline).Usual); err != nil || page.Plan == nil {
		return page, err
	}
	found, err := x.Explore(v.Context(), page.Plan)
	if err != nil {
		return page, err
	}
	page.Panels, page.Stats, page.Empty = measurePanels(found.Series), found.Stats, found.Series.Empty
	for i := range page.Panels {
		if len(page.Panels) == 1 {
			page.Panels[i].Chart.Size = chart.Large
		}
	}
	for _, list := range found.Lists {
		page.Lists = append(page.Lists, newListPanel(page.View, page.Plan.Sort, list))
	}
	if markable(page.Plan) && !page.Empty {
		if page.Unmarked = !v.wantsPart() && page.Plan.Outline.Rows > quickHistory; !page.Unmarked {
			markPanels(v.Context(), x, page.Plan, page.View, page.Panels)
		}
	}
	if v.Admin() {
		page.Dashboards, err = v.Node.Dashboards(v.Context(), v.Scope)
	}
	return page, err
}

func (p explorePage) Sorts() (links []viewLink) {
	for _, m := range p.View.Measures {
		links = append(links, viewLink{Label: m.Label(), Link: p.to(func(v *explore.View) { v.Sort = m }), On: m.Is(p.Plan.Sort)})
	}
	return links
}

// LengthLink makes the lists long, or short again. It is empty if they all show every value.
func (p explorePage) LengthLink() viewLink {
	switch {
	case p.View.Top != 0:
		return viewLink{Label: "Show fewer", Link: p.to(func(v *explore.View) { v.Top = 0 })}
	case slices.ContainsFunc(p.Lists, func(l listPanel) bool { return l.More > 0 }):
		return viewLink{Label: "Show more", Link: p.to(func(v *explore.View) { v.Top = longList })}
	}
	return viewLink{}
}

func (p explorePage) AllLink() string {
	return p.to(func(v *explore.View) { v.Range, v.Grain = explore.All, "" })
}

func (p explorePage) Elapsed() time.Duration {
	return time.Duration(p.Stats.ElapsedMS * float64(time.Millisecond))
}

// changeView takes a form of the controls to the new view's own address. What is wrong with it appears in the form.
func changeView(v *visit, path string) error {
	view, err := askedView(v)
	if err == nil {
		view, err = amend(view, v.URL.Query())
	}
	var plan *explore.Plan
	if err != nil {
		err = invalid("%v", err)
	} else if plan, err = v.Node.Explorer(v.Scope).Plan(v.Context(), view); err == nil {
		return v.redirect(viewAddress(path, plan.Settled(view)), "")
	}
	if !v.scripted() {
		return err
	}
	status, message := v.judge(err)
	http.Error(v.w, message, status)
	return nil
}

func suggestViewValues(v *visit) error {
	view, err := askedView(v)
	if err != nil {
		return err
	}
	x := v.Node.Explorer(v.Scope)
	view.Compare, view.Top = false, cmp.Or(view.Top, longList)
	plan, err := x.Plan(v.Context(), view)
	if err != nil {
		return err
	}
	list, err := plan.Search(v.Context(), x.Run, v.FormValue("column"), strings.Trim(v.FormValue("q"), `" `))
	if err != nil {
		return app.RefusalOf(err, app.Invalid)
	}
	var found []suggestion
	for _, e := range list.Entries {
		found = append(found, suggestion{e.Value.String(), amountOf(plan.Sort, e.Amount, nil).Short})
	}
	return v.suggest(found)
}
