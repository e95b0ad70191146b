package query

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"tarn/internal/engine/ast"
)

// mention is one place where a query reads a table.
type mention struct {
	name string
	node *ast.Table // nil in SHOW TABLE
	// described is set where only the table's columns matter.
	described bool
}

// surroundings are what lies around a node.
type surroundings struct {
	ctes      []string
	described bool
}

func (s surroundings) with(cte string) surroundings {
	s.ctes = append(slices.Clip(s.ctes), ast.Fold(cte))
	return s
}

// findTables looks up every name that is read from and is no CTE.
func (p *plan) findTables(ctx context.Context) error {
	p.tables = map[*ast.Table]*read{}
	for _, m := range p.mentions(p.parsed.Root, surroundings{}) {
		r := p.readOf(m.name)
		if r == nil {
			var err error
			if r, err = p.newRead(ctx, m.name); err != nil {
				return err
			}
			if r == nil {
				if err := p.checkUnknown(ctx, m); err != nil {
					return err
				}
				continue
			}
			p.reads = append(p.reads, r)
		}
		r.mentions = append(r.mentions, m)
		if m.node != nil {
			p.tables[m.node] = r
		}
	}
	return nil
}

// newRead gives nil for an unknown name.
func (p *plan) newRead(ctx context.Context, name string) (*read, error) {
	table, err := p.scope.find(ctx, p.lake, name)
	if table == nil && err == nil {
		return p.findUnmatched(ctx, name)
	}
	if standIn := p.request.StandIn; standIn != nil && table != nil && standIn.Name == table.Name {
		table = standIn
	}
	return &read{table: table}, err
}

// checkUnknown leaves files and other schemas to DuckDB.
func (p *plan) checkUnknown(ctx context.Context, m mention) error {
	if m.node != nil && m.node.Schema != "" && ast.Fold(m.node.Schema) != "main" {
		p.listsTables = true
		return nil
	}
	if isPath(m.name) {
		return nil
	}
	var ctes []string
	for n := range ast.All(p.parsed.Root) {
		for _, cte := range n.Info().CTEs {
			if ast.Fold(cte.Name) != ast.Fold(m.name) {
				ctes = append(ctes, cte.Name)
			}
		}
	}
	return p.scope.unknown(ctx, p.lake, m.name, ctes)
}

func isPath(name string) bool { return strings.ContainsAny(name, "./") }

func (p *plan) mentions(n ast.Node, s surroundings) (found []mention) {
	// A CTE sees those before it. Its own name is still the table's.
	for _, cte := range n.Info().CTEs {
		found = append(found, p.mentions(cte.Query, s)...)
		s = s.with(cte.Name)
	}
	switch n := n.(type) {
	case *ast.Table:
		if n.Schema != "" || !slices.Contains(s.ctes, ast.Fold(n.Name)) {
			found = append(found, mention{name: n.Name, node: n, described: s.described})
		}
	case *ast.Show:
		// The columns of an open PIVOT come from the data.
		s.described = s.described || n.Kind != "SUMMARY" && !p.parsed.OpenPivot
		if n.Kind == "SHOW" && n.Name != "" {
			found = append(found, mention{name: n.Name, described: true})
		} else if len(n.Children) == 0 {
			p.listsTables = true
		}
	}
	for _, child := range n.Info().Children {
		inner := s
		if recursive, ok := n.(*ast.Recursive); ok && child == recursive.Step {
			inner = s.with(recursive.Name)
		}
		found = append(found, p.mentions(child, inner)...)
	}
	return found
}

// nameIn is the name by which the rest of its SELECT knows a table.
func nameIn(t *ast.Table) string { return ast.Fold(cmp.Or(t.Alias, t.Name)) }
