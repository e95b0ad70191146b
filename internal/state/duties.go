package state

import (
	"context"
	"database/sql"
	"time"
)

// Duty is how one kind of Tarn's own work has gone, for a table or for the lake.
type Duty struct {
	Name, Table string
	// Node is where it runs now, or empty.
	Node           string
	Runs, Failures int64
	Finished       time.Time
	// Error is that of the last run, if it failed.
	Error string
}

// StartDuty records that a node works on a duty.
func (db *DB) StartDuty(ctx context.Context, name, table, node string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_duties VALUES (?, ?, ?, 0, 0, 0, '')
		ON CONFLICT (name, table_name) DO UPDATE SET node = excluded.node`, name, table, node)
	return err
}

// FinishDuty counts a run, and its failure if it has one.
func (db *DB) FinishDuty(ctx context.Context, name, table string, now time.Time, failure error) error {
	failures, message := 0, ""
	if failure != nil {
		failures, message = 1, storable(failure.Error())
	}
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_duties VALUES (?, ?, '', 1, ?, ?, ?) ON CONFLICT (name, table_name) DO UPDATE SET node = '',
		runs = tarn_duties.runs + 1, failures = tarn_duties.failures + excluded.failures, finished_at = excluded.finished_at, error = excluded.error`,
		name, table, failures, now.UnixMilli(), message)
	return err
}

// Duties lists those that have run, in order.
func (db *DB) Duties(ctx context.Context) ([]Duty, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (d Duty, err error) {
		var finished int64
		if err = rows.Scan(&d.Name, &d.Table, &d.Node, &d.Runs, &d.Failures, &finished, &d.Error); finished > 0 {
			d.Finished = time.UnixMilli(finished).UTC()
		}
		return d, err
	}, `SELECT name, table_name, node, runs, failures, finished_at, error FROM tarn_duties ORDER BY 1, 2`)
}

// ExcuseDuty withdraws a duty's error, if it is still that one.
func (db *DB) ExcuseDuty(ctx context.Context, name, table, failure string) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_duties SET error = '' WHERE name = ? AND table_name = ? AND error = ?`, name, table, storable(failure))
	return err
}
