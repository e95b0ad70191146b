package layout

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/querylog"
	"tarn/internal/schema"
)

const (
	// maxShapes is how many logged shapes a trial replays: those that have taken the most time.
	maxShapes = 10
	// draws is how many sets of values each gets, since a rare value and a common one cost very differently.
	draws = 3
)

func (tried *Tried) chooseQueries(ctx context.Context, l *lake.Lake, eng *engine.Engine, slice *lake.Table, r TryRequest) error {
	for _, text := range r.Queries {
		tried.Queries = append(tried.Queries, Replayed{SQL: text, Timezone: r.Timezone, Weight: 1})
	}
	if len(r.Queries) > 0 {
		return nil
	}
	shapes, err := querylog.Read(ctx, l.DB(), slice.Name)
	if err != nil {
		return err
	}
	// What a rollup or an earlier result answers does not depend on the layout.
	scans := func(s querylog.Shape) int64 { return s.Runs - s.RollupRuns - s.CachedRuns }
	shapes = slices.DeleteFunc(shapes, func(s querylog.Shape) bool { return s.SQL == "" || scans(s) <= 0 })
	if len(shapes) == 0 {
		tried.note("no query that scans " + slice.Name + " has been logged: pass some with --query")
	}
	for _, shape := range shapes[:min(len(shapes), maxShapes)] {
		d, err := draw(ctx, eng, slice, shape)
		if err != nil {
			return err
		}
		for row := range draws {
			q := Replayed{Timezone: shape.Timezone, Weight: float64(scans(shape)) / draws}
			q.SQL = shape.Fill(func(_ int, p querylog.Placeholder) string { return d.literal(p, row) })
			if last := len(tried.Queries) - 1; last >= 0 && tried.Queries[last].SQL == q.SQL {
				tried.Queries[last].Weight += q.Weight
			} else {
				tried.Queries = append(tried.Queries, q)
			}
		}
	}
	return nil
}

// drawn is values for the placeholders of a shape, since the log keeps none.
type drawn struct {
	table *lake.Table
	// values has, by column, those of a few rows. A common value is as likely as it is among the rows.
	values map[string][]string
	// from and to are the latest stretch of the slice that is as long as the shape's ranges were.
	from, to time.Time
}

func draw(ctx context.Context, eng *engine.Engine, slice *lake.Table, shape querylog.Shape) (*drawn, error) {
	d := &drawn{table: slice, values: map[string][]string{}}
	var columns, list []string
	for _, p := range shape.Placeholders {
		if p.Table == slice.Name && slice.Def.Index(p.Column) >= 0 && !slices.Contains(columns, p.Column) {
			columns, list = append(columns, p.Column), append(list, engine.Ident(p.Column)+"::VARCHAR")
		}
	}
	if len(columns) == 0 {
		return d, nil
	}
	rows := slice.Relation(slice.Files, lake.RelationOptions{})
	return d, eng.WithSession(ctx, shape.Timezone, func(s *engine.Session) error {
		// Ordering by a hash draws the same rows each time, and those with the fewest nulls first.
		query := fmt.Sprintf("SELECT %s FROM (%s) ORDER BY list_count([%[1]s]) DESC, hash(%[1]s, %[3]s) LIMIT %[4]d",
			strings.Join(list, ", "), rows, engine.Ident(cmp.Or(slice.Def.Roles.Time, slice.Def.Columns[0].Name)), draws)
		err := s.Query(ctx, query, func(rows *sql.Rows) error { return d.scan(rows, columns) })
		if err != nil || slice.Def.Roles.Time == "" {
			return err
		}
		query = fmt.Sprintf("SELECT min(%s), max(%[1]s) FROM (%s)", engine.Ident(slice.Def.Roles.Time), rows)
		return s.Query(ctx, query, func(rows *sql.Rows) error {
			rows.Next()
			err := rows.Scan(&d.from, &d.to)
			d.to = d.to.Truncate(time.Hour).Add(time.Hour)
			if length := shape.Read(slice.Name).Range; length > 0 {
				d.from = d.to.Add(-length)
			}
			return err
		})
	})
}

func (d *drawn) scan(rows *sql.Rows, columns []string) error {
	for rows.Next() {
		values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, value := range values {
			if value.Valid {
				d.values[columns[i]] = append(d.values[columns[i]], value.String)
			}
		}
	}
	return nil
}

// literal is empty where the table has nothing to offer.
func (d *drawn) literal(p querylog.Placeholder, row int) string {
	values := d.values[p.Column]
	if p.Table != d.table.Name || len(values) == 0 {
		return ""
	}
	value := values[row%len(values)]
	if p.Column == d.table.Def.Roles.Time {
		switch p.Op {
		case ">", ">=":
			value = d.from.UTC().Format(time.RFC3339)
		case "<", "<=":
			value = d.to.UTC().Format(time.RFC3339)
		}
		if p.Kind != "STRING" || p.StandIn == "'1 day'" {
			return ""
		}
	}
	if t := d.table.Def.Columns[d.table.Def.Index(p.Column)].Type; p.Kind != "STRING" && (t == schema.Long || t == schema.Double) {
		return value
	}
	return engine.Literal(value)
}
