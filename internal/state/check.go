package state

import (
	"context"
	"errors"

	"github.com/mattn/go-sqlite3"
)

// Check has SQLite compare its pages and indexes, and gives the first thing that is wrong, if any is. PostgreSQL
// looks after itself.
func (db *DB) Check(ctx context.Context) (problem string, err error) {
	if db.Kind != SQLite {
		return "", nil
	}
	err = db.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&problem)
	if failure, ok := errors.AsType[sqlite3.Error](err); ok && failure.Code == sqlite3.ErrCorrupt {
		return failure.Error(), nil
	} else if problem == "ok" {
		problem = ""
	}
	return problem, err
}

// Unreferenced gives the files that the last sweep found no use for.
func (db *DB) Unreferenced(ctx context.Context) (names map[string]bool, err error) {
	rows, err := db.QueryContext(ctx, `SELECT name FROM tarn_unreferenced`)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	names = map[string]bool{}
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names[name] = true
	}
	return names, rows.Err()
}
