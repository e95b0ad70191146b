package state

import (
	"context"
	"database/sql/driver"
	"errors"
)

// unsynced has the statements that make a connection's commits quick, and those that undo them.
var unsynced = map[Kind]struct{ set, reset string }{
	SQLite:     {`PRAGMA synchronous = NORMAL; PRAGMA busy_timeout = 2000`, `PRAGMA synchronous = FULL; PRAGMA busy_timeout = 60000`},
	PostgreSQL: {`SET synchronous_commit = off`, `RESET synchronous_commit`},
}

// ExecUnsynced runs a statement whose effect may be lost: it waits for no fsync, and only briefly for other writers.
func (db *DB) ExecUnsynced(ctx context.Context, statement string, values ...any) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err = conn.ExecContext(ctx, unsynced[db.Kind].set); err == nil {
		_, err = conn.ExecContext(ctx, db.Kind.bind(statement), values...)
	}
	if _, resetErr := conn.ExecContext(ctx, unsynced[db.Kind].reset); resetErr != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // so that no commit ever gets this connection
		return errors.Join(err, resetErr)
	}
	return err
}
