package query

import (
	"slices"

	"tarn/internal/engine/ast"
)

// narrowPeek leaves a query such as "FROM events LIMIT 10" only the files that it takes. DuckDB would stop there by
// itself, but from S3 all are fetched before it starts.
func (p *plan) narrowPeek() {
	s, ok := p.parsed.Root.(*ast.Select)
	if !ok || p.lake == nil || !p.lake.Remote() || p.scope.app() != "" {
		return
	}
	table, _ := s.From.(*ast.Table)
	r := p.tables[table]
	limit, limited := ast.MostRows(s)
	computes := slices.ContainsFunc(s.Outputs(), func(n ast.Node) bool {
		_, isColumn := n.(*ast.Column)
		_, isStar := n.(*ast.Star)
		return !isColumn && !isStar
	})
	if r == nil || len(r.mentions) > 1 || r.unmatched != nil || !limited || computes || s.Where != nil || s.Grouped() ||
		s.Sampled || table.Sampled || s.DropsRepeats() || len(s.Afterwards()) != 1 { // the one is the limit
		return
	}
	var rows int64
	last := 0
	for ; last < len(r.files) && rows < limit; last++ {
		rows += r.files[last].LiveRows()
	}
	r.files, r.firstRows = r.files[:last], limit
}
