// Package state is the lake's database, in SQLite or PostgreSQL: the Iceberg catalog, the format version, the keys, the
// leases, and whatever else is not a table's own. Statements are written once for both, with ? for their values.
package state

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"time"
)

// FormatVersion is the version of everything that a lake stores. docs/format.md describes it.
const FormatVersion = 1

// Kind is the program that runs a database.
type Kind string

// The kinds.
const (
	SQLite     Kind = "SQLite"
	PostgreSQL Kind = "PostgreSQL"
)

//go:embed tables/*.sql
var tableFiles embed.FS

// DB is an open database.
type DB struct {
	*sql.DB
	Kind Kind
}

// Setup adds a caller's own tables to a new database.
type Setup func(*DB) error

// addTables makes those that are missing. If none is, it writes nothing.
func (db *DB) addTables(ctx context.Context) error {
	names, err := fs.Glob(tableFiles, "tables/*.sql")
	var script []byte
	for i := 0; err == nil && i < len(names); i++ {
		var statements []byte
		statements, err = tableFiles.ReadFile(names[i])
		script = append(append(script, statements...), "\n;"...)
	}
	if err == nil {
		_, err = db.DB.ExecContext(ctx, string(script))
	}
	return err
}

// fill makes a new database. Its version comes last, and says that it is whole.
func (db *DB) fill(ctx context.Context, setup Setup) error {
	if err := db.addTables(ctx); err != nil {
		return err
	}
	if err := setup(db); err != nil {
		return err
	}
	_, err := db.ExecContext(ctx, `INSERT INTO tarn_lake VALUES (?, ?)`, FormatVersion, time.Now().Unix())
	return err
}

// admit refuses a database of a newer format, and readies any other for use.
func (db *DB) admit(ctx context.Context, name string) error {
	var version int
	if err := db.QueryRowContext(ctx, `SELECT format_version FROM tarn_lake`).Scan(&version); err != nil {
		return fmt.Errorf("read %s: %w", name, err)
	}
	if version > FormatVersion {
		return fmt.Errorf("%s has format version %d, and this tarn knows up to %d: use a newer tarn", name, version, FormatVersion)
	}
	return db.addTables(ctx)
}
