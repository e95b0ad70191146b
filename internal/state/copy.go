package state

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

// Querier is a database, or one moment of it.
type Querier interface {
	QueryContext(ctx context.Context, statement string, values ...any) (*sql.Rows, error)
}

// moment is a transaction that only reads, and holds no writer up.
type moment struct {
	conn *sql.Conn
	kind Kind
}

var beginMoment = map[Kind]string{SQLite: `BEGIN DEFERRED`, PostgreSQL: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`}

func (m moment) QueryContext(ctx context.Context, statement string, values ...any) (*sql.Rows, error) {
	return m.conn.QueryContext(ctx, m.kind.bind(statement), values...)
}

// A table under the line "-- transient" describes one place or its processes, so a copy of the lake starts without its rows.
const tableStatement = `(?m)^(-- transient\n)?CREATE TABLE IF NOT EXISTS (\w+)`

func lastingTables() (names []string, err error) {
	files, err := fs.Glob(tableFiles, "tables/*.sql")
	for i := 0; err == nil && i < len(files); i++ {
		var statements []byte
		statements, err = tableFiles.ReadFile(files[i])
		for _, match := range regexp.MustCompile(tableStatement).FindAllStringSubmatch(string(statements), -1) {
			if match[1] == "" {
				names = append(names, match[2])
			}
		}
	}
	return names, err
}

// CopyTo replaces the other database's keys, definitions, positions and all else that lasts by this one's. They are
// of one moment, in which the caller can read more through also.
func (db *DB) CopyTo(ctx context.Context, other *DB, also func(Querier) error) error {
	names, err := lastingTables()
	if err != nil {
		return err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }() // closes it, and so ends the transaction
	if _, err := conn.ExecContext(ctx, beginMoment[db.Kind]); err != nil {
		return err
	}
	from := moment{conn, db.Kind}
	if err := also(from); err != nil {
		return err
	}
	to, err := other.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = to.Rollback() }()
	for _, name := range names {
		if err := copyTable(ctx, from, to, name); err != nil {
			return fmt.Errorf("copy %s of the database: %w", name, err)
		}
	}
	return to.Commit()
}

const valuesPerInsert = 2000

func copyTable(ctx context.Context, from moment, to *Tx, name string) (err error) {
	if _, err := to.ExecContext(ctx, `DELETE FROM `+name); err != nil {
		return err
	}
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+name)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	var values []any
	insert := func() error {
		row := ",(?" + strings.Repeat(",?", len(columns)-1) + ")"
		_, err := to.ExecContext(ctx, fmt.Sprintf(`INSERT INTO %s ("%s") VALUES %s`,
			name, strings.Join(columns, `","`), strings.Repeat(row, len(values)/len(columns))[1:]), values...)
		values = values[:0]
		return err
	}
	row, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range row {
		targets[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for _, value := range row {
			if text, ok := value.([]byte); ok { // SQLite keeps what it was given, and every such column is text
				value = string(text)
			}
			values = append(values, value)
		}
		if len(values) >= valuesPerInsert {
			if err := insert(); err != nil {
				return err
			}
		}
	}
	if err := rows.Err(); err != nil || len(values) == 0 {
		return err
	}
	return insert()
}
