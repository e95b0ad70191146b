package state

import (
	"context"
	"database/sql"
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

// BeginTx waits until no other transaction runs, and starts one.
func (db *DB) BeginTx(ctx context.Context, options *sql.TxOptions) (*Tx, error) {
	tx, err := db.DB.BeginTx(ctx, options)
	if err != nil {
		return nil, err
	}
	if db.Kind == PostgreSQL {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, transactionLock); err != nil {
			_ = tx.Rollback()
			return nil, err
		}
	}
	return &Tx{tx, db.Kind}, nil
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

// PrepareContext is that of sql.Tx, with ? for values.
func (tx *Tx) PrepareContext(ctx context.Context, statement string) (*sql.Stmt, error) {
	return tx.Tx.PrepareContext(ctx, tx.kind.bind(statement))
}
