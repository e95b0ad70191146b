package engine

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Session is one connection to the engine, for one goroutine.
type Session struct {
	engine *Engine
	conn   *sql.Conn
	zone   *time.Location
	// changed is set once the session may differ from a new one.
	changed       bool
	inTransaction bool
	supplied      map[string]*supplied // by placeholder
}

// Query runs a statement and calls read once, with all its rows. It checks the rows' error and closes them.
func (s *Session) Query(ctx context.Context, query string, read func(*sql.Rows) error) error {
	query, err := s.supply(ctx, query)
	if err != nil {
		return err
	}
	return s.queryAsIs(ctx, query, read)
}

func (s *Session) queryAsIs(ctx context.Context, query string, read func(*sql.Rows) error) (err error) {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	if err := read(rows); err != nil {
		return err
	}
	return rows.Err()
}

// Exec runs statements that give no rows.
func (s *Session) Exec(ctx context.Context, statements string) error {
	s.changed = true
	statements, err := s.supply(ctx, statements)
	if err == nil {
		_, err = s.conn.ExecContext(ctx, statements)
	}
	return err
}

// Begin starts a transaction, all through which now() is the same.
func (s *Session) Begin(ctx context.Context) error {
	s.inTransaction = true
	return s.Exec(ctx, "BEGIN")
}

// Rollback ends the transaction, if there is one.
func (s *Session) Rollback(ctx context.Context) error {
	if !s.inTransaction {
		return nil
	}
	s.inTransaction = false
	return s.Exec(ctx, "ROLLBACK")
}

// InZone calls use while the session is in another zone.
func (s *Session) InZone(ctx context.Context, zone *time.Location, use func() error) error {
	if zone.String() == s.zone.String() {
		return use()
	}
	if err := s.Exec(ctx, "SET TimeZone = "+Literal(zone.String())); err != nil {
		return err
	}
	if err := use(); err != nil {
		return err
	}
	return s.Exec(ctx, "SET TimeZone = "+Literal(s.zone.String()))
}

// EachValue reads a result of one column.
func EachValue[T any](use func(T) error) func(*sql.Rows) error {
	return func(rows *sql.Rows) (err error) {
		for err == nil && rows.Next() {
			var value T
			if err = rows.Scan(&value); err == nil {
				err = use(value)
			}
		}
		return err
	}
}

// Into reads a result of one column into a list.
func Into[T any](list *[]T) func(*sql.Rows) error {
	return EachValue(func(value T) error {
		*list = append(*list, value)
		return nil
	})
}
