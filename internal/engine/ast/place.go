package ast

import (
	"encoding/json"
	"slices"
)

// Place is where a node stands in the text, in bytes. It is false for a node that the parser made up.
func (c *Common) Place() (start, end int, ok bool) {
	at, err := field[json.Number](c.fields, "query_location").Int64()
	length, _ := field[json.Number](c.fields, "query_location_length").Int64()
	return int(at), int(at + length), err == nil
}

// Ordinals are the numbers by which a query's GROUP BY, ORDER BY and DISTINCT ON name its columns.
func Ordinals(query Node) []Node {
	fields := query.Info().fields
	keys := listOf[Node](fields, "group_expressions")
	for _, modifier := range listOf[map[string]any](fields, "modifiers") {
		keys = append(keys, listOf[Node](modifier, "distinct_on_targets")...)
		for _, order := range listOf[map[string]any](modifier, "orders") {
			keys = append(keys, object(order).node("expression"))
		}
	}
	return slices.DeleteFunc(keys, func(n Node) bool {
		c, ok := n.(*Constant)
		return !ok || c.Kind != "INTEGER"
	})
}

// FunctionName is what a node calls, be it plainly, as a method or over a window.
func FunctionName(n Node) string { return Fold(n.Info().fields.text("function_name")) }
