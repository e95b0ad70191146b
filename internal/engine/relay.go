package engine

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	"github.com/duckdb/duckdb-go/v2"
)

// The driver returns a result only once it holds all of it. So a large one leaves DuckDB another way: as the arguments
// of this function, which the query calls for each row.
const relayFunction = "__internal_relay"

// Relay is Stream for a result that may not fit in memory. It costs a millisecond more, and the query may fail after
// sink has taken some rows.
func (s *Session) Relay(ctx context.Context, query string, sink RowSink) error {
	out := &delivery{sink: sink}
	query, err := s.describe(ctx, query, func(_ *duckdb.Stmt, columns []resultColumn) error {
		out.plan(columns, s.zone)
		return nil
	})
	if err == nil {
		query, err = s.subquery(ctx, query)
	}
	if err != nil {
		return err
	}
	if err := s.Each(ctx, "SELECT "+strings.Join(out.expressions, ", ")+" FROM "+query, out.row); err != nil {
		return err
	}
	return out.begin()
}

// Each passes a SELECT's rows to take as they are made, in order and one at a time, but on any of the engine's threads.
// take must not keep the slice.
func (s *Session) Each(ctx context.Context, query string, take func(row []driver.Value) error) error {
	out := &taker{take: take}
	// Numbering the rows makes one thread pass them on, in their order.
	err := s.Exec(context.WithValue(ctx, takerKey{}, out),
		"SELECT 1 FROM (SELECT row_number() OVER (), * FROM (\n"+query+"\n)) WHERE "+relayFunction+"(*COLUMNS(*))")
	return cmp.Or(out.failure, err)
}

type taker struct {
	take    func([]driver.Value) error
	failure error // which DuckDB would give back only as text
}

type takerKey struct{}

func (t *taker) row(values []driver.Value) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // nothing could catch it on a thread of the engine
			err = fmt.Errorf("internal error: %v", cause)
		}
		t.failure = err
	}()
	return t.take(values)
}

// relay is the function.
type relay struct{}

func addRelay(db *sql.DB) error {
	conn, err := db.Conn(context.Background())
	if err != nil {
		return err
	}
	defer conn.Close()
	return duckdb.RegisterScalarUDF(conn, relayFunction, &relay{})
}

// Config implements duckdb.ScalarFunc.
func (*relay) Config() duckdb.ScalarFuncConfig {
	// Neither can fail, as these types take no details.
	anything, _ := duckdb.NewTypeInfo(duckdb.TYPE_ANY)
	boolean, _ := duckdb.NewTypeInfo(duckdb.TYPE_BOOLEAN)
	return duckdb.ScalarFuncConfig{VariadicTypeInfo: anything, ResultTypeInfo: boolean, Volatile: true, SpecialNullHandling: true}
}

// Executor implements duckdb.ScalarFunc.
func (*relay) Executor() duckdb.ScalarFuncExecutor {
	return duckdb.ScalarFuncExecutor{RowContextExecutor: func(ctx context.Context, values []driver.Value) (any, error) {
		out, ok := ctx.Value(takerKey{}).(*taker)
		if !ok || len(values) == 0 {
			return nil, errors.New(relayFunction + " is not for queries")
		}
		return false, out.row(values[1:])
	}}
}
