package ast

// OrderByAll is the star that stands for the ALL of a query's ORDER BY ALL, or nil. It means the query's own outputs,
// and no column of its tables.
func OrderByAll(query Node) *Star {
	for _, modifier := range listOf[map[string]any](query.Info().fields, "modifiers") {
		if orders := listOf[map[string]any](modifier, "orders"); len(orders) == 1 {
			if star, ok := object(orders[0]).node("expression").(*Star); ok && star.Whole() && star.Table == "" && field[bool](star.fields, "columns") {
				return star
			}
		}
	}
	return nil
}
