package rollup

import (
	"slices"

	"tarn/internal/engine/ast"
)

// innerScope is what lies between a block and a node of a subquery in it.
type innerScope struct {
	tables                    []*ast.Table
	inExpression, inAggregate bool
}

// useInner notes what a subquery, or another source of the FROM clause, may read of the block's own rows.
func (b *block) useInner(n ast.Node, scope innerScope) {
	var own []*ast.Table
	switch n := n.(type) {
	case *ast.Select:
		own = visibleIn(n.From)
	case *ast.Join:
		own = append(visibleIn(n.Left), visibleIn(n.Right)...)
	case *ast.Star:
		if ast.Fold(n.Table) == b.name {
			b.refuse("a subquery selects %s.*", n.Table)
		}
	case *ast.Call:
		if scope.inAggregate = scope.inAggregate || isAggregate(n); ast.FunctionName(n) != n.Name {
			b.refuse("the query calls %s", n.Name)
		}
	case *ast.Column:
		if b.boundWithin(n, scope) {
			return
		}
		// An aggregate of outer columns alone runs over the outer rows, and would not know their weights.
		_, joined := b.node.From.(*ast.Join)
		if scope.inAggregate && (b.readsTable(n) || scope.inExpression && (joined || b.isAlias(n))) {
			b.refuse("a subquery may aggregate the rows of the query around it")
		}
		b.useColumn(n)
	}
	for _, cte := range n.Info().CTEs {
		b.useInner(cte.Query, scope)
	}
	for _, child := range n.Info().Children {
		inner := scope
		if child.Info().Category == ast.Expression {
			inner.tables = append(slices.Clip(scope.tables), own...)
		}
		b.useInner(child, inner)
	}
}

// visibleIn lists the tables of a FROM clause whose columns have their own names.
func visibleIn(from ast.Node) []*ast.Table {
	switch from := from.(type) {
	case *ast.Table:
		if !from.Renamed {
			return []*ast.Table{from}
		}
	case *ast.Join:
		if from.Alias != "" {
			return nil
		} else if hidesRight(from) {
			return visibleIn(from.Left)
		}
		return append(visibleIn(from.Left), visibleIn(from.Right)...)
	}
	return nil
}

// boundWithin reports whether a name is surely a column of a subquery's own tables.
func (b *block) boundWithin(ref *ast.Column, scope innerScope) bool {
	return slices.ContainsFunc(scope.tables, func(t *ast.Table) bool {
		source, known := b.query.Sources[t]
		named := len(ref.Path) == 1 || len(ref.Path) == 2 && ast.Fold(ref.Path[0]) == nameOf(t)
		return known && named && source.Table.Def.Index(ast.Fold(ref.Path[len(ref.Path)-1])) >= 0
	})
}
