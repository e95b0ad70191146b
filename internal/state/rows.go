package state

import (
	"context"
	"database/sql"
	"errors"
)

// Querier is a database, a transaction, or one moment of a database.
type Querier interface {
	QueryContext(ctx context.Context, statement string, values ...any) (*sql.Rows, error)
}

// eachRow visits the rows of a query.
func eachRow(ctx context.Context, db Querier, visit func(*sql.Rows) error, query string, values ...any) (err error) {
	rows, err := db.QueryContext(ctx, query, values...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// ScanMap reads the rows of a query of two columns.
func ScanMap[V any](ctx context.Context, db Querier, query string, values ...any) (map[string]V, error) {
	all := map[string]V{}
	return all, eachRow(ctx, db, func(rows *sql.Rows) error {
		var key string
		var value V
		err := rows.Scan(&key, &value)
		all[key] = value
		return err
	}, query, values...)
}

// scanAll reads every row of a query. Where there is no lake, there are none.
func scanAll[T any](ctx context.Context, db *DB, scan func(*sql.Rows) (T, error), query string, values ...any) (all []T, err error) {
	if db == nil {
		return nil, nil
	}
	err = eachRow(ctx, db, func(rows *sql.Rows) error {
		item, err := scan(rows)
		all = append(all, item)
		return err
	}, query, values...)
	if err != nil {
		return nil, err
	}
	return all, nil
}

func scanText(rows *sql.Rows) (text string, err error) {
	err = rows.Scan(&text)
	return text, err
}

// changedAny takes the outcome of a statement, and reports whether it has changed a row.
func changedAny(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	changed, err := result.RowsAffected()
	return changed > 0, err
}
