package ast

import "slices"

// Passed lists a SELECT's items if leaving out rows of its FROM by the value of an item can change no row that has
// another value. That rules out limits, samples, windows, DISTINCT ON and several grouping sets.
func (s *Select) Passed() ([]Node, bool) {
	picks := slices.ContainsFunc(listOf[map[string]any](s.fields, "modifiers"), func(modifier map[string]any) bool {
		kind := object(modifier).text("type")
		return kind != "ORDER_MODIFIER" && (kind != "DISTINCT_MODIFIER" || len(object(modifier).list("distinct_on_targets")) > 0)
	})
	if picks || s.Sampled || s.fields.node("qualify") != nil || len(s.fields.list("group_sets")) > 1 {
		return nil, false
	}
	items := listOf[Node](s.fields, "select_list")
	for _, item := range items {
		for n := range All(item) {
			if n.Info().Class() == "WINDOW" {
				return nil, false
			}
		}
	}
	return items, true
}

// Whole reports whether a star gives every column as it is.
func (s *Star) Whole() bool {
	changes := []string{"exclude_list", "qualified_exclude_list", "replace_list", "rename_list"}
	return !s.Picks && s.Alias == "" && !slices.ContainsFunc(changes, func(key string) bool { return len(s.fields.list(key)) > 0 })
}

// SelectIn is the SELECT of a subquery in FROM that renames no column, or nil.
func SelectIn(source Node) *Select {
	fields := source.Info().fields
	if source.Info().Category != Source || len(fields.list("column_name_alias")) > 0 {
		return nil
	}
	inner, _ := fields.object("subquery").node("node").(*Select)
	return inner
}

// RenamesColumns reports whether the query's CTE of this name has a list of names for its columns.
func RenamesColumns(query Node, cte string) bool {
	return slices.ContainsFunc(listOf[map[string]any](query.Info().fields.object("cte_map"), "map"), func(entry map[string]any) bool {
		return object(entry).text("key") == cte && len(object(entry).object("value").list("aliases")) > 0
	})
}
