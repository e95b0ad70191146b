// Package explore turns a view of a table, which has measures, filters and a range, into SQL that rollups can answer,
// and the answers into a time series and top lists.
package explore

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
)

// View is what somebody looks at. Only the table is required.
type View struct {
	Table      string    `json:"table"`
	Measures   []Measure `json:"measures,omitempty" doc:"Such as count, users, sum(bid) or sum(spend)/count. The default is the table's likely ones."`
	Filters    []Filter  `json:"filters,omitempty" doc:"Such as country=US,DE or city!=null. A row must meet all."`
	Dimensions []string  `json:"dimensions,omitempty" doc:"The columns that get a top list. The default is the table's likely ones."`
	Range      Range     `json:"range,omitempty" doc:"Such as 24h, 7d, all, 2025-01-01..2025-01-07, or two RFC 3339 times."`
	Grain      Grain     `json:"grain,omitempty" enum:"minute,hour,day,week,month" doc:"The default fits the range."`
	Timezone   string    `json:"timezone,omitempty" doc:"The default is the table's."`
	Compare    bool      `json:"compare,omitempty" doc:"Also give the period before."`
	Sort       Measure   `json:"sort,omitzero" doc:"The measure of the top lists. The default is the first."`
	Top        int       `json:"top,omitempty" doc:"How many values a list has. The default is 7."`
}

// Query is the view as a URL's parameters.
func (v View) Query() url.Values {
	q := url.Values{}
	add := func(key, value string) {
		if value != "" {
			q.Add(key, value)
		}
	}
	add("table", v.Table)
	for _, m := range v.Measures {
		add("measure", m.String())
	}
	for _, f := range v.Filters {
		add("filter", f.String())
	}
	for _, name := range v.Dimensions {
		add("by", name)
	}
	add("range", string(v.Range))
	add("grain", string(v.Grain))
	add("zone", v.Timezone)
	if v.Compare {
		add("compare", "1")
	}
	add("sort", v.Sort.String())
	if v.Top != 0 {
		add("top", strconv.Itoa(v.Top))
	}
	return q
}

// ParseView reads what Query writes, and passes over other parameters.
func ParseView(q url.Values) (v View, err error) {
	v = View{
		Table: q.Get("table"), Dimensions: q["by"], Range: Range(q.Get("range")), Grain: Grain(q.Get("grain")),
		Timezone: q.Get("zone"), Compare: q.Get("compare") == "1",
	}
	if v.Measures, err = each(q["measure"], ParseMeasure); err != nil {
		return v, err
	}
	if v.Filters, err = each(q["filter"], ParseFilter); err != nil {
		return v, err
	}
	if text := q.Get("top"); text != "" {
		if v.Top, err = strconv.Atoi(text); err != nil {
			return v, fmt.Errorf("top is %q, which is no whole number", text)
		}
	}
	if text := q.Get("sort"); text != "" {
		v.Sort, err = ParseMeasure(text)
	}
	return v, err
}

// DecodeView reads a view's encoded Query.
func DecodeView(query string) (View, error) {
	q, err := url.ParseQuery(query)
	if err != nil {
		return View{}, err
	}
	return ParseView(q)
}

// each converts all of a list, or none.
func each[From, To any](list []From, convert func(From) (To, error)) (converted []To, err error) {
	for _, item := range list {
		to, err := convert(item)
		if err != nil {
			return nil, err
		}
		converted = append(converted, to)
	}
	return converted, nil
}

// Unfiltered is the view without its filters on a column.
func (v View) Unfiltered(column string) View {
	v.Filters = slices.DeleteFunc(slices.Clone(v.Filters), func(f Filter) bool { return f.Column == column })
	return v
}

// Narrowed is the view with these filters in place of its own on the same columns.
func (v View) Narrowed(filters ...Filter) View {
	for _, f := range filters {
		v = v.Unfiltered(f.Column)
	}
	v.Filters = slices.Concat(v.Filters, filters)
	return v
}

// FilterOn is the view's first filter on a column, which has no values if there is none.
func (v View) FilterOn(column string) Filter {
	if i := slices.IndexFunc(v.Filters, func(f Filter) bool { return f.Column == column }); i >= 0 {
		return v.Filters[i]
	}
	return Filter{Column: column}
}

// Toggled is the view after a click on a value, which joins or leaves its column's filter.
func (v View) Toggled(column string, value Value) View {
	f := v.FilterOn(column)
	if i := slices.Index(f.Values, value); i >= 0 {
		f.Values = slices.Concat(f.Values[:i], f.Values[i+1:])
	} else {
		f.Values = append(slices.Clip(f.Values), value)
	}
	return v.With(f)
}

// With is the view with a filter in the place of its first on that column. One without values only removes that.
func (v View) With(f Filter) View {
	v.Filters = slices.Clone(v.Filters)
	if i := slices.IndexFunc(v.Filters, func(own Filter) bool { return own.Column == f.Column }); i >= 0 {
		v.Filters[i] = f
	} else {
		v.Filters = append(v.Filters, f)
	}
	v.Filters = slices.DeleteFunc(v.Filters, func(f Filter) bool { return len(f.Values) == 0 })
	return v
}
