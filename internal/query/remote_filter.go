package query

import (
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"tarn/internal/engine/trinosql"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// RemoteCondition is a filter in the dialect of Trino and Athena. It holds at least wherever the filter does, and
// nowhere else if it is exact.
func RemoteCondition(filter lake.Filter) (sql string, exact bool) {
	switch f := filter.(type) {
	case lake.And:
		return joinConditions(f, " AND ", "true")
	case lake.Or:
		if list, ok := remoteList(f); ok {
			return list, true
		}
		return joinConditions(f, " OR ", "false")
	case lake.IsNull:
		if f.Not {
			return trinosql.Ident(f.Column.Name) + " IS NOT NULL", true
		}
		return trinosql.Ident(f.Column.Name) + " IS NULL", true
	case lake.Compare:
		name := trinosql.Ident(f.Column.Name)
		if value, ok := remoteValue(f.Column.Type, f.Value); ok {
			sql = name + " " + string(f.Op) + " " + value
			if f.Column.Type == schema.Double && (f.Op == lake.Greater || f.Op == lake.GreaterEqual || f.Op == lake.NotEqual) {
				sql = "(" + sql + " OR is_nan(" + name + "))" // which DuckDB has above all numbers
			}
			return sql, true
		}
	}
	return "true", false
}

// joinConditions makes a balanced tree, since engines limit the depth of an expression.
func joinConditions(parts []lake.Filter, operator, empty string) (string, bool) {
	switch len(parts) {
	case 0:
		return empty, true
	case 1:
		return RemoteCondition(parts[0])
	}
	left, leftExact := joinConditions(parts[:len(parts)/2], operator, empty)
	right, rightExact := joinConditions(parts[len(parts)/2:], operator, empty)
	return "(" + left + operator + right + ")", leftExact && rightExact
}

// remoteList is an IN, if that is what the alternatives come to.
func remoteList(either lake.Or) (sql string, ok bool) {
	var column string
	var values []string
	for _, part := range either {
		c, _ := part.(lake.Compare)
		value, ok := remoteValue(c.Column.Type, c.Value)
		if !ok || c.Op != lake.Equal || values != nil && c.Column.Name != column {
			return "", false
		}
		column, values = c.Column.Name, append(values, value)
	}
	return trinosql.Ident(column) + " IN (" + strings.Join(values, ", ") + ")", values != nil
}

// remoteValue is not ok for a value that has no plain literal.
func remoteValue(t schema.Type, v lake.Value) (sql string, ok bool) {
	usual := func(t time.Time) bool { return t.Year() >= 1 && t.Year() <= 9999 }
	switch t {
	case schema.Bool:
		return strconv.FormatBool(v.Int != 0), true
	case schema.Long:
		return "BIGINT '" + strconv.FormatInt(v.Int, 10) + "'", true
	case schema.Double:
		// Iceberg's bounds tell the two zeros apart.
		return strconv.FormatFloat(v.Float, 'e', -1, 64), v.Float != 0 && !math.IsNaN(v.Float) && !math.IsInf(v.Float, 0)
	case schema.Date:
		day := time.Unix(0, 0).UTC().AddDate(0, 0, int(v.Int))
		return "DATE '" + day.Format(time.DateOnly) + "'", usual(day)
	case schema.Timestamp:
		instant := time.UnixMicro(v.Int).UTC()
		return trinosql.Timestamp(instant), usual(instant)
	case schema.Binary:
		return "X'" + hex.EncodeToString([]byte(v.Text)) + "'", true
	}
	return trinosql.Literal(v.Text), t != schema.JSON && utf8.ValidString(v.Text) && !strings.Contains(v.Text, "\x00")
}
