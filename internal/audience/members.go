package audience

import (
	"context"

	"tarn/internal/engine"
	"tarn/internal/query"
)

// InSQL gives a query the saved audiences that a scope shows.
func (e *Evaluator) InSQL(scope *query.Scope) query.Audiences {
	return func(ctx context.Context, s *engine.Session, name, table string) error {
		request, err := e.Named(ctx, scope, name)
		if err != nil {
			return err
		}
		_, err = e.storeMembers(ctx, s, request, name, table)
		return err
	}
}

// Members is a query for an audience's exact ids, in order. Once it has run, notes are those that Size would give.
func (e *Evaluator) Members(request Request, notes *[]string) query.Request {
	return query.Request{
		SQL: "FROM audience('members') ORDER BY 1",
		Audiences: func(ctx context.Context, s *engine.Session, name, table string) error {
			q, err := e.storeMembers(ctx, s, request, name, table)
			if err == nil {
				err = q.noteOddities(ctx)
				*notes = q.result.Notes
			}
			return err
		},
	}
}

func (e *Evaluator) storeMembers(ctx context.Context, s *engine.Session, request Request, name, table string) (*question, error) {
	q, err := e.prepare(ctx, request, "")
	if err != nil {
		return nil, err
	}
	if err := q.checkRows(q.root.leaves()); err != nil {
		return nil, err
	}
	return q, query.Plain(s.InZone(ctx, q.zone, func() error {
		c := &counter{question: q, session: s, prefix: name}
		members, err := c.members(ctx, q.root, "")
		if err != nil {
			return err
		}
		if err := c.create(ctx, table, members); err != nil {
			return err
		}
		return e.dropSuppressed(ctx, s, q, table)
	}))
}
