package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"
)

// Node is a process that runs jobs.
type Node struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Server is false for a backfill, which runs only what it was asked for.
	Server   bool      `json:"server"`
	Cores    int       `json:"cores"`
	Memory   int64     `json:"memory"`
	Commands bool      `json:"commands"`
	Seen     time.Time `json:"seen_at"`
}

// AddNode registers a node.
func (db *DB) AddNode(ctx context.Context, n Node) error {
	record, err := json.Marshal(n)
	if err == nil {
		_, err = db.ExecContext(ctx, `INSERT INTO tarn_nodes VALUES (?, ?, ?)`, n.ID, n.Seen.UnixMilli(), string(record))
	}
	return err
}

// SetSeen records a sign of life, and reports whether the node is still registered.
func (db *DB) SetSeen(ctx context.Context, id string, now time.Time) (bool, error) {
	result, err := db.ExecContext(ctx, `UPDATE tarn_nodes SET seen_at = ? WHERE id = ?`, now.UnixMilli(), id)
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}

// RemoveNode ends a node's registration.
func (db *DB) RemoveNode(ctx context.Context, id string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_nodes WHERE id = ?`, id)
	return err
}

// Nodes lists the registered nodes, dead or alive.
func (db *DB) Nodes(ctx context.Context) ([]Node, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (n Node, err error) {
		var seen int64
		var record []byte
		if err = rows.Scan(&seen, &record); err == nil {
			err = json.Unmarshal(record, &n)
		}
		n.Seen = time.UnixMilli(seen).UTC()
		return n, err
	}, `SELECT seen_at, record FROM tarn_nodes ORDER BY id`)
}

// Lead makes a node the one that does upkeep, unless a registered one does. It reports whether the node leads.
func (db *DB) Lead(ctx context.Context, id string) (bool, error) {
	var leader string
	err := db.QueryRowContext(ctx, `SELECT leader FROM tarn_scheduler WHERE leader IN (SELECT id FROM tarn_nodes)`).Scan(&leader)
	if !errors.Is(err, sql.ErrNoRows) {
		return leader == id, err
	}
	err = db.ChangeJobs(ctx, func(c *JobChange) error {
		return c.tx.QueryRowContext(ctx, `UPDATE tarn_scheduler
			SET leader = CASE WHEN leader IN (SELECT id FROM tarn_nodes) THEN leader ELSE ? END RETURNING leader`, id).Scan(&leader)
	})
	return err == nil && leader == id, err
}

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

// scanAll reads every row of a query. Where there is no lake, there are none.
func scanAll[T any](ctx context.Context, db *DB, scan func(*sql.Rows) (T, error), query string, values ...any) (all []T, err error) {
	if db == nil {
		return nil, nil
	}
	rows, err := db.QueryContext(ctx, query, values...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		item, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}
