package query

import (
	"context"

	"tarn/internal/engine"
	"tarn/internal/lake"
)

// Prepare checks a query and readies a session for it, and leaves it to run to use the text that gives its result.
func Prepare(ctx context.Context, l *lake.Lake, e *engine.Engine, request Request, run func(s *engine.Session, text string) error) (Summary, error) {
	return execute(ctx, l, e, request, func(s *engine.Session, p *plan) error {
		text, err := p.prepare(ctx, s)
		if err != nil {
			return err
		}
		return run(s, text)
	})
}
