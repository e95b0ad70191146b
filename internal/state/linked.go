package state

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Linked is how far a table's links have been found and applied. Losing it costs only a repeat of that work.
type Linked struct {
	// Epoch stands for all else that the sequences depend on.
	Epoch string
	// Rows and Links are the last commits of the table and of its identities that are dealt with.
	Rows, Links int64
	// Until is a time at which the table had no later commit than Rows.
	Until time.Time
}

// Linked gives the zero value for a table that has none.
func (db *DB) Linked(ctx context.Context, table string) (l Linked, err error) {
	var micros int64
	err = db.QueryRowContext(ctx, `SELECT epoch, rows_sequence, links_sequence, applied_until FROM tarn_linked WHERE table_name = ?`, table).
		Scan(&l.Epoch, &l.Rows, &l.Links, &micros)
	if errors.Is(err, sql.ErrNoRows) {
		return Linked{}, nil
	}
	l.Until = time.UnixMicro(micros)
	return l, err
}

// SetLinked replaces it.
func (db *DB) SetLinked(ctx context.Context, table string, l Linked) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_linked VALUES (?, ?, ?, ?, ?) ON CONFLICT (table_name) DO UPDATE SET epoch = excluded.epoch,
		rows_sequence = excluded.rows_sequence, links_sequence = excluded.links_sequence, applied_until = excluded.applied_until`,
		table, l.Epoch, l.Rows, l.Links, l.Until.UnixMicro())
	return err
}
