package rollup

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/ast"
	"tarn/internal/schema"
)

// replacement is the SQL that takes the place of an aggregate. It is empty for one that stays.
type replacement struct {
	node ast.Node
	sql  string
}

// quote stands for an expression's own SQL.
func (b *block) quote(n ast.Node) string {
	i := slices.Index(b.pieces, n)
	if i < 0 {
		i, b.pieces = len(b.pieces), append(b.pieces, n)
	}
	return placeholder("piece", i)
}

// same is quote for an expression that must have one value for all rows that a weighted row stands for.
func (b *block) same(n ast.Node) string {
	b.use(n)
	return b.quote(n)
}

func (b *block) weight() string {
	if b.padded {
		return "coalesce(" + rowCount.part() + ", 1)"
	}
	return rowCount.part()
}

func (b *block) useAggregate(call *ast.Call) {
	if b.correlated && b.readsOthers(call) {
		b.refuse("an aggregate of a subquery reads columns that may be those of the query around it")
	}
	filter := ""
	if call.Filter() != nil {
		filter = " FILTER (WHERE " + b.same(call.Filter()) + ")"
	}
	over := func(function, part string) string {
		return function + "(" + strings.TrimSuffix(part, widened) + ")" + filter // which a sum does itself, and sooner
	}
	sql := ""
	switch name := call.Name; {
	case !call.Plain() || len(call.Arguments) != 1 && name != "count_star":
		b.refuse("%s cannot be had from a rollup in this form", name)
	case name == "count_star":
		sql = "coalesce(" + over("sum", b.weight()) + ", 0)::BIGINT"
	case slices.Contains(repeatBlind, name), call.Distinct() && slices.Contains([]string{"count", "sum", "avg", "mean", "min", "max"}, name):
		b.use(call.Arguments[0])
	case name == "count":
		sql = "coalesce(" + over("sum", b.part(name, call.Arguments[0])) + ", 0)::BIGINT"
	case name == "sum", name == "min", name == "max":
		sql = over(name, b.part(name, call.Arguments[0]))
	case name == "avg", name == "mean":
		sql = fmt.Sprintf("(%s::DOUBLE / %s::DOUBLE)", over("sum", b.part("sum", call.Arguments[0])), over("sum", b.part("count", call.Arguments[0])))
	case (name == "count_if" || name == "countif") && !call.Distinct():
		sql = over("sum", sumOf(b.same(call.Arguments[0])+"::BOOLEAN::INTEGER", b.weight()))
	default:
		b.unweighable = name + " needs single rows"
	}
	if sql != "" && slices.ContainsFunc(call.Arguments, func(n ast.Node) bool { return !b.isNumberTerm(n) }) {
		// DuckDB binds the query's own aggregate for its type and its errors, and then leaves it out.
		sql = fmt.Sprintf("cast_to_type(%s, %s)", sql, b.quote(call))
	}
	b.aggregates = append(b.aggregates, replacement{call, sql})
}

func (b *block) readsOthers(n ast.Node) bool {
	if _, isColumn := n.(*ast.Column); isColumn {
		return !b.readsTable(n)
	}
	return slices.ContainsFunc(n.Info().Children, b.readsOthers)
}

// widened follows a stored sum of integers, so that arithmetic on it cannot overflow.
const widened = "::HUGEINT"

// part is the sum, count, min or max of an expression over the rows that one weighted row stands for.
func (b *block) part(function string, n ast.Node) string {
	if m, stored, ok := b.measure(function, n); ok {
		if b.need.Measures = append(b.need.Measures, string(m)); m.carries(stored) {
			return m.part() + widened
		}
		return m.part()
	}
	if conditions, results := branchesOf(n); b.isAmount(n) && conditions != nil {
		var branches strings.Builder
		for i, condition := range conditions {
			branches.WriteString(" WHEN " + b.same(condition) + " THEN " + b.part(function, results[i]))
		}
		return "CASE" + branches.String() + " ELSE " + b.part(function, results[len(conditions)]) + " END"
	}
	if function == "min" || function == "max" {
		if amount, factor, operator := b.scaling(n); isNumeral(factor) && !strings.HasPrefix(factor.(*ast.Constant).Text, "-") && operator != "" {
			return fmt.Sprintf("(%s %s %s)", b.part(function, amount), operator, b.quote(factor))
		}
		return b.same(n)
	}
	return b.additivePart(function, n)
}

// additivePart is part for a sum or a count.
func (b *block) additivePart(function string, n ast.Node) string {
	if amount, factor, operator := b.scaling(n); operator != "" {
		if function == "count" {
			return countOf(b.same(factor), b.part(function, amount))
		}
		return fmt.Sprintf("(%s %s %s)", b.part(function, amount), operator, b.same(factor))
	}
	switch amount, zeroed := b.unwrapped(n); {
	case amount != nil && function == "count" && zeroed:
		return b.weight()
	case amount != nil && function == "count":
		return b.part(function, amount)
	case amount != nil && zeroed:
		return "coalesce(" + b.part(function, amount) + ", 0)"
	case amount != nil:
		return b.part(function, amount) + "::DOUBLE"
	case function == "count":
		return countOf(b.same(n), b.weight())
	case b.isTest(n):
		return sumOf(b.same(n)+"::INTEGER", b.weight())
	}
	if c, ours := b.column(n); ours {
		b.refuse("a rollup cannot add up %s, which is %s", c.Name, c.Type)
	}
	return sumOf(b.same(n), b.weight())
}

func (b *block) isTest(n ast.Node) bool {
	c, _ := b.column(n)
	return c.Type == schema.Bool || strings.HasPrefix(n.Info().Type, "COMPARE_") || n.Info().Class() == "CONJUNCTION" ||
		slices.Contains([]string{"OPERATOR_NOT", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"}, n.Info().Type)
}

// measure is the one that holds the function of an expression, if a rollup could keep it.
func (b *block) measure(function string, n ast.Node) (m measure, stored schema.Type, ok bool) {
	term := b.term(n)
	if term == "" {
		return "", 0, false
	}
	if _, isColumn := n.(*ast.Column); !isColumn {
		term = term[1 : len(term)-1]
	}
	m = measureOf(function, term)
	stored, err := m.typeIn(b.def())
	return m, stored, err == nil
}

// term is empty unless the expression is made of the table's columns and + - * / alone.
func (b *block) term(n ast.Node) string {
	if c, ours := b.column(n); ours {
		return c.Name
	}
	if call, ok := n.(*ast.Call); ok && len(call.Arguments) == 2 && slices.Contains([]string{"+", "-", "*", "/"}, call.Name) {
		if left, right := b.term(call.Arguments[0]), b.term(call.Arguments[1]); left != "" && right != "" {
			return "(" + left + call.Name + right + ")"
		}
	}
	return ""
}

func (b *block) isNumberTerm(n ast.Node) bool {
	_, _, ok := b.measure("sum", n)
	return ok
}

// isAmount reports whether part would take a measure for an expression, so that its columns need be no dimensions.
func (b *block) isAmount(n ast.Node) bool {
	if c, ours := b.column(n); ours && c.Type == schema.Timestamp {
		return true
	}
	_, results := branchesOf(n)
	_, _, operator := b.scaling(n)
	inner, _ := b.unwrapped(n)
	return b.isNumberTerm(n) || operator != "" || inner != nil || slices.ContainsFunc(results, b.isAmount)
}

// branchesOf is empty unless the expression is a CASE or an if.
func branchesOf(n ast.Node) (conditions, results []ast.Node) {
	if call, ok := n.(*ast.Call); ok && call.Name == "if" && len(call.Arguments) == 3 && call.Plain() {
		return call.Arguments[:1], call.Arguments[1:]
	} else if n.Info().Class() == "CASE" {
		return ast.Branches(n)
	}
	return nil, nil
}

// scaling takes an amount times a factor apart, or an amount divided by a number. The operator is empty for others.
func (b *block) scaling(n ast.Node) (amount, factor ast.Node, operator string) {
	call, ok := n.(*ast.Call)
	if !ok || len(call.Arguments) != 2 {
		return nil, nil, ""
	}
	switch left, right := call.Arguments[0], call.Arguments[1]; {
	case (call.Name == "*" || call.Name == "/" && isNumeral(right)) && !isZero(right) && b.isAmount(left):
		return left, right, call.Name
	case call.Name == "*" && !isZero(left) && b.isAmount(right):
		return right, left, call.Name
	}
	return nil, nil, ""
}

// unwrapped is the amount in amount::DOUBLE or, with zeroed, in coalesce(amount, 0). It is nil for other expressions.
func (b *block) unwrapped(n ast.Node) (amount ast.Node, zeroed bool) {
	switch n := n.(type) {
	case *ast.Cast:
		if n.To == "double" && b.isAmount(n.Operand) {
			return n.Operand, false
		}
	case *ast.Operator:
		if n.Type == "OPERATOR_COALESCE" && len(n.Operands) == 2 && isZero(n.Operands[1]) && b.isAmount(n.Operands[0]) {
			return n.Operands[0], true
		}
	}
	return nil, false
}
