package web

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"tarn/internal/explore"
	"tarn/internal/schema"
	"tarn/internal/web/format"
)

// viewControls are what changes a view, on the page at Path. Each leads to the address of another view.
type viewControls struct {
	Path string
	// View has no more settled than its address needs.
	View   explore.View
	Plan   *explore.Plan
	Tables []string

	offered []schema.Column
}

// A viewLink is one of several choices.
type viewLink struct {
	ID, Label, Link string
	On              bool
}

func viewAddress(path string, view explore.View) string { return path + "?" + view.Query().Encode() }

func (c viewControls) to(change func(*explore.View)) string {
	view := c.View
	change(&view)
	return viewAddress(c.Path, view)
}

// A viewField is a hidden input.
type viewField struct{ Name, Value string }

// Fields carry the view through a form that sets some parameters itself.
func (c viewControls) Fields(except ...string) (fields []viewField) {
	query := c.View.Query()
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range query[name] {
			if !slices.Contains(except, name) {
				fields = append(fields, viewField{name, value})
			}
		}
	}
	return fields
}

func (c viewControls) TableLinks() (links []viewLink) {
	for _, name := range slices.Sorted(slices.Values(c.Tables)) {
		links = append(links, viewLink{Label: name, Link: viewAddress(c.Path, explore.View{Table: name}), On: name == c.View.Table})
	}
	return links
}

// Ranges offers some, and drops a grain that might not suit them.
func (c viewControls) Ranges(ranges ...explore.Range) (links []viewLink) {
	for _, r := range ranges {
		link := c.to(func(v *explore.View) { v.Range, v.Grain = r, "" })
		links = append(links, viewLink{ID: string(r), Label: strings.Replace(string(r), string(explore.All), "All", 1), Link: link, On: r == c.View.Range})
	}
	return links
}

// Grains are those that give a chart more than one point, and no more than it can show.
func (c viewControls) Grains() (links []viewLink) {
	const mostPoints = 2500
	for _, g := range explore.Grains {
		if n := c.Plan.Span.Buckets(g); n > 1 && n <= mostPoints || g == c.Plan.Grain {
			links = append(links, viewLink{Label: explore.Label(string(g)), Link: c.to(func(v *explore.View) { v.Grain = g }), On: g == c.Plan.Grain})
		}
	}
	return links
}

func (c viewControls) CompareLink() string {
	return c.to(func(v *explore.View) { v.Compare = !v.Compare })
}

func (c viewControls) Period() string { return periodText(c.Plan.Span) }
func (c viewControls) Before() string { return periodText(c.Plan.Before()) }
func (c viewControls) Zone() string   { return c.Plan.Zone.String() }

// LastDay is the last that the range reaches into.
func (c viewControls) LastDay() time.Time { return c.Plan.To.Add(-time.Second) }

func periodText(s explore.Span) string {
	from, last := s.From, s.To.Add(-time.Second)
	switch days := s.Days(); {
	case days == 1:
		return from.Format("Mon, " + format.Day)
	case days > 1 && from.Year() == last.Year():
		return from.Format("Jan 2") + " – " + last.Format(format.Day)
	case days > 1:
		return from.Format(format.Day) + " – " + last.Format(format.Day)
	case from.Format(time.DateOnly) == s.To.Format(time.DateOnly):
		return from.Format("Mon, "+format.Clock) + " – " + s.To.Format("15:04")
	}
	return from.Format(format.Clock) + " – " + s.To.Format(format.Clock)
}

// Fresh reports whether rows have just come.
func (c viewControls) Fresh() bool { return time.Since(c.Plan.Outline.Last) < 2*time.Minute }

// Live reports whether the range still takes rows.
func (c viewControls) Live() bool { return c.View.Range.Relative() || c.Plan.Until.Before(c.Plan.To) }

// A filterChip shows one filter.
type filterChip struct {
	Column, Label, Values, Invert, Remove string
	Exclude                               bool
}

func (c viewControls) Chips() (chips []filterChip) {
	for i, f := range c.View.Filters {
		instead := func(filters ...explore.Filter) string {
			return c.to(func(v *explore.View) { v.Filters = slices.Concat(v.Filters[:i], filters, v.Filters[i+1:]) })
		}
		chips = append(chips, filterChip{
			Column: f.Column, Label: explore.Label(f.Column), Values: valuesText(f.Values), Exclude: f.Exclude,
			Invert: instead(explore.Filter{Column: f.Column, Values: f.Values, Exclude: !f.Exclude}), Remove: instead(),
		})
	}
	return chips
}

func valuesText(values []explore.Value) string {
	const named = 3
	var labels []string
	for _, value := range values[:min(len(values), named)] {
		labels = append(labels, value.Label())
	}
	if more := len(values) - named; more > 0 {
		labels = append(labels, format.Number(float64(more))+" more")
	}
	return strings.Join(labels, ", ")
}

func (c viewControls) ClearLink() string { return c.to(func(v *explore.View) { v.Filters = nil }) }

// SuggestLink lacks only the column.
func (c viewControls) SuggestLink() string { return viewAddress("/explore/values", c.View) }

// Columns are those that can be dimensions, the likeliest first.
func (c viewControls) Columns() (columns []viewLink) {
	var names []string
	for _, d := range c.Plan.Outline.Dimensions {
		names = append(names, d.Name)
	}
	for _, column := range c.offered {
		if explore.Groupable(column) && !slices.Contains(names, column.Name) {
			names = append(names, column.Name)
		}
	}
	alike := map[string]int{}
	for _, name := range names {
		alike[explore.Label(name)]++
	}
	for _, name := range names {
		column := viewLink{ID: name, Label: explore.Label(name), On: slices.Contains(c.View.Dimensions, name)}
		if alike[column.Label] > 1 {
			column.Label = name
		}
		columns = append(columns, column)
	}
	return columns
}

// Measures are the table's likely ones and the view's own. The link of each leads to the view with that alone.
func (c viewControls) Measures() (links []viewLink) {
	likely := c.Plan.Outline.Measures
	own := slices.DeleteFunc(slices.Clone(c.View.Measures), func(m explore.Measure) bool { return slices.ContainsFunc(likely, m.Is) })
	for _, m := range slices.Concat(likely, own) {
		link := c.to(func(v *explore.View) { v.Measures, v.Sort = []explore.Measure{m}, explore.Measure{} })
		links = append(links, viewLink{ID: m.String(), Label: m.Label(), Link: link, On: slices.ContainsFunc(c.View.Measures, m.Is)})
	}
	return links
}

// amend applies what the controls' forms send beside a view: two days, a filter's parts, or a measure.
func amend(view explore.View, form url.Values) (explore.View, error) {
	if form.Has("from") {
		view.Range, view.Grain = explore.Range(form.Get("from")+".."+cmp.Or(form.Get("to"), form.Get("from"))), ""
	}
	if text := strings.TrimSpace(form.Get("custom")); text != "" {
		m, err := explore.ParseMeasure(text)
		if err != nil {
			return view, err
		}
		view.Measures = append(view.Measures, m)
	}
	if !slices.ContainsFunc(view.Measures, view.Sort.Is) {
		view.Sort = explore.Measure{}
	}
	if text := strings.TrimSpace(form.Get("value")); text != "" {
		f, err := explore.ParseFilter(form.Get("column") + "=" + text)
		if err != nil {
			return view, err
		}
		own := view.FilterOn(f.Column)
		if f.Exclude = form.Get("exclude") == "1"; f.Exclude == own.Exclude {
			f.Values = slices.Concat(own.Values, f.Values)
		}
		view = view.With(f)
	}
	return view, nil
}
