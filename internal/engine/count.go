package engine

import "context"

// Count is the number of a query's rows.
func (s *Session) Count(ctx context.Context, query string) (rows int64, err error) {
	if query, err = s.supply(ctx, query); err != nil {
		return 0, err
	}
	return rows, s.conn.QueryRowContext(ctx, "SELECT count(*) FROM ("+query+")").Scan(&rows)
}
