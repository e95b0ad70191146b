package engine

import (
	"context"
	"database/sql"
)

// KeptColumn is a column of a result, with its type as DuckDB writes it.
type KeptColumn struct{ Name, Type string }

// Keep runs one query into a temporary table, which spills if it is large, and lists its columns.
func (s *Session) Keep(ctx context.Context, table, query string) (columns []KeptColumn, err error) {
	if query, err = s.subquery(ctx, query); err != nil {
		return nil, err
	}
	if err := s.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+Ident(table)+" AS "+query); err != nil {
		return nil, err
	}
	return columns, s.Query(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+Ident(table)+")", func(rows *sql.Rows) error {
		for rows.Next() {
			var c KeptColumn
			if err := rows.Scan(&c.Name, &c.Type); err != nil {
				return err
			}
			columns = append(columns, c)
		}
		return nil
	})
}
