package query

import (
	"context"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// prune chooses each table's files. If the query may ask the time, it leaves a transaction open, so that now() is the
// same here and in the query.
func (p *plan) prune(ctx context.Context, s *engine.Session) error {
	conditions := conditionsOf(p.parsed.Root)
	constants := &evaluator{session: s, plan: p, failed: map[ast.Node]bool{}}
	for {
		if holdsVolatile(p.parsed.Root) {
			if err := s.Begin(ctx); err != nil {
				return err
			}
		}
		constants.aborted = false
		for _, r := range p.reads {
			r.filter = r.filterFrom(ctx, conditions, constants)
		}
		if !constants.aborted {
			break
		}
		if err := s.Rollback(ctx); err != nil {
			return err
		}
	}
	for _, r := range p.reads {
		r.within = allOf(r.filter, p.scope.filter(r.table))
		r.files = r.table.Prune(r.within)
		if err := r.narrowByID(ctx, s); err != nil {
			return err
		}
	}
	p.narrowPeek()
	return nil
}

func (r *read) filterFrom(ctx context.Context, conditions map[*ast.Table][]condition, constants *evaluator) lake.Filter {
	var needs []lake.Filter
	for _, m := range r.mentions {
		if m.described {
			continue
		}
		var filters []lake.Filter
		for _, c := range conditions[m.node] {
			t := translator{condition: c, def: r.table.Def, name: nameIn(m.node), constants: constants}
			filters = append(filters, t.filter(ctx, c.test, false))
		}
		needs = append(needs, allOf(filters...))
	}
	return anyOf(needs...)
}

// allOf and anyOf take and give nil for a filter that rules nothing out.
func allOf(filters ...lake.Filter) lake.Filter {
	var all lake.And
	for _, f := range filters {
		if parts, ok := f.(lake.And); ok {
			all = append(all, parts...)
		} else if f != nil {
			all = append(all, f)
		}
	}
	switch len(all) {
	case 0:
		return nil
	case 1:
		return all[0]
	}
	return all
}

func anyOf(filters ...lake.Filter) lake.Filter {
	if slices.Contains(filters, nil) {
		return nil
	}
	if len(filters) == 1 {
		return filters[0]
	}
	return lake.Or(filters)
}

// translator turns a condition into a filter on one table. The filter holds at least wherever the condition is true.
type translator struct {
	condition
	def       *schema.Table
	name      string
	constants *evaluator
}

// comparison is an operator, and those that mean the same with the operands swapped and under NOT.
type comparison struct{ plain, swapped, negated lake.Op }

var comparisons = map[string]comparison{
	"COMPARE_EQUAL":                {lake.Equal, lake.Equal, lake.NotEqual},
	"COMPARE_NOTEQUAL":             {lake.NotEqual, lake.NotEqual, lake.Equal},
	"COMPARE_LESSTHAN":             {lake.Less, lake.Greater, lake.GreaterEqual},
	"COMPARE_LESSTHANOREQUALTO":    {lake.LessEqual, lake.GreaterEqual, lake.Greater},
	"COMPARE_GREATERTHAN":          {lake.Greater, lake.Less, lake.LessEqual},
	"COMPARE_GREATERTHANOREQUALTO": {lake.GreaterEqual, lake.LessEqual, lake.Less},
}

func negate(op lake.Op) lake.Op {
	for _, c := range comparisons {
		if c.plain == op {
			return c.negated
		}
	}
	return op
}

// filter translates test, or with not, NOT test.
func (t *translator) filter(ctx context.Context, test ast.Node, not bool) lake.Filter {
	if column, ok := t.column(test); ok && column.Type == schema.Bool {
		if not {
			return lake.Compare{Column: column, Op: lake.Equal}
		}
		return lake.Compare{Column: column, Op: lake.NotEqual}
	}
	operator, ok := test.(*ast.Operator)
	if !ok {
		return nil
	}
	and, or, operands := allOf, anyOf, operator.Operands
	if not {
		and, or = or, and
	}
	switch operator.Type {
	case "OPERATOR_NOT":
		return t.filter(ctx, operands[0], !not)
	case "CONJUNCTION_AND":
		return and(t.filters(ctx, operands, not)...)
	case "CONJUNCTION_OR":
		return or(t.filters(ctx, operands, not)...)
	case "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL":
		column, ok := t.column(operands[0])
		if wantsNull := (operator.Type == "OPERATOR_IS_NULL") != not; ok && (!wantsNull || !t.padded) {
			return lake.IsNull{Column: column, Not: !wantsNull}
		}
	case "COMPARE_BETWEEN":
		return and(t.compare(ctx, operands[0], []lake.Op{lake.GreaterEqual, lake.LessEqual}, operands[1:], not)...)
	case "COMPARE_IN":
		return or(t.compare(ctx, operands[0], slices.Repeat([]lake.Op{lake.Equal}, len(operands)-1), operands[1:], not)...)
	}
	c, ok := comparisons[operator.Type]
	if !ok {
		return nil
	}
	return allOf(append(
		t.compare(ctx, operands[0], []lake.Op{c.plain}, operands[1:], not),
		t.compare(ctx, operands[1], []lake.Op{c.swapped}, operands[:1], not)...)...)
}

func (t *translator) filters(ctx context.Context, tests []ast.Node, not bool) []lake.Filter {
	filters := make([]lake.Filter, len(tests))
	for i, test := range tests {
		filters[i] = t.filter(ctx, test, not)
	}
	return filters
}

// compare gives a filter for each "left ops[i] rights[i]". They go together because SQL casts them all to one type.
func (t *translator) compare(ctx context.Context, left ast.Node, ops []lake.Op, rights []ast.Node, not bool) []lake.Filter {
	filters := make([]lake.Filter, len(rights))
	subject, ok := t.operand(left)
	if !ok {
		return filters
	}
	for i, b := range t.constants.bounds(ctx, subject, rights) {
		op := ops[i]
		if not {
			op = negate(op)
		}
		if b != nil {
			filters[i] = b.filter(subject.column, op)
		}
	}
	return filters
}

// column finds the table's column that an expression names. A table's own columns come before aliases and outer
// queries' columns, and a name that two tables share is an error, so a match can be nothing else.
func (t *translator) column(n ast.Node) (schema.Column, bool) {
	ref, ok := n.(*ast.Column)
	if !ok {
		return schema.Column{}, false
	}
	if len(t.through) > 0 {
		if inner, item := t.inward(ref); item != nil {
			return inner.column(item)
		}
		return schema.Column{}, false
	}
	name, ours := t.nameOf(ref, t.name)
	if i := t.def.Index(name); ours && i >= 0 {
		return t.def.Columns[i], true
	}
	return schema.Column{}, false
}

// nameOf gives a column's own name, and whether the column is that source's if the source has one of the name.
func (t *translator) nameOf(ref *ast.Column, source string) (name string, ours bool) {
	name = ast.Fold(ref.Path[len(ref.Path)-1])
	return name, len(ref.Path) == 1 && !t.merged(name) || len(ref.Path) == 2 && ast.Fold(ref.Path[0]) == source
}
