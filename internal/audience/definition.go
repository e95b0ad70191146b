// Package audience sizes audiences: trees of set operations over the users who did something.
package audience

import (
	"fmt"
	"time"
)

// The limits on a definition. They bound the work that one request can ask for.
const (
	MaxCriteria = 1000
	MaxLevels   = 64
)

// Op is a set operation.
type Op string

// The set operations. Except is the users of its first operand who are in none of the others.
const (
	Union     Op = "union"
	Intersect Op = "intersect"
	Except    Op = "except"
)

// Node is an audience: a criterion, or else an operation on other audiences.
type Node struct {
	Criterion *Criterion
	Op        Op
	Operands  []*Node
}

// Criterion is the users with at least one event that meets all its fields. A list means any of its values.
type Criterion struct {
	Place Place
	// From and To are days, both included, as their midnights in UTC.
	From, To *time.Time
	// LastDays, if not 0, stands for the range of that many days that ends today.
	LastDays     int
	Apps, Events []Scalar
	Attrs        []Attr
}

// Attr holds where a column has one of the values.
type Attr struct {
	Column Scalar
	Values []Scalar
}

// Scalar is a value as it was written. Its column decides what type it has.
type Scalar struct {
	Place Place
	Text  string
	Null  bool
}

// Place is a position in a definition, counted from 1.
type Place struct {
	Line, Column int
}

// DefinitionError is a fault in a definition, and where it is.
type DefinitionError struct {
	Place Place
	Err   error
}

func (e *DefinitionError) Error() string {
	if e.Place == (Place{}) {
		return fmt.Sprintf("in the audience: %v", e.Err)
	}
	return fmt.Sprintf("in the audience, line %d, column %d: %v", e.Place.Line, e.Place.Column, e.Err)
}

func (e *DefinitionError) Unwrap() error { return e.Err }

func (p Place) errorf(format string, args ...any) error {
	return &DefinitionError{Place: p, Err: fmt.Errorf(format, args...)}
}

// criteria lists the tree's criteria from left to right.
func (n *Node) criteria() (all []*Criterion) {
	if n.Criterion != nil {
		return []*Criterion{n.Criterion}
	}
	for _, operand := range n.Operands {
		all = append(all, operand.criteria()...)
	}
	return all
}

// fold evaluates a tree with a function for criteria and one for two operands.
// It pairs long lists up by halves, so that the result nests no deeper than it must.
func fold[T any](n *Node, leaf func(*Criterion) T, combine func(op Op, a, b T) T) T {
	if n.Criterion != nil {
		return leaf(n.Criterion)
	}
	if len(n.Operands) == 1 {
		return fold(n.Operands[0], leaf, combine)
	}
	half, rest := len(n.Operands)/2, n.Op
	if n.Op == Except {
		half, rest = 1, Union
	}
	return combine(n.Op,
		fold(&Node{Op: n.Op, Operands: n.Operands[:half]}, leaf, combine),
		fold(&Node{Op: rest, Operands: n.Operands[half:]}, leaf, combine))
}
