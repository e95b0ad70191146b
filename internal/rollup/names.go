package rollup

import (
	"slices"
	"strings"

	"tarn/internal/engine/ast"
	"tarn/internal/schema"
)

// lookUp finds the table's column that the block knows by a name.
func (b *block) lookUp(name string) (schema.Column, bool) {
	if i := b.def().Index(b.names[name]); i >= 0 {
		return b.def().Columns[i], true
	}
	return schema.Column{}, false
}

// column finds the table's column that an expression names. The table's columns come before aliases and outer
// queries' columns, and a name that two tables share is an error.
func (b *block) column(n ast.Node) (schema.Column, bool) {
	ref, ok := n.(*ast.Column)
	if !ok {
		return schema.Column{}, false
	}
	name := ast.Fold(ref.Path[len(ref.Path)-1])
	if len(ref.Path) == 1 && !slices.Contains(b.merged, name) || len(ref.Path) == 2 && ast.Fold(ref.Path[0]) == b.name {
		return b.lookUp(name)
	}
	return schema.Column{}, false
}

func (b *block) readsTable(n ast.Node) bool {
	_, ours := b.column(n)
	return ours || b.isComputed(n) || n.Info().Category == ast.Expression && slices.ContainsFunc(n.Info().Children, b.readsTable)
}

// isComputed is true for the name of a layer's item that is no column of the table.
func (b *block) isComputed(n ast.Node) bool {
	ref, ok := n.(*ast.Column)
	if !ok || len(ref.Path) > 2 || len(ref.Path) == 2 && ast.Fold(ref.Path[0]) != b.name {
		return false
	}
	column, known := b.names[ast.Fold(ref.Path[len(ref.Path)-1])]
	return known && column == ""
}

func (b *block) useColumn(ref *ast.Column) {
	first := ast.Fold(ref.Path[0])
	_, isName := b.names[first]
	switch c, ours := b.column(ref); {
	case ours:
		b.useDimension(c.Name)
	case b.isComputed(ref): // its layer has used what it is made of
	case len(ref.Path) > 2 || first == b.name && !isName:
		b.refuse("the query names %s, which is no column", strings.Join(ref.Path, "."))
	default:
		b.useName(first) // as in column.field
	}
}

// useName makes a dimension of the table's column that is known by a name, if there is one.
func (b *block) useName(name string) {
	if c, ours := b.lookUp(name); ours {
		b.useDimension(c.Name)
	}
}

func (b *block) useDimension(column string) {
	if column == b.def().Roles.Time {
		b.refuse("the query reads %s more finely than by the minute, or in a way that is not known", column)
	} else {
		b.need.Dimensions = append(b.need.Dimensions, column)
	}
}
