package query

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// columnUse says which columns a query may read. Views leave out the rest, since each one takes time to bind.
type columnUse struct {
	// words are all names and texts in the query, folded.
	words map[string]bool
	// unnamed is set if it may read a column without naming it.
	unnamed bool
	// joined is set if it may join what it reads.
	joined bool
}

func (p *plan) columnUse() columnUse {
	use := columnUse{words: map[string]bool{}, unnamed: p.listsTables}
	ordersByAll := map[ast.Node]bool{}
	for n := range ast.All(p.parsed.Root) {
		if star := ast.OrderByAll(n); star != nil { // which comes later
			ordersByAll[star] = true
		}
		for _, word := range n.Info().Words {
			use.words[ast.Fold(word)] = true
		}
		use.unnamed = use.unnamed || p.readsUnnamed(n) && !ordersByAll[n]
		use.joined = use.joined || n.Info().Type == "JOIN" || n.Info().Category == ast.Expression && n.Info().Class() == "SUBQUERY"
	}
	return use
}

func (p *plan) readsUnnamed(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.Star, *ast.Show:
		return true
	case *ast.Join:
		return n.Method == "NATURAL"
	case *ast.Table:
		return n.Renamed
	case *ast.Column:
		return p.namesRow(n.Path[len(n.Path)-1])
	case *ast.Call:
		return strings.Contains(n.Name, ".") // e.to_json() takes the row e
	}
	return n.Info().Type == "PIVOT" || n.Info().Type == "POSITIONAL_REFERENCE"
}

// namesRow reports whether a name is a table's, and so stands for its whole row in an expression.
func (p *plan) namesRow(name string) bool {
	for table := range p.tables {
		if nameIn(table) == ast.Fold(name) {
			return true
		}
	}
	return false
}

// columns has _source last, if at all, so that the others have the same positions either way.
func (use columnUse) columns(def *schema.Table) []schema.Column {
	var columns, source []schema.Column
	for _, c := range def.Columns {
		if c.Name != schema.SourceColumn && (use.unnamed || use.words[c.Name]) {
			columns = append(columns, c)
		} else if use.words[c.Name] {
			source = append(source, c)
		}
	}
	if len(columns)+len(source) == 0 {
		return def.Columns[:1] // a view needs one
	}
	return append(columns, source...)
}

// ofView is columns, but where the query names none it takes the one that costs least to fetch.
func (use columnUse) ofView(t *lake.Table) []schema.Column {
	columns := use.columns(t.Def)
	if !use.unnamed && !use.words[columns[0].Name] {
		return []schema.Column{t.SmallestColumn()}
	}
	return columns
}

func (p *plan) defineViews(ctx context.Context, s *engine.Session, use columnUse) error {
	var views []string
	if p.keepsFooters() {
		views = append(views, keepFooters)
	}
	for _, r := range p.reads {
		if app := p.scope.app(); app != "" {
			views = append(views, viewOfApp(r, app, use))
		} else {
			views = append(views, view(r, use))
		}
	}
	if p.listsTables {
		names, err := p.scope.tables(ctx, p.lake)
		if err != nil {
			return err
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return p.readOf(name) != nil }) {
			table, err := p.lake.Table(ctx, name)
			if err != nil {
				return err
			}
			views = append(views, view(&read{table: table}, use))
		}
	}
	if len(views) == 0 {
		return nil
	}
	return s.Exec(ctx, strings.Join(views, "; "))
}

func view(r *read, use columnUse) string {
	return fmt.Sprintf("CREATE TEMP VIEW %s AS %s", engine.Ident(r.table.Name), r.relation(use.ofView(r.table), "", use.joined))
}

// viewOfApp has one app's rows. In a view that is not secure, DuckDB could test the query's own conditions first, and
// quote another app's value in an error.
func viewOfApp(r *read, app string, use columnUse) string {
	def := r.table.Def
	columns := use.ofView(r.table)
	var list []string
	for _, c := range columns {
		list = append(list, engine.Ident(c.Name))
	}
	if !slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Name == def.Roles.App }) {
		columns = append(slices.Clip(columns), appColumn(def))
	}
	return fmt.Sprintf("CREATE TEMP SECURE VIEW %s AS SELECT %s FROM (%s) WHERE %s = %s", engine.Ident(r.table.Name), strings.Join(list, ", "),
		r.relation(columns, app, use.joined), engine.Ident(def.Roles.App), engine.Literal(app))
}
