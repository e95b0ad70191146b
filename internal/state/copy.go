package state

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
)

// moment is a transaction that only reads, and holds no writer up.
type moment struct {
	conn *sql.Conn
	kind Kind
}

var beginMoment = map[Kind]string{SQLite: `BEGIN DEFERRED`, PostgreSQL: `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`}

func (m moment) QueryContext(ctx context.Context, statement string, values ...any) (*sql.Rows, error) {
	return m.conn.QueryContext(ctx, m.kind.bind(statement), values...)
}

// CopyTo replaces the other database's keys, definitions, positions and all else that lasts by this one's. They are
// of one moment, in which the caller can read more through also.
func (db *DB) CopyTo(ctx context.Context, other *DB, also func(Querier) error) error {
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
	return other.transact(ctx, func(to *Tx) error {
		_, lasting := tableNames()
		for _, name := range lasting {
			if err := copyTable(ctx, from, to, name); err != nil {
				return fmt.Errorf("copy %s of the database: %w", name, err)
			}
		}
		return nil
	})
}

func copyTable(ctx context.Context, from moment, to *Tx, name string) error {
	if _, err := to.ExecContext(ctx, `DELETE FROM `+name); err != nil {
		return err
	}
	var columns []string
	var values []any
	insert := func() error {
		defer func() { values = values[:0] }()
		return to.insertAll(ctx, `INSERT INTO `+name+` ("`+strings.Join(columns, `","`)+`") VALUES %s`, len(columns), values)
	}
	err := eachRow(ctx, from, func(rows *sql.Rows) (err error) {
		if columns, err = rows.Columns(); err != nil {
			return err
		}
		row, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for _, value := range row {
			if text, ok := value.([]byte); ok { // SQLite keeps what it was given, and every such column is text
				value = string(text)
			}
			values = append(values, value)
		}
		if len(values) < valuesPerInsert {
			return nil
		}
		return insert()
	}, `SELECT * FROM `+name)
	if err != nil || len(values) == 0 {
		return err
	}
	return insert()
}
