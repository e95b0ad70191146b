package audience

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
)

// dropSuppressed removes the people on the suppression list from a table of members.
func (e *Evaluator) dropSuppressed(ctx context.Context, s *engine.Session, q *question, table string) error {
	list, err := e.lake.Privacy().List(ctx)
	if err != nil || list.Empty() {
		return err
	}
	var suppressed []string
	err = s.Query(ctx, "SELECT rowid::VARCHAR, #1 FROM "+table, func(rows *sql.Rows) (err error) {
		var row, id string
		for err == nil && rows.Next() {
			if err = rows.Scan(&row, &id); err == nil && list.Has(id) {
				suppressed = append(suppressed, row)
			}
		}
		return err
	})
	if err != nil || len(suppressed) == 0 {
		return err
	}
	q.result.Notes = append(q.result.Notes, fmt.Sprintf("%d member(s) are on the suppression list, and are left out", len(suppressed)))
	for some := range slices.Chunk(suppressed, 1<<16) {
		if err := s.Exec(ctx, fmt.Sprintf("DELETE FROM %s WHERE rowid IN (SELECT unnest('[%s]'::BIGINT[]))", table, strings.Join(some, ","))); err != nil {
			return err
		}
	}
	return nil
}
