package state

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// bind numbers a statement's placeholders where the database wants that. No statement has a ? in a literal.
func (k Kind) bind(statement string) string {
	if k != PostgreSQL {
		return statement
	}
	var numbered strings.Builder
	for i, part := range strings.Split(statement, "?") {
		if i > 0 {
			numbered.WriteString("$" + strconv.Itoa(i))
		}
		numbered.WriteString(part)
	}
	return numbered.String()
}

// ExecContext is that of sql.DB, with ? for values.
func (db *DB) ExecContext(ctx context.Context, statement string, values ...any) (sql.Result, error) {
	return db.DB.ExecContext(ctx, db.Kind.bind(statement), values...)
}

// QueryContext is that of sql.DB, with ? for values.
func (db *DB) QueryContext(ctx context.Context, statement string, values ...any) (*sql.Rows, error) {
	return db.DB.QueryContext(ctx, db.Kind.bind(statement), values...)
}

// QueryRowContext is that of sql.DB, with ? for values.
func (db *DB) QueryRowContext(ctx context.Context, statement string, values ...any) *sql.Row {
	return db.DB.QueryRowContext(ctx, db.Kind.bind(statement), values...)
}

// Tx is a transaction. In both kinds of database, only one runs at a time.
type Tx struct {
	*sql.Tx
	kind Kind
}

// transact waits until no other transaction runs, and commits what change does unless it fails.
func (db *DB) transact(ctx context.Context, change func(*Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if db.Kind == PostgreSQL {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, transactionLock); err != nil {
			return err
		}
	}
	if err := change(&Tx{tx, db.Kind}); err != nil {
		return err
	}
	return tx.Commit()
}

// ExecContext is that of sql.Tx, with ? for values.
func (tx *Tx) ExecContext(ctx context.Context, statement string, values ...any) (sql.Result, error) {
	return tx.Tx.ExecContext(ctx, tx.kind.bind(statement), values...)
}

// QueryContext is that of sql.Tx, with ? for values.
func (tx *Tx) QueryContext(ctx context.Context, statement string, values ...any) (*sql.Rows, error) {
	return tx.Tx.QueryContext(ctx, tx.kind.bind(statement), values...)
}

// QueryRowContext is that of sql.Tx, with ? for values.
func (tx *Tx) QueryRowContext(ctx context.Context, statement string, values ...any) *sql.Row {
	return tx.Tx.QueryRowContext(ctx, tx.kind.bind(statement), values...)
}

const valuesPerInsert = 2000

// insertAll runs a statement whose %s stands for rows of so many values, on all values, in few round trips.
func (tx *Tx) insertAll(ctx context.Context, statement string, width int, values []any, more ...any) error {
	for some := range slices.Chunk(values, max(1, valuesPerInsert/width)*width) {
		if _, err := tx.ExecContext(ctx, fmt.Sprintf(statement, placeholders(len(some)/width, width)), append(some, more...)...); err != nil {
			return err
		}
	}
	return nil
}

func placeholders(rows, width int) string {
	return strings.Repeat(",(?"+strings.Repeat(",?", width-1)+")", rows)[1:]
}

// storable is text that PostgreSQL takes.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
