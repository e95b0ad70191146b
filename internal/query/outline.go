package query

import (
	"context"
	"maps"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
)

// Outline is what a query's text alone says about what it reads.
type Outline struct {
	Tables []string
	// Words hold the names of all columns that it may read. They are nil if it may read any.
	Words []string
}

// OutlineOf also refuses what is not one SELECT. The tables need not exist.
func OutlineOf(ctx context.Context, s *engine.Session, text string) (o Outline, err error) {
	p := &plan{text: text, tables: map[*ast.Table]*read{}}
	if p.parsed, err = parse(ctx, s, text); err != nil {
		return o, err
	}
	for _, m := range p.mentions(p.parsed.Root, surroundings{}) {
		if m.node != nil && !isPath(m.name) && (m.node.Schema == "" || ast.Fold(m.node.Schema) == "main") {
			o.Tables, p.tables[m.node] = append(o.Tables, ast.Fold(m.name)), nil
		}
	}
	o.Tables = slices.Compact(slices.Sorted(slices.Values(o.Tables)))
	if use := p.columnUse(); !use.unnamed && !use.words[audienceFunction] {
		o.Words = slices.Sorted(maps.Keys(use.words))
	}
	return o, guard(p.parsed.Root)
}
