package state

import (
	"context"
	"time"
)

// A share is work that one ingester does at a time, such as a partition. It is its holder's until that gives it up or
// is no longer registered.

// RenewIngester registers an ingester, removes those that were last seen before a time, and lists the rest in order.
func (db *DB) RenewIngester(ctx context.Context, id string, now, before time.Time) ([]string, error) {
	if _, err := db.ExecContext(ctx, `INSERT INTO tarn_ingesters VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at`, id, now.UnixMilli()); err != nil {
		return nil, err
	}
	if _, err := db.ExecContext(ctx, `DELETE FROM tarn_ingesters WHERE seen_at < ?`, before.UnixMilli()); err != nil {
		return nil, err
	}
	return scanAll(ctx, db, scanText, `SELECT id FROM tarn_ingesters ORDER BY id`)
}

// RemoveIngester frees its shares.
func (db *DB) RemoveIngester(ctx context.Context, id string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_ingesters WHERE id = ?`, id)
	return err
}

// TakeShare gives an ingester a share unless another holds it, and reports whether it has it.
func (db *DB) TakeShare(ctx context.Context, name, id string) (bool, error) {
	taken, err := scanAll(ctx, db, scanText, `INSERT INTO tarn_shares VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET ingester = excluded.ingester
		WHERE tarn_shares.ingester = excluded.ingester OR tarn_shares.ingester NOT IN (SELECT id FROM tarn_ingesters) RETURNING name`, name, id)
	return len(taken) > 0, err
}

// GiveUpShare does nothing if another has taken the share.
func (db *DB) GiveUpShare(ctx context.Context, name, id string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_shares WHERE name = ? AND ingester = ?`, name, id)
	return err
}

// Shares lists those that an ingester holds.
func (db *DB) Shares(ctx context.Context, id string) ([]string, error) {
	return scanAll(ctx, db, scanText, `SELECT name FROM tarn_shares WHERE ingester = ? ORDER BY name`, id)
}
