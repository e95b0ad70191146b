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
	return changedAny(db.ExecContext(ctx, `UPDATE tarn_nodes SET seen_at = ? WHERE id = ?`, now.UnixMilli(), id))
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
