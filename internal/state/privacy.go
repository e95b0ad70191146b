package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"slices"
)

// Secret is the lake's secret, which the first call makes.
func (db *DB) Secret(ctx context.Context) (secret string, err error) {
	read := func() error { return db.QueryRowContext(ctx, `SELECT secret FROM tarn_privacy`).Scan(&secret) }
	if err := read(); !errors.Is(err, sql.ErrNoRows) {
		return secret, err
	}
	if _, err := db.ExecContext(ctx, `INSERT INTO tarn_privacy VALUES (1, ?, 0) ON CONFLICT DO NOTHING`, rand.Text()+rand.Text()); err != nil {
		return "", err
	}
	err = read()
	return secret, err
}

// SetSuppressed gives hashes a standing, unless they have one above ceiling. The lake must have its secret.
func (db *DB) SetSuppressed(ctx context.Context, hashes []int64, standing, ceiling int64) error {
	return db.transact(ctx, func(tx *Tx) error {
		// The lock on this row makes versions commit in order, so a reader that asks for later ones misses none.
		var version int64
		if err := tx.QueryRowContext(ctx, `UPDATE tarn_privacy SET list_version = list_version + 1 RETURNING list_version`).Scan(&version); err != nil {
			return err
		}
		var values []any
		for _, hash := range slices.Compact(slices.Sorted(slices.Values(hashes))) { // a statement may change a row only once
			values = append(values, hash, standing, version)
		}
		return tx.insertAll(ctx, `INSERT INTO tarn_suppressed VALUES %s ON CONFLICT (hash)
			DO UPDATE SET standing = excluded.standing, list_version = excluded.list_version WHERE tarn_suppressed.standing <= ?`, 3, values, ceiling)
	})
}

// SuppressedSince visits the hashes whose standing was set after a version of the list, and returns the newest version.
func (db *DB) SuppressedSince(ctx context.Context, since int64, visit func(hash, standing int64)) (newest int64, err error) {
	var hash, standing, version int64
	err = eachRow(ctx, db, func(rows *sql.Rows) error {
		if err := rows.Scan(&hash, &standing, &version); err != nil {
			return err
		}
		visit(hash, standing)
		newest = max(newest, version)
		return nil
	}, `SELECT hash, standing, list_version FROM tarn_suppressed WHERE list_version > ?`, since)
	if err != nil {
		return 0, err
	}
	return max(newest, since), nil
}

// Mention is one spelling of a forgotten id: keyed hashes of it and of its first bytes, and its length.
type Mention struct {
	Hash, Start int64
	Bytes       int
}

// AddMentions stores those that are new.
func (db *DB) AddMentions(ctx context.Context, all []Mention) error {
	var values []any
	for _, m := range all {
		values = append(values, m.Hash, m.Start, m.Bytes)
	}
	return db.transact(ctx, func(tx *Tx) error {
		return tx.insertAll(ctx, `INSERT INTO tarn_mentions VALUES %s ON CONFLICT DO NOTHING`, 3, values)
	})
}

// Mentions lists them all.
func (db *DB) Mentions(ctx context.Context) ([]Mention, error) {
	return scanAll(ctx, db, func(rows *sql.Rows) (m Mention, err error) {
		err = rows.Scan(&m.Hash, &m.Start, &m.Bytes)
		return m, err
	}, `SELECT hash, start_hash, bytes FROM tarn_mentions`)
}

// Forgetting has the requests to forget people that are not finished, encrypted, by their ids.
func (db *DB) Forgetting(ctx context.Context) (sealed map[string]string, err error) {
	return ScanMap[string](ctx, db, `SELECT id, sealed FROM tarn_forgetting`)
}

// BeginForgetting stores such a request.
func (db *DB) BeginForgetting(ctx context.Context, sealed string) error {
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_forgetting VALUES (?, ?)`, rand.Text(), sealed)
	return err
}

// EndForgetting removes one.
func (db *DB) EndForgetting(ctx context.Context, id string) error {
	_, err := db.ExecContext(ctx, `DELETE FROM tarn_forgetting WHERE id = ?`, id)
	return err
}
