package state

import (
	"context"
	"database/sql"
	"errors"
)

// Stage is how far a lake has come that is copied or moved.
type Stage int

// The stages.
const (
	Arrived  Stage = iota // or it began empty
	Underway              // it is a copy that is not yet whole
	Left                  // its storage has gone to another database
)

// Journey is a lake's last. Its Other is the lake that this is a copy of, or the one that it has left for.
type Journey struct {
	Other string
	Stage Stage
}

// Journey is zero for a lake that began empty.
func (db *DB) Journey(ctx context.Context) (j Journey, err error) {
	err = db.QueryRowContext(ctx, `SELECT other, stage FROM tarn_journey`).Scan(&j.Other, &j.Stage)
	if errors.Is(err, sql.ErrNoRows) {
		return j, nil
	}
	return j, err
}

// SetJourney records it.
func (db *DB) SetJourney(ctx context.Context, j Journey) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_journey VALUES (1, ?, ?)
		ON CONFLICT (one) DO UPDATE SET other = excluded.other, stage = excluded.stage`, j.Other, int(j.Stage))
	return err
}

// Settled is the root that the tables' metadata was last found to name, or empty.
func (db *DB) Settled(ctx context.Context) (root string, err error) {
	err = db.QueryRowContext(ctx, `SELECT coalesce(max(root), '') FROM tarn_settled`).Scan(&root)
	return root, err
}

// SetSettled records that root.
func (db *DB) SetSettled(ctx context.Context, root string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_settled VALUES (1, ?) ON CONFLICT (one) DO UPDATE SET root = excluded.root`, root)
	return err
}
