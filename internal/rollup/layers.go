package rollup

import (
	"slices"

	"tarn/internal/engine/ast"
)

// layer is a CTE or subquery between a block and its table, which only filters rows and picks, renames or computes
// columns. A weighted row passes it as each row that it stands for would.
type layer struct {
	*ast.Select
	// mention is where a FROM clause reads it.
	mention ast.Node
}

// beneath follows a source down to a table, and lists the layers from the inside out. The table may be nil.
func (q *Query) beneath(from ast.Node) (*ast.Table, []layer) {
	inner := ast.SelectIn(from)
	if table, ok := from.(*ast.Table); ok {
		if inner = q.CTEs[table]; inner == nil || table.Renamed {
			return table, nil
		}
	}
	if inner == nil || !keepsRows(inner) {
		return nil, nil
	}
	table, layers := q.beneath(inner.From)
	return table, append(layers, layer{inner, from})
}

// keepsRows reports whether each row of a SELECT is made from one row of its source, and from nothing of the others.
func keepsRows(s *ast.Select) bool {
	if s.From == nil || s.From.Info().Sampled || s.Grouped() || s.DropsRepeats() || len(s.Afterwards()) > 0 {
		return false
	}
	items, passed := s.Passed()
	for _, item := range items {
		if slices.ContainsFunc(slices.Collect(ast.All(item)), isAggregate) {
			return false
		}
	}
	return passed
}

// mention is what stands for the table in the block's own FROM clause.
func (b *block) mention() ast.Node {
	if len(b.layers) == 0 {
		return b.table
	}
	return b.layers[len(b.layers)-1].mention
}

// useLayers notes what the layers need, and gives the block the names that come out of them.
func (b *block) useLayers() {
	if b.table.Renamed {
		b.refuse("the query renames the table's columns")
	}
	b.name, b.names = nameOf(b.table), make(map[string]string, len(b.def().Columns))
	for _, c := range b.def().Columns {
		b.names[c.Name] = c.Name
	}
	for _, l := range b.layers {
		b.use(l.Where)
		b.names, b.name = b.useItems(l), ast.Fold(l.mention.Info().Alias)
		if cte, ok := l.mention.(*ast.Table); ok {
			b.name = nameOf(cte)
		}
	}
}

// useItems gives the names of a layer's items.
func (b *block) useItems(l layer) map[string]string {
	names := map[string]string{}
	add := func(name, column string) {
		if _, twice := names[name]; twice {
			b.refuse("a subquery has two columns named %s", name)
		}
		names[name] = column
	}
	for _, item := range l.Outputs() {
		if star, ok := item.(*ast.Star); ok && star.Whole() && (star.Table == "" || ast.Fold(star.Table) == b.name) {
			for name, column := range b.names {
				add(name, column)
			}
			continue
		}
		name := ast.Fold(item.Info().Alias)
		if ref, ok := item.(*ast.Column); ok && name == "" {
			name = ast.Fold(ref.Path[len(ref.Path)-1])
		}
		c, passed := b.column(item)
		if _, isName := b.names[name]; !passed || !isName && refersTo(l.Select, name) { // an alias serves in its own SELECT too
			b.use(item)
			c.Name = ""
		}
		if name != "" {
			add(name, c.Name)
		}
	}
	return names
}

func refersTo(root ast.Node, name string) bool {
	for n := range ast.All(root) {
		if ref, ok := n.(*ast.Column); ok && ast.Fold(ref.Path[0]) == name {
			return true
		}
	}
	return false
}

func isStar(n ast.Node) bool {
	_, star := n.(*ast.Star)
	return star
}
