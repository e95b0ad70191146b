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

func connectSQLite(path string) (*DB, error) {
	// Transactions take the write lock at once: SQLite does not wait for it when a reader turns writer.
	options := "mode=rw&_synchronous=FULL&_busy_timeout=60000&_txlock=immediate&_stmt_cache_size=64"
	db, err := sql.Open("sqlite3", (&url.URL{Scheme: "file", Path: path, RawQuery: options}).String())
	return &DB{db, SQLite, path}, err
}

// Open opens the SQLite database at path. If there is none, the error wraps fs.ErrNotExist.
func Open(ctx context.Context, path string) (*DB, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	db, err := connectSQLite(path)
	if err != nil {
		return nil, err
	}
	if err := db.admit(ctx, path); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// Create makes the SQLite database at path unless there is one. It is built aside and linked into place, so other
// processes see it whole or not at all. The caller syncs the folder.
func Create(ctx context.Context, path string, setup Setup) (err error) {
	draft := path + "." + rand.Text()
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Remove(draft)) }()
	db, err := connectSQLite(draft)
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1)
	// The draft is synced once, when its journal is changed, and not for each table.
	if _, err = db.ExecContext(ctx, `PRAGMA synchronous = OFF`); err == nil {
		err = db.fill(ctx, setup)
	}
	if err == nil {
		_, err = db.ExecContext(ctx, `PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL`)
	}
	if err = errors.Join(err, db.Close()); err != nil {
		return fmt.Errorf("create %s: %w", path, err)
	}
	if err := os.Link(draft, path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
