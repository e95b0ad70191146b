package state

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Storage is where a lake keeps its tables. The zero value stands for the lake's folder.
type Storage struct {
	URL, LakeID string
	// Claimed is set once the storage is known to name the lake.
	Claimed bool
	// Claimant is the Identity of the database that claimed it.
	Claimant string
}

// Storage reads the lake's.
func (db *DB) Storage(ctx context.Context) (s Storage, err error) {
	err = db.QueryRowContext(ctx, `SELECT url, lake_id, claimed = 1, database_file FROM tarn_storage`).
		Scan(&s.URL, &s.LakeID, &s.Claimed, &s.Claimant)
	if errors.Is(err, sql.ErrNoRows) {
		err = nil
	}
	return s, err
}

// SetStorage gives a lake a storage that is still to be claimed.
func (db *DB) SetStorage(ctx context.Context, url, lakeID string) error {
	return db.transact(ctx, func(tx *Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM tarn_storage`)
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT INTO tarn_storage VALUES (?, ?, 0, '')`, url, lakeID)
		}
		return err
	})
}

// ConfirmStorage records that the storage names the lake, and the database's Identity.
func (db *DB) ConfirmStorage(ctx context.Context, identity string) error {
	_, err := db.ExecContext(ctx, `UPDATE tarn_storage SET claimed = 1, database_file = ?`, identity)
	return err
}

// Identity tells a database from a copy of it. It is SQLite's inode, which a renamed folder keeps, or PostgreSQL's
// numbers for the database and one table, which a replica keeps and a dump does not.
func (db *DB) Identity(ctx context.Context) (identity string, err error) {
	if db.Kind == PostgreSQL {
		err = db.QueryRowContext(ctx, `SELECT oid || '/' || 'tarn_storage'::regclass::oid FROM pg_database WHERE datname = current_database()`).Scan(&identity)
		return identity, err
	}
	info, err := os.Stat(db.path)
	if err != nil {
		return "", err
	}
	return strconv.FormatUint(info.Sys().(*syscall.Stat_t).Ino, 10), nil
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
