package query

import (
	"database/sql"
	"fmt"
	"math"
	"strings"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// bound is what a constant says about a column that an operand is made from.
type bound interface {
	// filter holds at least where "operand op constant" does. It may be nil.
	filter(column schema.Column, op lake.Op) lake.Filter
}

// point is a constant in the column's own type.
type point lake.Value

func (p point) filter(column schema.Column, op lake.Op) lake.Filter {
	return lake.Compare{Column: column, Op: op, Value: lake.Value(p)}
}

// span is the values of a column, from start and below end, whose operand is neither surely below nor surely above a constant.
type span struct {
	start, end int64
	// tight says that the operand is the same all through the span and is not above the constant; hit, that it is the constant.
	tight, hit bool
}

func (s span) filter(column schema.Column, op lake.Op) lake.Filter {
	from := func(v int64) lake.Filter { return point{Int: v}.filter(column, lake.GreaterEqual) }
	below := func(v int64) lake.Filter { return point{Int: v}.filter(column, lake.Less) }
	switch {
	case op == lake.Equal:
		return lake.And{from(s.start), below(s.end)}
	case op == lake.Greater && s.tight:
		return from(s.end)
	case op == lake.Greater || op == lake.GreaterEqual:
		return from(s.start)
	case op == lake.Less && s.tight && s.hit:
		return below(s.start)
	case op == lake.Less || op == lake.LessEqual:
		return below(s.end)
	}
	return nil
}

// boundsQuery has DuckDB cast constants as it would to compare them with the operand: a list has the same rules.
// It gives a row for each, of its type and then what readBound takes.
func boundsQuery(o operand, constants []string) string {
	values := fmt.Sprintf("(SELECT unnest([NULL::%s, %s][2:]) AS v)", o.sqlType, strings.Join(constants, ", "))
	if o.unit != "" {
		return calendarQuery(o, values)
	}
	value := "v"
	switch o.column.Type {
	case schema.Bool:
		value = "v::BIGINT"
	case schema.Long:
		value = "v::DOUBLE"
	case schema.Date:
		value = "v::DATE - DATE '1970-01-01'"
	case schema.Timestamp:
		value = "epoch_us(v)"
	default:
	}
	return "SELECT typeof(v), " + value + " FROM " + values
}

// calendarQuery finds the unit around each constant on the zone's clock. Where the zone changes its offset, a clock
// time can be two instants or none, so each end is given by all the offsets in use within two days of it.
func calendarQuery(o operand, values string) string {
	clock := "v::TIMESTAMP"
	if o.sqlType == "BIGINT" {
		clock = "make_date(v::BIGINT, 1, 1)::TIMESTAMP"
	}
	instants := func(clock string) string {
		const twoDays = 2 * schema.MicrosPerDay
		return fmt.Sprintf("epoch_us((%[1]s - INTERVAL '2 days')::TIMESTAMPTZ) + %[2]d, epoch_us(%[1]s::TIMESTAMPTZ), "+
			"epoch_us((%[1]s + INTERVAL '2 days')::TIMESTAMPTZ) - %[2]d", clock, int64(twoDays))
	}
	return fmt.Sprintf(`SELECT typeof(v), clock = opens, %s, %s FROM (
		SELECT v, %s AS clock, date_trunc('%[4]s', clock) AS opens, opens + INTERVAL '1 %[4]s' AS closes FROM %s)`,
		instants("opens"), instants("closes"), clock, o.unit, values)
}

// readBound is nil for a null, and where the comparison would cast the column in a way that may not keep its order.
func readBound(o operand, row *sql.Rows) (bound, error) {
	if o.unit != "" {
		return readCalendarSpan(o, row)
	}
	var sqlType string
	var value any
	if err := row.Scan(&sqlType, &value); err != nil {
		return nil, err
	}
	same := canonicalType(sqlType) == o.sqlType
	switch v := value.(type) {
	case string:
		if same {
			return point{Text: v}, nil
		}
	case int64:
		if same {
			return point{Int: v}, nil
		} else if o.column.Type == schema.Date && isTime(sqlType) {
			return span{start: v - 1, end: v + 2}, nil // midnight moves with the zone
		}
	case float64:
		// From 2^53 on, doubles skip integers.
		switch exact := math.Abs(v) < 1<<53; {
		case same && o.column.Type == schema.Double:
			return point{Float: v}, nil
		case same && exact:
			return point{Int: int64(v)}, nil
		case exact && o.column.Type == schema.Long && (sqlType == "DOUBLE" || strings.HasPrefix(sqlType, "DECIMAL")):
			return span{start: int64(math.Floor(v)), end: int64(math.Ceil(v)) + 1}, nil
		}
	}
	return nil, nil
}

func readCalendarSpan(o operand, row *sql.Rows) (bound, error) {
	var sqlType string
	var hit sql.NullBool
	var opens, closes [3]sql.NullInt64
	if err := row.Scan(&sqlType, &hit, &opens[0], &opens[1], &opens[2], &closes[0], &closes[1], &closes[2]); err != nil {
		return nil, err
	}
	if sqlType != o.sqlType && (!isTime(sqlType) || !isTime(o.sqlType)) {
		return nil, nil
	}
	s := span{start: math.MaxInt64, end: math.MinInt64, hit: hit.Bool, tight: true}
	for i := range opens {
		if !opens[i].Valid || !closes[i].Valid {
			return nil, nil
		}
		s.start, s.end = min(s.start, opens[i].Int64), max(s.end, closes[i].Int64)
		s.tight = s.tight && opens[i] == opens[0] && closes[i] == closes[0]
	}
	return s, nil
}

func canonicalType(name string) string {
	if name == "TIMESTAMP WITH TIME ZONE" {
		return schema.Timestamp.SQL()
	}
	return name
}

func isTime(name string) bool {
	return name == "DATE" || name == "TIMESTAMP" || canonicalType(name) == schema.Timestamp.SQL()
}
