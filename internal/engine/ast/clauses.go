package ast

import (
	"maps"
	"slices"
)

// below lists the nodes directly in a field, however its lists and objects nest them.
func below(value any) (nodes []Node) {
	switch value := value.(type) {
	case Node:
		return []Node{value}
	case []any:
		for _, item := range value {
			nodes = append(nodes, below(item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			nodes = append(nodes, below(value[key])...)
		}
	}
	return nodes
}

// Outputs are the expressions after SELECT.
func (s *Select) Outputs() []Node { return below(s.fields["select_list"]) }

// GroupKeys are the expressions after GROUP BY.
func (s *Select) GroupKeys() []Node { return below(s.fields["group_expressions"]) }

// GroupsByAll is true for GROUP BY ALL.
func (s *Select) GroupsByAll() bool { return s.fields.text("aggregate_handling") == "FORCE_AGGREGATES" }

// Grouped is true for any GROUP BY, even that of no keys.
func (s *Select) Grouped() bool { return s.GroupsByAll() || len(s.fields.list("group_sets")) > 0 }

// Afterwards are the expressions of HAVING, QUALIFY, DISTINCT ON, ORDER BY and LIMIT.
func (s *Select) Afterwards() []Node {
	return below([]any{s.fields["having"], s.fields["qualify"], s.fields["modifiers"]})
}

// DropsRepeats is true for SELECT DISTINCT without ON.
func (s *Select) DropsRepeats() bool {
	return slices.ContainsFunc(listOf[map[string]any](s.fields, "modifiers"), func(modifier map[string]any) bool {
		return modifier["type"] == "DISTINCT_MODIFIER" && below(modifier) == nil
	})
}

// Filter is the condition of an aggregate's FILTER, or nil.
func (c *Call) Filter() Node { return c.fields.node("filter") }

// Distinct is true for an aggregate of DISTINCT values.
func (c *Call) Distinct() bool { return field[bool](c.fields, "distinct") }

// Plain is false for an aggregate with ORDER BY or EXPORT_STATE, and for a call with named arguments.
func (c *Call) Plain() bool {
	named := func(argument map[string]any) bool { return object(argument).text("name") != "" }
	return below(c.fields["order_bys"]) == nil && !field[bool](c.fields, "export_state") &&
		!slices.ContainsFunc(listOf[map[string]any](c.fields, "arguments"), named)
}

// Branches are the conditions of a node of the class CASE, and its results. The last result is that of ELSE.
func Branches(n Node) (conditions, results []Node) {
	fields := n.Info().fields
	for _, check := range listOf[map[string]any](fields, "case_checks") {
		conditions, results = append(conditions, object(check).node("when_expr")), append(results, object(check).node("then_expr"))
	}
	return conditions, append(results, fields.node("else_expr"))
}

// Edits change a copy of a tree.
type Edits struct {
	// Names gives a table another name, and puts a column of that name in the place of an expression.
	Names map[Node]string
	// Aliases gives nodes other aliases.
	Aliases map[Node]string
	// Appended gives a SELECT one more item: the column of that name.
	Appended map[Node]string
}

// Apply returns the changed copy, which is good only for Encode.
func (e Edits) Apply(n Node) Node {
	info := n.Info()
	var fields object
	name, renamed := e.Names[n]
	if renamed && info.Category == Expression {
		fields = columnFields(name, info.Alias)
	} else if fields = e.copied(map[string]any(info.fields)).(map[string]any); renamed {
		fields["catalog_name"], fields["schema_name"], fields["table_name"] = "", "", name
		fields["qualified_name"] = object{"path": []string{name}}
	}
	if alias, ok := e.Aliases[n]; ok {
		fields["alias"] = alias
	}
	if name, ok := e.Appended[n]; ok {
		fields["select_list"] = append(fields.list("select_list"), columnFields(name, ""))
	}
	return &Other{Common{Category: info.Category, fields: fields}}
}

func columnFields(name, alias string) object {
	return object{"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": alias, "column_names": []string{name}}
}

func (e Edits) copied(value any) any {
	switch value := value.(type) {
	case Node:
		return e.Apply(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = e.copied(item)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, item := range value {
			fields[key] = e.copied(item)
		}
		return fields
	}
	return value
}
