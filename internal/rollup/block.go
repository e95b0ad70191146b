package rollup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/ast"
	"tarn/internal/schema"
)

// block is one SELECT that reads a table, directly or through layers, and what it would take to answer it from weighted rows.
//
// Its text stays as it is but for the table and the aggregates. So every use of a column outside an aggregate must
// give the same for a rollup's row as for each row that it stands for.
type block struct {
	query  *Query
	node   *ast.Select
	table  *ast.Table
	source Source
	layers []layer
	// name and names are those by which the SELECT knows the table and its columns. A layer's computed item has no column.
	name  string
	names map[string]string
	// padded is set if an outer join may put nulls in the place of the table's row.
	padded bool
	// correlated is set inside an expression, where an aggregate of others' columns belongs to the outer SELECT.
	correlated bool
	// merged are the names that USING may take from another table.
	merged []string

	// doubt says why the block must scan. If it is empty, the rest holds.
	doubt string
	// unweighable says why an aggregate needs single rows. That leaves no doubt of what the block's names mean.
	unweighable string
	need        Definition
	times       timeUses
	// shortcuts are cheaper ways to the same calendar values.
	shortcuts []replacement
	// aggregates replace the block's own, and refer to pieces by their index.
	aggregates []replacement
	pieces     []ast.Node
	// served is set once a rollup is chosen.
	served bool
}

// findBlocks lists the blocks of a query, outermost first.
func (q *Query) findBlocks(n ast.Node, correlated bool, skip []replacement) (blocks []*block) {
	if slices.ContainsFunc(skip, func(r replacement) bool { return r.node == n }) {
		return nil
	}
	var starred []ast.Node
	if s, ok := n.(*ast.Select); ok {
		if b := q.newBlock(s, correlated); b != nil {
			if blocks = append(blocks, b); b.doubt == "" {
				skip = append(slices.Clip(skip), b.aggregates...)
			}
		}
		// Such an output may be several columns, whose names no alias could keep.
		starred = slices.DeleteFunc(s.Outputs(), func(output ast.Node) bool { return !holdsStar(output) })
	}
	for _, cte := range n.Info().CTEs {
		blocks = append(blocks, q.findBlocks(cte.Query, correlated, skip)...)
	}
	for _, child := range n.Info().Children {
		inExpression := child.Info().Category == ast.Expression
		if !slices.Contains(starred, child) && (!inExpression || n.Info().Type != "PIVOT") {
			blocks = append(blocks, q.findBlocks(child, correlated || inExpression, skip)...)
		}
	}
	return blocks
}

func holdsStar(n ast.Node) bool {
	return isStar(n) || n.Info().Category == ast.Expression && slices.ContainsFunc(n.Info().Children, holdsStar)
}

// newBlock gives nil for a SELECT that names no table with rollups. Of several it takes the largest.
func (q *Query) newBlock(s *ast.Select, correlated bool) *block {
	b := &block{query: q, node: s, correlated: correlated}
	if b.chooseTable(s.From, false); b.table == nil {
		return nil
	}
	b.need.Table = b.source.Table.Name
	b.useLayers()
	b.useSource(s.From)
	b.useClauses()
	if b.doubt != "" {
		b.shortcuts = nil
	}
	if b.doubt = cmp.Or(b.doubt, b.unweighable); b.doubt == "" {
		b.times.require(&b.need)
		var err error
		if b.need, err = b.need.fit(b.def()); err != nil {
			b.refuse("%v", err)
		}
	}
	return b
}

func (b *block) def() *schema.Table { return b.source.Table.Def }

func nameOf(t *ast.Table) string { return ast.Fold(cmp.Or(t.Alias, t.Name)) }

func (b *block) refuse(format string, args ...any) {
	if b.doubt == "" {
		b.doubt = fmt.Sprintf(format, args...)
	}
}

func hidesRight(join *ast.Join) bool { return join.Side == "SEMI" || join.Side == "ANTI" }

func (b *block) chooseTable(from ast.Node, padded bool) {
	switch from := from.(type) {
	default:
		table, layers := b.query.beneath(from)
		source, ok := b.query.Sources[table]
		if ok && Possible(source.Table.Name) && (b.table == nil || source.Table.Rows() > b.source.Table.Rows()) {
			b.table, b.layers, b.source, b.padded = table, layers, source, padded
		}
	case *ast.Join:
		b.chooseTable(from.Left, padded || from.Side != "INNER" && from.Side != "LEFT" && !hidesRight(from))
		if !hidesRight(from) {
			b.chooseTable(from.Right, padded || from.Side != "INNER" && from.Side != "RIGHT")
		}
	}
}

func (b *block) useSource(from ast.Node) {
	join, joined := from.(*ast.Join)
	switch {
	case from.Info().Sampled:
		b.refuse("the query takes a sample")
	case from == b.mention():
	case !joined:
		b.useInner(from, innerScope{})
	case join.Method != "REGULAR" && join.Method != "CROSS" || join.Alias != "" || !slices.Contains(joinSides, join.Side):
		b.refuse("the query has a join whose matches may depend on single rows")
	default:
		for _, name := range join.Using {
			b.merged = append(b.merged, ast.Fold(name))
			b.useName(ast.Fold(name))
		}
		b.useSource(join.Left)
		b.useSource(join.Right)
		b.use(join.On)
	}
}

var joinSides = []string{"INNER", "LEFT", "RIGHT", "FULL", "OUTER", "SEMI", "ANTI"}

func (b *block) useClauses() {
	s := b.node
	if s.Sampled {
		b.refuse("the query takes a sample")
	}
	for _, n := range slices.Concat(s.Outputs(), s.GroupKeys(), []ast.Node{s.Where}) {
		b.use(n)
	}
	grouped := len(s.GroupKeys()) > 0 || len(b.aggregates) > 0 || s.GroupsByAll() && slices.ContainsFunc(s.Outputs(), b.readsTable)
	for _, n := range s.Afterwards() {
		if _, all := n.(*ast.Star); !all && !b.isAlias(n) {
			b.useAfterwards(n, grouped)
		}
	}
	if !grouped && len(b.aggregates) == 0 && (!s.DropsRepeats() || slices.ContainsFunc(s.Children, holdsWindow)) {
		b.doubt = "the query reads single rows"
	}
}

func holdsWindow(n ast.Node) bool {
	return n.Info().Class() == "WINDOW" || n.Info().Category == ast.Expression && slices.ContainsFunc(n.Info().Children, holdsWindow)
}

// useAfterwards passes over aliases that hide columns, as in sum(x) AS x … HAVING x > 0. Once rows are grouped, such
// a name can be the column only if that is in a group's key.
func (b *block) useAfterwards(n ast.Node, grouped bool) {
	switch {
	case !grouped || isAggregate(n) || n.Info().Category != ast.Expression || !b.holdsAlias(n):
		b.use(n)
	case !b.isAlias(n):
		b.checkKind(n)
		for _, child := range n.Info().Children {
			b.useAfterwards(child, grouped)
		}
	}
}

func (b *block) isAlias(n ast.Node) bool {
	ref, ok := n.(*ast.Column)
	return ok && len(ref.Path) == 1 &&
		slices.ContainsFunc(b.node.Outputs(), func(output ast.Node) bool { return ast.Fold(output.Info().Alias) == ast.Fold(ref.Path[0]) })
}

func (b *block) holdsAlias(n ast.Node) bool {
	return b.isAlias(n) || slices.ContainsFunc(n.Info().Children, b.holdsAlias)
}

// use notes what an expression, which may be nil, needs in order to have the same value for a rollup's row.
func (b *block) use(n ast.Node) {
	if n == nil || b.useTime(n) || b.useSign(n) {
		return
	}
	if n.Info().Category == ast.Query {
		b.useInner(n, innerScope{inExpression: true})
		return
	}
	b.checkKind(n)
	if ref, ok := n.(*ast.Column); ok {
		b.useColumn(ref)
	} else if isAggregate(n) {
		b.useAggregate(n.(*ast.Call))
	} else {
		for _, child := range n.Info().Children {
			b.use(child)
		}
	}
}

var knownClasses = strings.Fields("COLUMN_REF CONSTANT CAST TYPE FUNCTION COMPARISON BETWEEN CONJUNCTION OPERATOR CASE COLLATE WINDOW SUBQUERY")

func (b *block) checkKind(n ast.Node) {
	if class := n.Info().Class(); class == "STAR" {
		b.refuse("the query selects columns with a star")
	} else if !slices.Contains(knownClasses, class) {
		b.refuse("the query has an expression of the kind %s", class)
	}
	if call, ok := n.(*ast.Call); ok && (strings.Contains(call.Name, ".") || slices.Contains(rowMakers, call.Name)) {
		b.refuse("the query calls %s", call.Name)
	}
}

// useSign takes a test of a column against null or zero.
func (b *block) useSign(n ast.Node) bool {
	test, ok := n.(*ast.Operator)
	if !ok {
		return false
	}
	ofNull := test.Type == "OPERATOR_IS_NULL" || test.Type == "OPERATOR_IS_NOT_NULL"
	for i, operand := range test.Operands {
		c, ours := b.column(operand)
		switch {
		case !ours || !ofNull && (test.Class() != "COMPARISON" || !isNumber(c.Type) || !isZero(test.Operands[1-i])):
			continue
		case c.Type == schema.Bool:
			b.useDimension(c.Name)
		case c.Name != b.def().Roles.Time:
			b.need.Dimensions = append(b.need.Dimensions, signDimension(c.Name))
		}
		return true
	}
	return false
}

func isNumeral(n ast.Node) bool {
	c, ok := n.(*ast.Constant)
	return ok && (c.Kind == "INTEGER" || c.Kind == "NUMERIC")
}

func isZero(n ast.Node) bool {
	return isNumeral(n) && strings.Trim(n.(*ast.Constant).Text, "0.") == ""
}
