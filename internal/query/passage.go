package query

import (
	"regexp"
	"slices"

	"tarn/internal/engine/ast"
)

// passage is a subquery or a CTE between a condition and a table.
type passage struct {
	// name is what the SELECT around it calls it.
	name  string
	inner *ast.Select
	items []ast.Node
}

// soleCTEs finds the CTEs that are read in one place, by name. What a second reader needs may be other rows.
func soleCTEs(root ast.Node) map[string]*ast.Select {
	ctes, definitions, readers := map[string]*ast.Select{}, map[string]int{}, map[string]int{}
	for n := range ast.All(root) {
		if t, ok := n.(*ast.Table); ok {
			readers[ast.Fold(t.Name)]++
		}
		for _, cte := range n.Info().CTEs {
			definitions[ast.Fold(cte.Name)]++
			if inner, ok := cte.Query.(*ast.Select); ok && !ast.RenamesColumns(n, cte.Name) {
				ctes[ast.Fold(cte.Name)] = inner
			}
		}
	}
	for name := range ctes {
		if definitions[name] > 1 || readers[name] > 1 {
			delete(ctes, name)
		}
	}
	return ctes
}

// passInto gives a SELECT the conditions on its result.
func passInto(inner *ast.Select, name string, above []condition) []condition {
	items, ok := inner.Passed()
	if !ok {
		return nil
	}
	passed := slices.Clone(above)
	for i := range passed {
		passed[i].through = append(slices.Clip(passed[i].through), passage{name, inner, items})
	}
	return passed
}

var (
	plainName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)
	// DuckDB numbers a subquery's columns of the same name like this.
	numberedName = regexp.MustCompile(`_[0-9]+$`)
)

// item is the expression that the passage gives under a name, or nil where that is in any doubt.
func (p passage) item(name string) (found ast.Node) {
	if !plainName.MatchString(name) || numberedName.MatchString(name) && len(p.items) > 1 {
		return nil
	}
	_, joined := p.inner.From.(*ast.Join)
	for _, item := range p.items {
		var candidate ast.Node
		star, isStar := item.(*ast.Star)
		column, isColumn := item.(*ast.Column)
		switch alias := ast.Fold(item.Info().Alias); {
		case isStar && star.Whole() && star.Table != "":
			candidate = &ast.Column{Path: []string{star.Table, name}}
		case isStar && star.Whole() && !joined:
			candidate = &ast.Column{Path: []string{name}}
		case expands(item):
			return nil
		case alias == name, alias == "" && isColumn && ast.Fold(column.Path[len(column.Path)-1]) == name:
			candidate = item
		default:
			continue
		}
		if found != nil {
			return nil
		}
		found = candidate
	}
	return found
}

// expands reports whether an item may give several columns.
func expands(item ast.Node) bool {
	for n := range ast.All(item) {
		if _, star := n.(*ast.Star); star || slices.Contains([]string{"unnest", "unlist"}, ast.FunctionName(n)) {
			return true
		}
	}
	return false
}

// inward follows a name into the outermost passage. It gives nil if the name may not be one of its columns.
func (t *translator) inward(ref *ast.Column) (*translator, ast.Node) {
	first := t.through[0]
	name, ours := t.nameOf(ref, first.name)
	if !ours {
		return nil, nil
	}
	inner := *t
	inner.through, inner.merged = t.through[1:], func(column string) bool { return merges(first.inner.From, column) }
	return &inner, first.item(name)
}
