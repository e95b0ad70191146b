package query

import (
	"slices"
	"strings"

	"tarn/internal/engine/ast"
	"tarn/internal/schema"
)

// operand is a column, or a timestamp column cut down to a unit of the calendar in the query's zone.
type operand struct {
	column schema.Column
	// unit is empty for the column itself.
	unit string
	// sqlType is the operand's own type. With a unit, BIGINT is the number of the year.
	sqlType string
}

// units are those of date_trunc, from fine to coarse.
var units = []string{"", "microsecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year"}

func finer(a, b string) bool { return slices.Index(units, a) < slices.Index(units, b) }

func (t *translator) operand(n ast.Node) (operand, bool) {
	switch n := n.(type) {
	case *ast.Cast:
		switch o, ok := t.timeOperand(n.Operand); {
		case ok && n.To == "date":
			return o.cut("day", "DATE"), true
		case ok && n.To == "timestamp":
			return o.cut("microsecond", "TIMESTAMP"), true
		}
	case *ast.Call:
		return t.calendarOperand(n)
	case *ast.Column:
		if len(t.through) > 0 {
			if inner, item := t.inward(n); item != nil {
				return inner.operand(item)
			}
		}
	}
	column, ok := t.column(n)
	// JSON and bytes are not compared by their bounds.
	return operand{column: column, sqlType: column.Type.SQL()}, ok && column.Type != schema.JSON && column.Type != schema.Binary
}

func (t *translator) timeOperand(n ast.Node) (operand, bool) {
	o, ok := t.operand(n)
	return o, ok && o.column.Type == schema.Timestamp && o.sqlType != "BIGINT"
}

func (t *translator) calendarOperand(call *ast.Call) (operand, bool) {
	name, unit, arguments := call.Name, "year", call.Arguments
	if len(arguments) == 2 && name != "year" {
		part, ok := arguments[0].(*ast.Constant)
		if !ok {
			return operand{}, false
		}
		unit, arguments = strings.TrimSuffix(ast.Fold(part.Text), "s"), arguments[1:]
	}
	if len(arguments) != 1 {
		return operand{}, false
	}
	o, ok := t.timeOperand(arguments[0])
	// A week may start in the month before, so only units up to a day fit inside all coarser ones.
	if !ok || !finer("", unit) || finer("day", o.unit) {
		return operand{}, false
	}
	switch {
	case name == "date_trunc" || name == "datetrunc":
		if o.sqlType == "DATE" {
			return o.cut(unit, "TIMESTAMP"), true
		}
		return o.cut(unit, o.sqlType), true
	case unit == "year" && (name == "year" || name == "date_part" || name == "datepart"):
		return o.cut(unit, "BIGINT"), true
	}
	return operand{}, false
}

func (o operand) cut(unit, sqlType string) operand {
	if finer(o.unit, unit) {
		o.unit = unit
	}
	o.sqlType = sqlType
	return o
}
