// Package state is the lake's database: it holds the Iceberg catalog, the format version, the keys and the leases.
package state

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	_ "github.com/mattn/go-sqlite3" // the driver
)

// FormatVersion is the version of everything that a lake stores. docs/format.md describes it.
const FormatVersion = 1

const tables = `
CREATE TABLE tarn_lake (format_version INTEGER NOT NULL, swept_at INTEGER NOT NULL);
CREATE TABLE tarn_keys (id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, public_token TEXT NOT NULL, role TEXT NOT NULL,
	app TEXT NOT NULL, table_name TEXT NOT NULL, created_at INTEGER NOT NULL, revoked_at INTEGER NOT NULL);
CREATE TABLE tarn_ingested (stream_partition TEXT PRIMARY KEY, position TEXT NOT NULL);
CREATE TABLE tarn_dropped (table_name TEXT PRIMARY KEY, dropped_at INTEGER NOT NULL);
CREATE TABLE tarn_audiences (name TEXT PRIMARY KEY, table_name TEXT NOT NULL, definition TEXT NOT NULL);
CREATE TABLE tarn_sources (name TEXT PRIMARY KEY, definition TEXT NOT NULL, last_poll TEXT NOT NULL, passed_over TEXT NOT NULL);
CREATE TABLE tarn_leases (id TEXT PRIMARY KEY, started_at INTEGER NOT NULL, renewed_at INTEGER NOT NULL);
CREATE TABLE tarn_unreferenced (name TEXT PRIMARY KEY, since INTEGER NOT NULL);`

// DB is an open database.
type DB struct {
	*sql.DB
}

func connect(path string) (*sql.DB, error) {
	// Transactions take the write lock at once: SQLite does not wait for it when a reader turns writer.
	options := "mode=rw&_synchronous=FULL&_busy_timeout=60000&_txlock=immediate"
	return sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
}

// Open opens the database at path. If there is none, the error wraps fs.ErrNotExist.
func Open(ctx context.Context, path string) (*DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	db, err := connect(path)
	if err != nil {
		return nil, err
	}
	var version int
	if err = db.QueryRowContext(ctx, `SELECT format_version FROM tarn_lake`).Scan(&version); err != nil {
		err = fmt.Errorf("read %s: %w", path, err)
	} else if version > FormatVersion {
		err = fmt.Errorf("%s has format version %d, and this tarn knows up to %d: use a newer tarn", path, version, FormatVersion)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &DB{db}, nil
}

// Create makes the database at path unless there is one; setup adds the caller's tables. It is built aside and
// linked into place, so other processes see it whole or not at all. The caller syncs the folder.
func Create(ctx context.Context, path string, setup func(*sql.DB) error) (err error) {
	draft := path + "." + rand.Text()
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Remove(draft)) }()
	db, err := connect(draft)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `PRAGMA journal_mode = WAL;`+tables+`INSERT INTO tarn_lake VALUES (?, unixepoch())`, FormatVersion)
	if err == nil {
		err = setup(db)
	}
	if err = errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("create %s: %w", path, err)
	}
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
