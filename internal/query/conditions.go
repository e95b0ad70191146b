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
}

// conditionsOf finds the conditions on each table that a SELECT reads directly.
func conditionsOf(root ast.Node) map[*ast.Table][]condition {
	found := map[*ast.Table][]condition{}
	for n := range ast.All(root) {
		// A sample is drawn before WHERE.
		if s, ok := n.(*ast.Select); ok && !s.Sampled && s.From != nil {
			pushDown(s.From, withTest(nil, s.Where, s.From), found)
		}
	}
	return found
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

func pushDown(from ast.Node, above []condition, found map[*ast.Table][]condition) {
	if from.Info().Sampled {
		return
	}
	switch from := from.(type) {
	case *ast.Table:
		if !from.Renamed {
			found[from] = above
		}
	case *ast.Join:
		left, right := splitAtJoin(from, above)
		pushDown(from.Left, left, found)
		pushDown(from.Right, right, found)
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
