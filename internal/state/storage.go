package state

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// Storage is where a lake keeps its tables. The zero value stands for the lake's folder.
type Storage struct {
	URL, LakeID string
	// Claimed is set once the storage is known to name the lake.
	Claimed bool
	// File identifies the file of a database in SQLite, which tells the database from a copy of it.
	File string
}

// Storage reads the lake's.
func (db *DB) Storage(ctx context.Context) (s Storage, err error) {
	err = db.QueryRowContext(ctx, `SELECT url, lake_id, claimed = 1, database_file FROM tarn_storage`).
		Scan(&s.URL, &s.LakeID, &s.Claimed, &s.File)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return s, err
}

// SetStorage gives a lake a storage that is still to be claimed. A database in PostgreSQL then belongs to that URL.
func (db *DB) SetStorage(ctx context.Context, url, lakeID string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	_, err = tx.ExecContext(ctx, `DELETE FROM tarn_storage`)
	if err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO tarn_storage VALUES (?, ?, 0, '')`, url, lakeID)
	}
	if err == nil && db.Kind == PostgreSQL {
		_, err = tx.ExecContext(ctx, `UPDATE tarn_root SET root = ?`, url)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}

// ConfirmStorage records that the storage names the lake, and which file the database is.
func (db *DB) ConfirmStorage(ctx context.Context, file string) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_storage SET claimed = 1, database_file = ?`, file)
	return err
}

// Manifests names the files that a table's metadata probably leads to, so that they can be fetched along with it.
func (db *DB) Manifests(ctx context.Context, table string) []string {
	var names string
	_ = db.QueryRowContext(ctx, `SELECT names FROM tarn_manifests WHERE table_name = ?`, table).Scan(&names) // it is only a hint
	return strings.Fields(names)
}

// SetManifests leaves that hint, unless it cannot.
func (db *DB) SetManifests(ctx context.Context, table string, names []string) {
	_ = db.ExecUnsynced(ctx, `INSERT INTO tarn_manifests VALUES (?, ?) ON CONFLICT (table_name) DO UPDATE SET names = excluded.names`,
		table, strings.Join(names, " "))
}
