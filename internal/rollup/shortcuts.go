package rollup

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine/ast"
)

// plainTruncations are the units of date_trunc that DuckDB's two calendars agree on.
var plainTruncations = strings.Fields("minute hour day week month quarter year")

// shorten spares a calendar expression in UTC the calendar of zones, which DuckDB would ask about each row.
func (b *block) shorten(n ast.Node) {
	subject, _ := calendarOf(n)
	if zone := b.query.Zone; zone != "" && zone != "UTC" || !b.isTime(subject) || b.isAlias(subject) {
		return
	}
	r := replacement{subject, "make_timestamp(epoch_us(" + b.quote(subject) + "))"}
	switch ast.FunctionName(n) {
	case "time_bucket":
		return // it asks no zone
	case "date_trunc", "datetrunc":
		unit := strings.TrimSuffix(ast.Fold(textOf(n.(*ast.Call).Arguments[0])), "s")
		if !slices.Contains(plainTruncations, unit) {
			return
		}
		r = replacement{n, fmt.Sprintf("make_timestamptz(epoch_us(date_trunc('%s', %s)))", unit, r.sql)}
	}
	if !slices.Contains(b.shortcuts, r) {
		b.shortcuts = append(b.shortcuts, r)
	}
}

// matchesByText reports whether a UNION is ordered by an expression, which must read as one of its outputs does.
func matchesByText(root ast.Node) bool {
	for n := range ast.All(root) {
		if n.Info().Type == "SET_OPERATION_NODE" && slices.ContainsFunc(n.Info().Children, func(child ast.Node) bool {
			return child.Info().Category == ast.Expression && hasChildren(child)
		}) {
			return true
		}
	}
	return false
}
