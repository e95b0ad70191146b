package query

import (
	"context"
	"errors"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/schema"
)

func holdsWord(n ast.Node, word string) bool {
	return slices.ContainsFunc(n.Info().Words, func(w string) bool { return ast.Fold(w) == word })
}

// hideSource takes _source out of every star over a table, and returns the text to run. Only a query that names
// _source needs this, since the views of any other lack it.
func (p *plan) hideSource(ctx context.Context, s *engine.Session) (string, error) {
	changed := false
	for n := range ast.All(p.parsed.Root) {
		switch n := n.(type) {
		case *ast.Join:
			if n.Method == "NATURAL" && len(p.withSource(n.Left)) > 0 && len(p.withSource(n.Right)) > 0 {
				return "", errors.New("a NATURAL JOIN cannot stand in a query that names _source: join with USING (…)")
			}
		case *ast.Select:
			for _, star := range starsOf(n) {
				for _, table := range p.withSource(n.From) {
					// A star that names _source itself excludes, replaces or renames it.
					if (star.Table == "" || ast.Fold(star.Table) == table) && !holdsWord(star, schema.SourceColumn) {
						star.Exclude(table, schema.SourceColumn)
						changed = true
					}
				}
			}
		}
	}
	if !changed {
		return p.text, nil
	}
	if p.parsed.OpenPivot {
		return "", errors.New("a query that names _source and selects * must list the values of its PIVOT with IN (…)")
	}
	return s.SQL(ctx, p.parsed.Root)
}

// withSource names the tables of a FROM clause that would show _source to a star.
func (p *plan) withSource(from ast.Node) []string {
	switch from := from.(type) {
	case *ast.Table:
		if r := p.tables[from]; r != nil && r.table.Def.Index(schema.SourceColumn) >= 0 {
			return []string{nameIn(from)}
		}
	case *ast.Join:
		if from.Side == "SEMI" || from.Side == "ANTI" {
			return p.withSource(from.Left)
		}
		return append(p.withSource(from.Left), p.withSource(from.Right)...)
	}
	return nil
}

// starsOf finds the stars in a SELECT's own expressions.
func starsOf(n ast.Node) (stars []*ast.Star) {
	for _, child := range n.Info().Children {
		if child.Info().Category != ast.Expression {
			continue
		}
		if star, ok := child.(*ast.Star); ok && !star.Picks {
			stars = append(stars, star)
		}
		stars = append(stars, starsOf(child)...)
	}
	return stars
}
