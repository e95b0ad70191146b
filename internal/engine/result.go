package engine

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
)

// RowSink takes a result: first the names of its columns, then its rows.
type RowSink interface {
	Begin(columns []string) error
	// Row must not keep the slice.
	Row(cells []Cell) error
}

// resultColumn describes a column of a query before it runs.
type resultColumn struct {
	name string
	id   duckdb.Type
	info duckdb.TypeInfo // nil for a type that the driver does not know
}

// Stream runs one query and hands its result to sink, with every digit. If the query fails, sink gets nothing.
func (s *Session) Stream(ctx context.Context, query string, sink RowSink) error {
	out := &delivery{sink: sink}
	query, err := s.describe(ctx, query, func(statement *duckdb.Stmt, columns []resultColumn) error {
		if out.plan(columns, s.zone); out.converts {
			return nil
		}
		return send(ctx, statement, out)
	})
	if !out.converts || err != nil {
		return err
	}
	if query, err = s.subquery(ctx, query); err != nil {
		return err
	}
	return s.prepare(ctx, "SELECT "+strings.Join(out.expressions, ", ")+" FROM "+query, func(statement *duckdb.Stmt, _ []resultColumn) error {
		return send(ctx, statement, out)
	})
}

// WriteParquet runs one query into a Parquet file.
func (s *Session) WriteParquet(ctx context.Context, query, path string) (rows int64, err error) {
	var list []string
	query, err = s.describe(ctx, query, func(_ *duckdb.Stmt, columns []resultColumn) error {
		for i, c := range columns {
			cast := ""
			// Such as every sum of integers, which DuckDB would round to a double.
			if c.id == duckdb.TYPE_HUGEINT || c.id == duckdb.TYPE_UHUGEINT {
				cast = "::DECIMAL(38, 0)"
			}
			list = append(list, fmt.Sprintf("#%d%s AS %s", i+1, cast, Ident(c.name)))
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	if query, err = s.subquery(ctx, query); err != nil {
		return 0, err
	}
	if query, err = s.supply(ctx, query); err != nil {
		return 0, err
	}
	err = s.conn.QueryRowContext(ctx, fmt.Sprintf("COPY (SELECT %s FROM %s) TO %s (FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false)",
		strings.Join(list, ", "), query, Literal(path))).Scan(&rows)
	return rows, err
}

var errUndescribed = errors.New("the columns of the result are not known")

// describe is prepare, also for a PIVOT whose columns come from its data. That is run into a table first, so describe
// returns the query that gives the result from then on.
func (s *Session) describe(ctx context.Context, query string, use func(*duckdb.Stmt, []resultColumn) error) (string, error) {
	if err := s.prepare(ctx, query, use); !errors.Is(err, errUndescribed) {
		return query, err
	}
	const table = `"tarn:result"`
	query, err := s.subquery(ctx, query)
	if err != nil {
		return "", err
	}
	if err := s.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+table+" AS "+query); err != nil {
		return "", err
	}
	return "FROM " + table, s.prepare(ctx, "FROM "+table, use)
}

func (s *Session) prepare(ctx context.Context, query string, use func(*duckdb.Stmt, []resultColumn) error) error {
	statement, err := s.compile(ctx, query)
	if err != nil {
		return err
	}
	defer statement.Close()
	return s.conn.Raw(func(any) error { return use(statement.Stmt, statement.columns) })
}

// compiled is a statement that is ready to run, and must be closed.
type compiled struct {
	*duckdb.Stmt
	columns []resultColumn
}

// compile goes to the driver itself, since database/sql tells types only once a query has run, and not those inside others.
func (s *Session) compile(ctx context.Context, query string) (c compiled, err error) {
	if query, err = s.supply(ctx, query); err != nil {
		return c, err
	}
	err = s.conn.Raw(func(conn any) error {
		prepared, err := conn.(*duckdb.Conn).PrepareContext(ctx, query)
		if err != nil {
			return err
		}
		statement := prepared.(*duckdb.Stmt)
		columns, err := columnsOf(statement)
		if err != nil {
			return errors.Join(err, statement.Close())
		}
		c = compiled{statement, columns}
		return nil
	})
	return c, err
}

func columnsOf(statement *duckdb.Stmt) ([]resultColumn, error) {
	if statement.NumInput() > 0 {
		return nil, errors.New("the query has a parameter, such as ? or $1: write its value in its place")
	}
	count, err := statement.ColumnCount()
	if err != nil {
		return nil, err
	}
	columns := make([]resultColumn, count)
	for i := range columns {
		c := &columns[i]
		if c.name, err = statement.ColumnName(i); err != nil {
			return nil, err
		}
		if c.id, err = statement.ColumnType(i); err != nil {
			return nil, err
		} else if c.id == duckdb.TYPE_INVALID && count == 1 {
			return nil, errUndescribed
		}
		if info, err := statement.ColumnTypeInfo(i); err == nil {
			c.info = info
		}
	}
	return columns, nil
}

func send(ctx context.Context, statement *duckdb.Stmt, out *delivery) error {
	rows, err := statement.QueryContext(ctx, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	values := make([]driver.Value, len(out.names))
	for ctx.Err() == nil {
		if err := rows.Next(values); errors.Is(err, io.EOF) {
			return out.begin()
		} else if err != nil {
			return err
		}
		if err := out.row(values); err != nil {
			return err
		}
	}
	return ctx.Err()
}
