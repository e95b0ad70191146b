package ast

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ErrNotSelect says that SQL holds a statement that DuckDB cannot give a tree for.
var ErrNotSelect = errors.New("only a SELECT can be run")

// Decode reads the output of json_serialize_sql, and returns the query of each statement.
func Decode(serialized string) ([]Node, error) {
	var result struct {
		ErrorType    string `json:"error_type"`
		ErrorMessage string `json:"error_message"`
		Statements   []struct{ Node object }
	}
	decoder := json.NewDecoder(strings.NewReader(serialized))
	decoder.UseNumber()
	if err := decoder.Decode(&result); err != nil {
		return nil, fmt.Errorf("read the syntax tree: %w", err)
	}
	if strings.HasPrefix(result.ErrorMessage, "Only SELECT statements") {
		return nil, ErrNotSelect
	} else if result.ErrorType != "" {
		return nil, errors.New(result.ErrorMessage)
	}
	var queries []Node
	for _, statement := range result.Statements {
		queries = append(queries, build(statement.Node, Query))
	}
	return queries, nil
}

// Encode gives the input of json_deserialize_sql for a query, or for a SELECT of an expression.
func Encode(n Node) (string, error) {
	var query any = n
	if n.Info().Category == Expression {
		query = object{
			"type": "SELECT_NODE", "select_list": []Node{n}, "from_table": object{"type": "EMPTY"},
			"cte_map": object{}, "aggregate_handling": "STANDARD_HANDLING",
		}
	}
	serialized, err := json.Marshal(object{"statements": []object{{"node": query}}})
	return string(serialized), err
}

// object is a JSON object in which nodes have taken the place of their JSON.
type object map[string]any

func field[T any](o object, key string) T {
	value, _ := o[key].(T)
	return value
}

func (o object) text(key string) string   { return field[string](o, key) }
func (o object) node(key string) Node     { return field[Node](o, key) }
func (o object) list(key string) []any    { return field[[]any](o, key) }
func (o object) object(key string) object { return field[map[string]any](o, key) }

func listOf[T any](o object, key string) (items []T) {
	for _, item := range o.list(key) {
		if item, ok := item.(T); ok {
			items = append(items, item)
		}
	}
	return items
}

// categoryOf is 0 for the objects between nodes, such as an ORDER BY clause.
func categoryOf(o object) Category {
	has := func(key string) bool { _, ok := o[key]; return ok }
	switch {
	case has("class"):
		return Expression
	case has("cte_map"):
		return Query
	case has("type") && has("sample"):
		return Source
	}
	return 0
}

func build(o object, category Category) Node {
	c := Common{Category: category, Type: o.text("type"), Alias: o.text("alias"), Sampled: o["sample"] != nil, fields: o}
	c.adopt(map[string]any(o))
	for _, entry := range listOf[map[string]any](o.object("cte_map"), "map") {
		cte := CTE{Name: object(entry).text("key"), Query: object(entry).object("value").node("query_node")}
		if cte.Query != nil {
			c.CTEs = append(c.CTEs, cte)
			c.Children = slices.DeleteFunc(c.Children, func(child Node) bool { return child == cte.Query })
		}
	}
	return typed(c, o)
}

// adopt builds the nodes inside a JSON object or array, in place.
func (c *Common) adopt(container any) {
	switch container := container.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(container)) {
			container[key] = c.adopted(container[key])
		}
	case []any:
		for i, item := range container {
			container[i] = c.adopted(item)
		}
	}
}

func (c *Common) adopted(value any) any {
	if word, ok := value.(string); ok && word != "" {
		c.Words = append(c.Words, word)
	}
	if o, ok := value.(map[string]any); ok && categoryOf(o) != 0 {
		child := build(o, categoryOf(o))
		c.Children = append(c.Children, child)
		return child
	}
	c.adopt(value)
	return value
}

func typed(c Common, o object) Node {
	kind := c.Type
	if c.Category == Expression {
		kind = o.text("class")
	}
	switch kind {
	case "SELECT_NODE":
		return &Select{Common: c, From: o.node("from_table"), Where: o.node("where_clause")}
	case "RECURSIVE_CTE_NODE":
		return &Recursive{Common: c, Name: o.text("cte_name"), Step: o.node("right")}
	case "BASE_TABLE":
		return &Table{Common: c, Schema: o.text("schema_name"), Name: o.text("table_name"), Renamed: len(o.list("column_name_alias")) > 0}
	case "TABLE_FUNCTION":
		f := &TableFunction{Common: c}
		if call, ok := o.node("function").(*Call); ok {
			f.Name = call.Name
		}
		return f
	case "JOIN":
		return &Join{
			Common: c, Left: o.node("left"), Right: o.node("right"), On: o.node("condition"),
			Side: o.text("join_type"), Method: o.text("ref_type"), Using: listOf[string](o, "using_columns"),
		}
	case "SHOW_REF":
		return &Show{Common: c, Kind: o.text("show_type"), Name: o.text("table_name")}
	case "COLUMN_REF":
		return &Column{Common: c, Path: listOf[string](o, "column_names")}
	case "CONSTANT":
		return &Constant{Common: c, Kind: o.object("literal").text("kind"), Text: o.object("literal").text("text")}
	case "CAST":
		cast := &Cast{Common: c, Operand: o.node("child")}
		if to := o.node("type_expr"); to != nil {
			cast.To = Fold(to.Info().fields.text("type_name"))
		}
		return cast
	case "FUNCTION":
		call := &Call{Common: c, Name: Fold(o.text("function_name"))}
		// In x.f(y) the "schema" is an argument, so this is no plain call of f.
		if path := listOf[string](o.object("qualified_name"), "path"); len(path) > 1 {
			call.Name = Fold(strings.Join(path, "."))
		}
		for _, argument := range listOf[map[string]any](o, "arguments") {
			call.Arguments = append(call.Arguments, object(argument).node("expression"))
		}
		return call
	case "COMPARISON":
		return &Operator{Common: c, Operands: []Node{o.node("left"), o.node("right")}}
	case "BETWEEN":
		return &Operator{Common: c, Operands: []Node{o.node("input"), o.node("lower"), o.node("upper")}}
	case "CONJUNCTION", "OPERATOR":
		return &Operator{Common: c, Operands: listOf[Node](o, "children")}
	case "STAR":
		return &Star{Common: c, Table: o.text("relation_name"), Picks: o["expr"] != nil}
	}
	return &Other{c}
}
