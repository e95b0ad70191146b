package lake

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// Op is a comparison.
type Op string

// The comparisons.
const (
	Equal        Op = "="
	NotEqual     Op = "<>"
	Less         Op = "<"
	LessEqual    Op = "<="
	Greater      Op = ">"
	GreaterEqual Op = ">="
)

// Value is a value of a column's type, in the one field that suits that type.
type Value struct {
	Int   int64 // a long, a boolean as 0 or 1, a date in days or a timestamp in microseconds
	Float float64
	Text  string
}

// Compare holds where "Column Op Value" does. As in DuckDB, text is ordered by its bytes, and NaN is above all numbers.
type Compare struct {
	Column schema.Column
	Op     Op
	Value  Value
}

func (c Compare) String() string {
	var value string
	switch c.Column.Type {
	case schema.Bool:
		value = strconv.FormatBool(c.Value.Int != 0)
	case schema.Long:
		value = strconv.FormatInt(c.Value.Int, 10)
	case schema.Double:
		value = strconv.FormatFloat(c.Value.Float, 'g', -1, 64)
	case schema.Date:
		value = engine.Literal(schema.Daily.Label(int32(c.Value.Int)))
	case schema.Timestamp:
		value = engine.Literal(time.UnixMicro(c.Value.Int).UTC().Format(time.RFC3339Nano))
	default:
		value = engine.Literal(c.Value.Text)
	}
	return fmt.Sprintf("%s %s %s", c.Column.Name, c.Op, value)
}

func (c Compare) mayMatch(f *File) bool {
	if c.Op == Equal && !f.tuple.mayHold(c.Column, c.Value) {
		return false
	}
	stats := f.Stats(c.Column.ID)
	if nan := (Value{Float: math.NaN()}); stats.NaNs > 0 && c.mayMatchBetween(nan, nan) {
		return true
	}
	if stats.Nulls+stats.NaNs == f.Rows {
		return false
	}
	low, hasLow := decodeBound(c.Column.Type, stats.Low)
	high, hasHigh := decodeBound(c.Column.Type, stats.High)
	return !hasLow || !hasHigh || c.mayMatchBetween(low, high)
}

// mayMatchBetween does not assume that the bounds are values of the file, since text bounds are cut short.
func (c Compare) mayMatchBetween(low, high Value) bool {
	fromLow, fromHigh := low.compare(c.Value), high.compare(c.Value)
	switch c.Op {
	case Equal:
		return fromLow <= 0 && fromHigh >= 0
	case NotEqual:
		return fromLow != 0 || fromHigh != 0
	case Less:
		return fromLow < 0
	case LessEqual:
		return fromLow <= 0
	case Greater:
		return fromHigh > 0
	case GreaterEqual:
		return fromHigh >= 0
	}
	return true
}

func (v Value) compare(other Value) int {
	// cmp puts NaN first, so comparing the negatives the other way round puts it last.
	return cmp.Or(cmp.Compare(v.Int, other.Int), cmp.Compare(-other.Float, -v.Float), cmp.Compare(v.Text, other.Text))
}

func decodeBound(t schema.Type, bound []byte) (Value, bool) {
	switch {
	case !t.Fixed():
		return Value{Text: string(bound)}, bound != nil
	case t == schema.Bool && len(bound) == 1:
		return Value{Int: int64(bound[0])}, true
	case t == schema.Date && len(bound) == 4:
		return Value{Int: int64(int32(binary.LittleEndian.Uint32(bound)))}, true
	case t == schema.Double && len(bound) == 8:
		return Value{Float: math.Float64frombits(binary.LittleEndian.Uint64(bound))}, true
	case len(bound) == 8:
		return Value{Int: int64(binary.LittleEndian.Uint64(bound))}, true
	}
	return Value{}, false
}

// farthestDay is about the last day from 1970, in either direction, whose microseconds fit in 64 bits.
const farthestDay = math.MaxInt64/schema.MicrosPerDay - 1

func (c Compare) partitions(def *schema.Table) (first, last int32) {
	first, last = math.MinInt32, math.MaxInt32
	day := c.Value.Int
	if c.Column.Type == schema.Timestamp {
		day /= schema.MicrosPerDay
	}
	if def.Partition == schema.Unpartitioned || c.Column.Name != def.Roles.Time || day < -farthestDay || day > farthestDay {
		return first, last
	}
	micros := c.Value.Int
	if c.Column.Type == schema.Date {
		micros *= schema.MicrosPerDay
	}
	if c.Op == Equal || c.Op == Greater || c.Op == GreaterEqual {
		first = def.Partition.Of(micros)
	}
	if c.Op == Equal || c.Op == Less || c.Op == LessEqual {
		last = def.Partition.Of(micros)
	}
	return first, last
}
