package audience

import (
	"context"
	"database/sql"
	"fmt"

	"tarn/internal/engine"
)

// selectMembers is a query for the audience's ids. The operations have the same names in SQL.
func (q *question) selectMembers() string {
	return fold(q.root,
		func(c *Criterion) string { return q.leaves[c].selectUsers(q.table, q.leaves[c].files(q.table)) },
		func(op Op, a, b string) string { return fmt.Sprintf("(%s) %s (%s)", a, op, b) })
}

// count is the exact size, from the ids themselves.
func (q *question) count(ctx context.Context) (Result, error) {
	var size int64
	err := q.engine.Query(ctx, engine.Statement{SQL: "SELECT count(*) FROM (" + q.selectMembers() + ")"}, func(rows *sql.Rows) error {
		if !rows.Next() {
			return nil
		}
		return rows.Scan(&size)
	})
	return Result{Estimate: size, Lower: size, Upper: size, Exact: true, Method: ByScan}, err
}

// eachText passes on the values of a query with one column of text.
func (q *question) eachText(ctx context.Context, query string, use func([]byte)) error {
	return q.engine.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		var text sql.RawBytes
		for rows.Next() {
			if err := rows.Scan(&text); err != nil {
				return err
			}
			use(text)
		}
		return nil
	})
}
