// Package ast is DuckDB's syntax tree, as json_serialize_sql writes it. The nodes that Tarn reads have types of their
// own. All others are *Other, and keep their children and their JSON, so that a walk misses nothing and a tree can be
// turned back into SQL.
package ast

import (
	"cmp"
	"encoding/json"
	"iter"
	"strings"
)

// Node is a query, a source of rows or an expression.
type Node interface {
	json.Marshaler
	Info() *Common
}

// Category is what a node stands for.
type Category uint8

// The categories.
const (
	Query Category = iota + 1
	Source
	Expression
)

// Common is what all nodes have.
type Common struct {
	Category Category
	// Type is DuckDB's name for the node, such as SELECT_NODE, BASE_TABLE or COMPARE_EQUAL.
	Type  string
	Alias string
	// Sampled is set for a source or a query with a SAMPLE clause.
	Sampled bool
	// CTEs are the WITH clause of a query, in order.
	CTEs []CTE
	// Children are all nodes directly below this one, except CTEs.
	Children []Node
	// Words are all names and texts that the node itself holds.
	Words []string

	fields object
}

// Info implements Node.
func (c *Common) Info() *Common { return c }

// Class is the kind of an expression, such as FUNCTION or SUBQUERY. It is Type for other nodes.
func (c *Common) Class() string { return cmp.Or(c.fields.text("class"), c.Type) }

// LambdaParameters are the names that a node of the class LAMBDA may bind.
func LambdaParameters(lambda Node) (names []string) {
	for n := range All(lambda.Info().fields.node("lhs")) {
		if c, ok := n.(*Column); ok {
			names = append(names, c.Path[0])
		}
	}
	return names
}

// MarshalJSON writes what json_deserialize_sql reads.
func (c *Common) MarshalJSON() ([]byte, error) { return json.Marshal(c.fields) }

// CTE is one entry of a WITH clause.
type CTE struct {
	Name  string
	Query Node
}

// Other is a node that has no type of its own here.
type Other struct{ Common }

// Select is one SELECT. Where may be nil.
type Select struct {
	Common
	From, Where Node
}

// Recursive is the body of a recursive CTE. Only Step can read the CTE itself.
type Recursive struct {
	Common
	Name string
	Step Node
}

// Table is a table, a view, a CTE or a file, by name.
type Table struct {
	Common
	Schema, Name string
	// Renamed is set if the alias names columns too.
	Renamed bool
}

// TableFunction is a call in FROM.
type TableFunction struct {
	Common
	Name string
}

// Join is two sources joined. On may be nil.
type Join struct {
	Common
	Left, Right, On Node
	// Side is INNER, LEFT, RIGHT, FULL, SEMI or ANTI, and Method is REGULAR, CROSS, NATURAL, ASOF or POSITIONAL.
	Side, Method string
	Using        []string
}

// Show is DESCRIBE, SUMMARIZE or SHOW, of a query among its children or else of a name.
type Show struct {
	Common
	Kind, Name string
}

// Column is a name in an expression, with its qualifiers first.
type Column struct {
	Common
	Path []string
}

// Rename makes it the unqualified name of another column.
func (c *Column) Rename(name string) {
	c.Path, c.fields["column_names"] = []string{name}, []any{name}
}

// Constant is a literal. Kind is STRING, INTEGER, NUMERIC, BOOLEAN and so on.
type Constant struct {
	Common
	Kind, Text string
}

// Cast is CAST, TRY_CAST, :: or a typed literal.
type Cast struct {
	Common
	Operand Node
	To      string
}

// Call is a call of a function or of an arithmetic operator.
type Call struct {
	Common
	Name      string
	Arguments []Node
}

// Operator is a comparison, BETWEEN, IN, AND, OR, NOT, a null test or the like, as its Type says.
type Operator struct {
	Common
	Operands []Node
}

// Star is *, TABLE.* or COLUMNS(…).
type Star struct {
	Common
	Table string
	// Picks is set for COLUMNS with a pattern, a list or a lambda.
	Picks bool
}

// Exclude adds table.column to the star's EXCLUDE clause.
func (s *Star) Exclude(table, column string) {
	const key = "qualified_exclude_list"
	s.fields[key] = append(s.fields.list(key), object{"catalog": "", "schema": "", "table": table, "column": column})
}

// All yields root and every node below it, parents first.
func All(root Node) iter.Seq[Node] {
	return func(yield func(Node) bool) { walk(root, yield) }
}

func walk(n Node, yield func(Node) bool) bool {
	if !yield(n) {
		return false
	}
	for _, cte := range n.Info().CTEs {
		if !walk(cte.Query, yield) {
			return false
		}
	}
	for _, child := range n.Info().Children {
		if !walk(child, yield) {
			return false
		}
	}
	return true
}

// Fold gives the form in which DuckDB compares names. It ignores case in ASCII only.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}
