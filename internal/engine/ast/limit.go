package ast

import "strconv"

// MostRows is the LIMIT of a query, if that is a plain number of rows.
func MostRows(query Node) (rows int64, limited bool) {
	for _, fields := range listOf[map[string]any](query.Info().fields, "modifiers") {
		modifier := object(fields)
		if limit, ok := modifier.node("limit").(*Constant); ok && limit.Kind == "INTEGER" && modifier.text("limit_type") == "ROW_COUNT" {
			rows, err := strconv.ParseInt(limit.Text, 10, 64)
			return rows, err == nil
		}
	}
	return 0, false
}
