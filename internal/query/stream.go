package query

import (
	"context"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
)

// A result is gathered whole, which is a little quicker, if its query reads at most heldRows or asks for at most heldLimit.
const (
	heldRows  = 100_000
	heldLimit = 1000
)

func (p *plan) stream(ctx context.Context, s *engine.Session, sink engine.RowSink) error {
	text, err := p.prepare(ctx, s)
	if err != nil {
		return err
	}
	sink = watchedSink{sink, &p.begun}
	switch large := p.mayBeLarge(); {
	case !large && len(p.rollups) > 0 && p.repeatable():
		return s.StreamOften(ctx, text, sink)
	case !large:
		return s.Stream(ctx, text, sink)
	case p.onlyFilters():
		return s.Filtered(ctx, text, sink)
	}
	return s.Relay(ctx, text, sink)
}

// onlyFilters reports whether the query picks rows of one table as it reads them, as a look-up does.
func (p *plan) onlyFilters() bool {
	s, ok := p.parsed.Root.(*ast.Select)
	if !ok || s.Where == nil || s.GroupKeys() != nil || s.GroupsByAll() || s.Afterwards() != nil || s.DropsRepeats() {
		return false
	}
	table, _ := s.From.(*ast.Table)
	_, passed := s.Passed()
	return passed && p.tables[table] != nil
}

// mayBeLarge guesses. Either way gives the same result.
func (p *plan) mayBeLarge() bool {
	if limit, limited := ast.MostRows(p.parsed.Root); limited && limit <= heldLimit {
		return false
	}
	var rows int64
	for _, r := range p.viewed() {
		for _, f := range r.files {
			if rows += f.Rows; rows > heldRows {
				return true
			}
		}
	}
	for n := range ast.All(p.parsed.Root) {
		switch n := n.(type) {
		case *ast.TableFunction, *ast.Recursive:
			return true
		case *ast.Join:
			if len(p.rollups) == 0 || n.On == nil && n.Using == nil {
				return true
			}
		case *ast.Table:
			if isPath(n.Name) {
				return true
			}
		}
	}
	return false
}
