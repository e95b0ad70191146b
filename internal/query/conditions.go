package query

import (
	"slices"

	"tarn/internal/engine/ast"
)

// condition is a WHERE or ON clause that a table's rows must meet to matter to the answer.
type condition struct {
	test ast.Node
	// padded is set if an outer join below the clause may give it nulls in the place of the table's row. Leaving
	// out rows then makes more such nulls, so only tests that nulls fail may leave any out.
	padded bool
	// merged tells the unqualified names that USING or NATURAL may take from another table.
	merged func(column string) bool
	// through lists what lies between the clause and the table, from the outside in.
	through []passage
}

// pusher carries conditions down to tables.
type pusher struct {
	ctes      map[string]*ast.Select
	inherited map[*ast.Select][]condition
	found     map[*ast.Table][]condition
}

// conditionsOf finds the conditions on each table.
func conditionsOf(root ast.Node) map[*ast.Table][]condition {
	p := pusher{soleCTEs(root), map[*ast.Select][]condition{}, map[*ast.Table][]condition{}}
	p.visit(root)
	return p.found
}

// visit reaches each SELECT after the one that reads it.
func (p pusher) visit(n ast.Node) {
	// A sample is drawn before WHERE.
	if s, ok := n.(*ast.Select); ok && !s.Sampled && s.From != nil {
		p.pushDown(s.From, withTest(p.inherited[s], s.Where, s.From))
	}
	for _, child := range n.Info().Children {
		p.visit(child)
	}
	for _, cte := range slices.Backward(n.Info().CTEs) {
		p.visit(cte.Query)
	}
}

func withTest(conditions []condition, test, from ast.Node) []condition {
	if test == nil {
		return conditions
	}
	return append(slices.Clip(conditions), condition{test: test, merged: func(column string) bool { return merges(from, column) }})
}

func merges(from ast.Node, column string) bool {
	join, ok := from.(*ast.Join)
	return ok && (join.Method == "NATURAL" || slices.ContainsFunc(join.Using, func(name string) bool { return ast.Fold(name) == column }) ||
		merges(join.Left, column) || merges(join.Right, column))
}

func (p pusher) pushDown(from ast.Node, above []condition) {
	if from.Info().Sampled {
		return
	}
	switch from := from.(type) {
	case *ast.Table:
		if from.Renamed {
			return
		}
		p.found[from] = above
		if inner := p.ctes[ast.Fold(from.Name)]; inner != nil {
			p.inherited[inner] = passInto(inner, nameIn(from), above)
		}
	case *ast.Join:
		left, right := splitAtJoin(from, above)
		p.pushDown(from.Left, left)
		p.pushDown(from.Right, right)
	default:
		if inner := ast.SelectIn(from); inner != nil {
			p.inherited[inner] = passInto(inner, ast.Fold(from.Info().Alias), above)
		}
	}
}

// splitAtJoin gives the conditions on each side of a join. ON says nothing about a side whose rows stay without a match.
func splitAtJoin(join *ast.Join, above []condition) (left, right []condition) {
	// In other joins, such as ASOF and POSITIONAL, a row's partner depends on which other rows there are.
	if join.Method == "ASOF" && (join.Side == "INNER" || join.Side == "LEFT") && join.Alias == "" {
		return above, nil
	} else if !slices.Contains([]string{"REGULAR", "CROSS", "NATURAL"}, join.Method) || join.Alias != "" {
		return nil, nil
	}
	padded := slices.Clone(above)
	for i := range padded {
		padded[i].padded = true
	}
	on := func(conditions []condition) []condition { return withTest(conditions, join.On, join) }
	switch join.Side {
	case "INNER":
		return on(above), on(above)
	case "LEFT":
		return above, on(padded)
	case "RIGHT":
		return on(padded), above
	case "FULL", "OUTER":
		return padded, padded
	case "SEMI":
		return on(above), on(nil)
	case "ANTI":
		return above, on(nil)
	}
	return nil, nil
}
