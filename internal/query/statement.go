package query

import (
	"context"
	"sync"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/memo"
	"tarn/internal/schema"
)

// statement is what a text means whatever the data. Queries share it, so its tree must not change.
type statement struct {
	engine.Parsed
	// bounds holds those of the constants that never change, by boundsKey.
	bounds sync.Map
}

const (
	statementCacheBytes = 32 << 20
	// nodeBytes is about what a node of a tree takes.
	nodeBytes = 2 << 10
)

var statements = memo.New[string](statementCacheBytes)

func parse(ctx context.Context, s *engine.Session, text string) (*statement, error) {
	shared, _, err := memo.Get(ctx, statements, text, func() (*statement, int, error) {
		parsed, err := s.Parse(ctx, text)
		if err != nil {
			return nil, 0, err
		}
		size := 3 * len(text)
		for range ast.All(parsed.Root) {
			size += nodeBytes
		}
		return &statement{Parsed: parsed}, size, nil
	})
	if err != nil {
		return nil, err
	}
	for n := range ast.All(shared.Root) {
		if holdsWord(n, schema.SourceColumn) { // hideSource changes the tree
			own, err := s.Parse(ctx, text)
			return &statement{Parsed: own}, err
		}
	}
	return shared, nil
}
