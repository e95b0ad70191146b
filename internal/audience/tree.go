package audience

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/query"
)

// tree is a definition with its criteria looked up, and saved audiences in the place of their names.
type tree struct {
	leaf     *leaf
	op       Op
	operands []*tree
	saved    string // of a union of one operand, which is that saved audience
}

// leaves lists the tree's criteria from left to right.
func (t *tree) leaves() (all []*leaf) {
	if t.leaf != nil {
		return []*leaf{t.leaf}
	}
	for _, operand := range t.operands {
		all = append(all, operand.leaves()...)
	}
	return all
}

// fold evaluates a tree with a function for criteria and one for two operands.
// It pairs long lists up by halves, so that no operand is merged more often than it must be.
func fold[T any](t *tree, leaf func(*leaf) T, combine func(op Op, a, b T) T) T {
	if t.leaf != nil {
		return leaf(t.leaf)
	}
	if len(t.operands) == 1 {
		return fold(t.operands[0], leaf, combine)
	}
	half, rest := len(t.operands)/2, t.op
	if t.op == Except {
		half, rest = 1, Union
	}
	return combine(t.op,
		fold(&tree{op: t.op, operands: t.operands[:half]}, leaf, combine),
		fold(&tree{op: rest, operands: t.operands[half:]}, leaf, combine))
}

// grower makes a tree of a definition.
type grower struct {
	*question
	extent
	// inside names the saved audiences around the current node, outermost first.
	inside []string
}

func (g *grower) grow(ctx context.Context, n *Node, level int) (t *tree, err error) {
	t = &tree{op: n.Op}
	if err := g.enter(n.Place, level); err != nil {
		return nil, err
	}
	switch {
	case n.Saved != "":
		return g.growSaved(ctx, n, level)
	case n.Criterion != nil:
		t.leaf, err = g.growLeaf(ctx, n.Criterion)
		return t, err
	}
	for _, operand := range n.Operands {
		grown, err := g.grow(ctx, operand, level+1)
		if err != nil {
			return nil, err
		}
		t.operands = append(t.operands, grown)
	}
	return t, nil
}

func (g *grower) growSaved(ctx context.Context, n *Node, level int) (*tree, error) {
	name := strings.ToLower(n.Saved)
	if i := slices.Index(g.inside, name); i >= 0 {
		return nil, n.Place.errorf("saved audiences cannot form a cycle: %s uses %s", strings.Join(g.inside[i:], " uses "), name)
	}
	saved, err := g.find(ctx, g.Scope, name)
	if err != nil {
		return nil, &DefinitionError{Place: n.Place, Err: err}
	}
	if saved.Table != g.table.Name {
		return nil, n.Place.errorf("%s is an audience of the table %s, not of %s", name, saved.Table, g.table.Name)
	}
	g.inside = append(g.inside, name)
	defer func() { g.inside = g.inside[:len(g.inside)-1] }()
	var inner *tree
	definition, err := Parse([]byte(saved.Definition))
	if err == nil {
		inner, err = g.grow(ctx, definition, level+1)
	}
	if fault, ok := errors.AsType[*DefinitionError](err); ok && fault.Place.Saved == "" {
		fault.Place.Saved = name
	}
	return &tree{op: Union, operands: []*tree{inner}, saved: name}, err
}

func (g *grower) growLeaf(ctx context.Context, written *Criterion) (l *leaf, err error) {
	c := *written
	if err := g.extent.count(c.Place); err != nil {
		return nil, err
	}
	if app := g.app(); app != "" {
		if i := slices.IndexFunc(c.Apps, func(s Scalar) bool { return s.Text != app }); i >= 0 {
			return nil, c.Apps[i].Place.errorf("another app than %q is %w", app, query.ErrForbidden)
		}
		c.Apps = []Scalar{{Text: app}}
	}
	if l, err = g.bind(&c); err != nil {
		return nil, err
	}
	if l.where, err = g.compile(ctx, c.Where, whereClause); err != nil {
		return nil, err
	}
	if l.having, err = g.compile(ctx, c.Having, havingClause); err != nil {
		return nil, err
	}
	for _, attr := range c.Traits {
		t, err := g.growTrait(attr)
		if err != nil {
			return nil, err
		}
		l.traits = append(l.traits, t)
	}
	for _, step := range c.Steps {
		grown, err := g.growLeaf(ctx, step)
		if err != nil {
			return nil, err
		}
		l.steps = append(l.steps, grown)
	}
	return l, nil
}

// label says for people what the node is.
func (t *tree) label() string {
	switch {
	case t.saved != "":
		return "saved: " + t.saved
	case t.leaf != nil:
		return t.leaf.String()
	}
	return string(t.op)
}

// String is the criterion's fields, much as they were written.
func (c *Criterion) String() string {
	var fields []string
	add := func(given bool, name string, value any) {
		if given {
			fields = append(fields, fmt.Sprint(name, ": ", value))
		}
	}
	if c.Steps != nil {
		add(true, "sequence", c.Steps)
		add(c.Within != 0, "within", c.Within)
		return "{" + strings.Join(fields, ", ") + "}"
	}
	add(c.Apps != nil, "app", strings.Join(texts(c.Apps), " or "))
	add(c.Events != nil, "event", strings.Join(texts(c.Events), " or "))
	for _, attr := range c.Attrs {
		add(true, attr.Column.Text, strings.Join(texts(attr.Values), " or "))
	}
	for _, attr := range c.Traits {
		add(true, "traits."+attr.Column.Text, strings.Join(texts(attr.Values), " or "))
	}
	if c.From != nil {
		add(true, "from", c.From.Format(time.DateOnly))
	}
	if c.To != nil {
		add(true, "to", c.To.Format(time.DateOnly))
	}
	add(c.LastDays != 0, "last", fmt.Sprint(c.LastDays, "d"))
	if c.Where != nil {
		add(true, "where", c.Where.Text)
	}
	add(c.MinCount != 0, "min_count", c.MinCount)
	add(c.MaxCount != 0, "max_count", c.MaxCount)
	if c.Having != nil {
		add(true, "having", c.Having.Text)
	}
	return "{" + strings.Join(fields, ", ") + "}"
}
