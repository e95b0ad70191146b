package engine

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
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
	// Numbering the rows makes one thread pass them on, in their order.
	err = s.Exec(context.WithValue(ctx, deliveryKey{}, out), "SELECT 1 FROM (SELECT row_number() OVER (), "+
		strings.Join(out.expressions, ", ")+" FROM "+query+") WHERE "+relayFunction+"(*COLUMNS(*))")
	if err = cmp.Or(out.failure, err); err != nil {
		return err
	}
	return out.begin()
}

type deliveryKey struct{}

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
		out, ok := ctx.Value(deliveryKey{}).(*delivery)
		if !ok || len(values) != len(out.names)+1 {
			return nil, errors.New(relayFunction + " is not for queries")
		}
		out.failure = out.row(values[1:])
		return false, out.failure
	}}
}
