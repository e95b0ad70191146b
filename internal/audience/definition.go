// Package audience sizes audiences: trees of set operations over the users who did something.
package audience

import (
	"fmt"
	"time"
)

// Op is a set operation.
type Op string

// The set operations. Except is the users of its first operand who are in none of the others.
const (
	Union     Op = "union"
	Intersect Op = "intersect"
	Except    Op = "except"
)

// Node is an audience: a criterion, a saved audience, or else an operation on other audiences.
type Node struct {
	Place     Place
	Criterion *Criterion
	Saved     string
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
	// Traits are about the user's latest values, and not about the event.
	Traits []Attr
	// Where is SQL about an event, and Having is SQL about all matching events of a user. Either may be nil.
	Where, Having *Scalar
	// MinCount and MaxCount, if not 0, bound how many matching events a user has.
	MinCount, MaxCount int
	// Steps, if there are any, must each be met strictly later than the one before. They have the days and apps.
	Steps []*Criterion
	// Within, if not 0, is how long after the first step the last may come.
	Within time.Duration
}

// mergeable reports whether one event is enough to tell, so that the users of a range are those of its parts.
func (c *Criterion) mergeable() bool {
	return c.MinCount <= 1 && c.MaxCount == 0 && c.Having == nil && c.Steps == nil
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
	// Saved names the saved audience whose definition it is, if any.
	Saved string
}

func (p Place) String() string {
	text := "the audience"
	if p.Saved != "" {
		text = "the saved audience " + p.Saved
	}
	if p.Line == 0 {
		return text
	}
	return fmt.Sprintf("%s, line %d, column %d", text, p.Line, p.Column)
}

// DefinitionError is a fault in a definition, and where it is.
type DefinitionError struct {
	Place Place
	Err   error
}

func (e *DefinitionError) Error() string { return fmt.Sprintf("in %s: %v", e.Place, e.Err) }

func (e *DefinitionError) Unwrap() error { return e.Err }

func (p Place) errorf(format string, args ...any) error {
	return &DefinitionError{Place: p, Err: fmt.Errorf(format, args...)}
}
