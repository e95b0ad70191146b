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
