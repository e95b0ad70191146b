package audience

import (
	"context"
	"fmt"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/memo"
	"tarn/internal/query"
)

// expression is a where or a having that reads nothing but its table's columns and the clock.
type expression struct {
	sql        string
	columns    []string
	readsClock bool
	// filter is for a remote scan, and may be nil. It holds at least wherever a where does.
	filter lake.Filter
}

// The clauses that an expression may stand in, given the user column.
const (
	whereClause  = "WHERE (%[2]s)"
	havingClause = "GROUP BY %s HAVING (%s)"
)

// compile checks an expression, and tries it on no rows so that the engine's objections come with their place.
// That depends on no data, so it is cached even for no_cache.
func (q *question) compile(ctx context.Context, text *Scalar, clause string) (expression, error) {
	if text == nil {
		return expression{}, nil
	}
	x, _, err := memo.Get(ctx, q.results, q.key("expression", clause, text.Text, fmt.Sprint(q.remote != nil)), func() (expression, int, error) {
		var checked query.Expression
		var filter lake.Filter
		err := q.engine.WithSession(ctx, q.zone.String(), func(s *engine.Session) (err error) {
			if checked, err = query.CheckExpression(ctx, s, q.table, text.Text); err != nil {
				return err
			}
			user := engine.Ident(q.table.Def.Roles.User)
			none := q.table.Relation(nil, lake.RelationOptions{Columns: q.table.ColumnsIn(user, checked.SQL)})
			err = s.Exec(ctx, "SELECT 1 FROM ("+none+") "+fmt.Sprintf(clause, user, checked.SQL))
			if err == nil && q.remote != nil && clause == whereClause && !checked.ReadsClock {
				filter, err = query.FilterOf(ctx, s, q.table, checked)
			}
			return err
		})
		return expression{checked.SQL, checked.Columns, checked.ReadsClock, filter}, entryBytes + len(checked.SQL), err
	})
	if err != nil && ctx.Err() == nil {
		return x, &DefinitionError{Place: text.Place, Err: query.Plain(err)}
	}
	return x, err
}
