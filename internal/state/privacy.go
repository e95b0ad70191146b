package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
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
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	// The lock on this row makes versions commit in order, so a reader that asks for later ones misses none.
	var version int64
	if err := tx.QueryRowContext(ctx, `UPDATE tarn_privacy SET list_version = list_version + 1 RETURNING list_version`).Scan(&version); err != nil {
		return err
	}
	set, err := tx.PrepareContext(ctx, `INSERT INTO tarn_suppressed VALUES (?, ?, ?) ON CONFLICT (hash)
		DO UPDATE SET standing = excluded.standing, list_version = excluded.list_version WHERE tarn_suppressed.standing <= ?`)
	if err != nil {
		return err
	}
	defer set.Close()
	for _, hash := range hashes {
		if _, err := set.ExecContext(ctx, hash, standing, version, ceiling); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// SuppressedSince visits the hashes whose standing was set after a version of the list, and returns the newest version.
func (db *DB) SuppressedSince(ctx context.Context, since int64, visit func(hash, standing int64)) (newest int64, err error) {
	rows, err := db.QueryContext(ctx, `SELECT hash, standing, list_version FROM tarn_suppressed WHERE list_version > ?`, since)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	var hash, standing, version int64
	for rows.Next() {
		if err := rows.Scan(&hash, &standing, &version); err != nil {
			return 0, err
		}
		visit(hash, standing)
		newest = max(newest, version)
	}
	return max(newest, since), rows.Err()
}

// Mention is one spelling of a forgotten id: keyed hashes of it and of its first bytes, and its length.
type Mention struct {
	Hash, Start int64
	Bytes       int
}

// AddMentions stores those that are new.
func (db *DB) AddMentions(ctx context.Context, all []Mention) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, m := range all {
		if _, err := tx.ExecContext(ctx, `INSERT INTO tarn_mentions VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, m.Hash, m.Start, m.Bytes); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Mentions lists them all.
func (db *DB) Mentions(ctx context.Context) (all []Mention, err error) {
	rows, err := db.QueryContext(ctx, `SELECT hash, start_hash, bytes FROM tarn_mentions`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var m Mention
		if err := rows.Scan(&m.Hash, &m.Start, &m.Bytes); err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, rows.Err()
}

// Forgetting has the requests to forget people that are not finished, encrypted, by their ids.
func (db *DB) Forgetting(ctx context.Context) (sealed map[string]string, err error) {
	rows, err := db.QueryContext(ctx, `SELECT id, sealed FROM tarn_forgetting`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	sealed = map[string]string{}
	for rows.Next() {
		var id, request string
		if err := rows.Scan(&id, &request); err != nil {
			return nil, err
		}
		sealed[id] = request
	}
	return sealed, rows.Err()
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
