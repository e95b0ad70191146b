// Package state is the lake's database, in SQLite or PostgreSQL: the Iceberg catalog, the format version, the keys, the
// leases, and whatever else is not a table's own. Statements are written once for both, with ? for their values.
package state

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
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
	path string // of SQLite's file
}

// Setup adds a caller's own tables to a new database.
type Setup func(*DB) error

// tableScript makes the tables that are missing. If none is, it writes nothing.
func tableScript() string {
	names, _ := fs.Glob(tableFiles, "tables/*.sql") // embedded files can always be read
	var script strings.Builder
	for _, name := range names {
		statements, _ := tableFiles.ReadFile(name)
		script.WriteString(string(statements) + "\n;\n")
	}
	return script.String()
}

// tableNames also lists those that a copy of the lake takes along. One under the line "-- transient" describes a place
// or its processes, and is not among them.
func tableNames() (all, lasting []string) {
	for _, match := range regexp.MustCompile(`(?m)^(-- transient\n)?CREATE TABLE IF NOT EXISTS (\w+)`).FindAllStringSubmatch(tableScript(), -1) {
		if all = append(all, match[2]); match[1] == "" {
			lasting = append(lasting, match[2])
		}
	}
	return all, lasting
}

func (db *DB) addTables(ctx context.Context) error {
	_, err := db.DB.ExecContext(ctx, tableScript())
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
	if db.Kind == PostgreSQL {
		return db.addLackingTables(ctx)
	}
	return db.addTables(ctx)
}
