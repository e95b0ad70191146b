package rollup

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Differing lists the months in which reading a rollup gives other groups than a scan of its source, which was read after it.
func Differing(ctx context.Context, eng *engine.Engine, state, source *lake.Table) (months []int32, err error) {
	r, err := open(state, source)
	if err != nil || r.misfit != nil {
		return nil, err
	}
	for month, files := range byMonth(source, source.Files) {
		rows := r.read(files, nil)
		if len(rows.uncovered) == len(files) {
			continue
		}
		var differing int64
		err := eng.WithSession(ctx, "", func(s *engine.Session) (err error) {
			differing, err = s.Count(ctx, r.differences(rows, &reading{rollup: r, uncovered: files}))
			return err
		})
		if err != nil {
			return nil, err
		} else if differing > 0 {
			months = append(months, month)
		}
	}
	return months, nil
}

// differences selects the groups that only one reading has, or that they disagree on. Sums of doubles depend on their
// order, and may differ a little.
func (r *stored) differences(a, b *reading) string {
	var names, exact []string
	unequal := []string{"count(*) <> 2"}
	for _, c := range r.target.Def.Columns {
		name := engine.Ident(c.Name)
		if names = append(names, name); c.Type != schema.Double || slices.Contains(r.target.Def.Sort, c.Name) {
			exact = append(exact, name)
			continue
		}
		unequal = append(unequal, fmt.Sprintf("count(%s) = 1 OR max(%[1]s) <> min(%[1]s) AND max(%[1]s) - min(%[1]s) > 1e-6 * (1 + max(abs(%[1]s)))", name))
	}
	summary := func(rows *reading) string {
		return r.Definition.summary(r.source.Def, r.Buckets, rows.relation(r.Definition.shape(r.source.Def)))
	}
	return fmt.Sprintf("SELECT 1 FROM ((%s) UNION ALL (%s)) either(%s) GROUP BY %s HAVING %s",
		summary(a), summary(b), strings.Join(names, ", "), strings.Join(exact, ", "), strings.Join(unequal, " OR "))
}
