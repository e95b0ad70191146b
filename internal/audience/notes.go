package audience

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

func (q *question) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(q.notes, text) {
		q.notes = append(q.notes, text)
	}
}

func (q *question) noteUnreadable(err error) {
	q.note("sketches could not be read, so rows were scanned: %v", err)
}

// noteOddities explains the zeros that come from a slip: a range without data, or a name that no event has.
func (q *question) noteOddities(ctx context.Context) error {
	listed := map[schema.Column][]string{}
	for _, c := range q.root.criteria() {
		l := q.leaves[c]
		if l.span != derive.Always && len(q.table.Prune(l.during.filter)) == 0 {
			q.note("%s has no events %s%s", q.table.Name, c.days(q.today), q.dataRange())
		}
		for i, named := range c.named(q.table.Def) {
			column := l.names[i].column
			for _, name := range named.values {
				// Where sketches cannot be read, names does without them.
				if found, _ := q.sketches.Has(column, name.Text); found {
					continue
				}
				if _, ok := listed[column]; !ok {
					var err error
					if listed[column], err = q.names(ctx, column); err != nil {
						return err
					}
				}
				q.noteIfUnknown(named.role, name.Text, listed[column])
			}
		}
	}
	return nil
}

func (q *question) noteIfUnknown(role, name string, known []string) {
	if _, found := slices.BinarySearch(known, name); found {
		return
	}
	hint := ""
	if nearest := schema.Nearest(name, known); nearest != "" {
		hint = fmt.Sprintf(": did you mean %q?", nearest)
	}
	q.note("the %s %q never occurs in %s%s", role, name, q.table.Name, hint)
}

// names lists every value of the app or event column, in order.
func (q *question) names(ctx context.Context, column schema.Column) ([]string, error) {
	names, unread, err := q.sketches.Names(column)
	if err != nil {
		names, unread, err = nil, q.table.Files, nil
	}
	if len(unread) > 0 {
		query := fmt.Sprintf("SELECT DISTINCT %s FROM (%s) WHERE %[1]s IS NOT NULL", engine.Ident(column.Name), q.table.Relation(unread, lake.RelationOptions{}))
		err = q.eachText(ctx, query, func(name []byte) { names = append(names, string(name)) })
	}
	slices.Sort(names)
	return names, err
}

// days describes the criterion's range.
func (c *Criterion) days(today int32) string {
	switch {
	case c.LastDays != 0:
		return fmt.Sprintf("from %s to %s", schema.Daily.Label(today+1-int32(c.LastDays)), schema.Daily.Label(today))
	case c.To == nil:
		return "from " + c.From.Format(time.DateOnly) + " on"
	case c.From == nil:
		return "up to " + c.To.Format(time.DateOnly)
	}
	return fmt.Sprintf("from %s to %s", c.From.Format(time.DateOnly), c.To.Format(time.DateOnly))
}

func (q *question) dataRange() string {
	files, grain := q.table.Files, q.table.Def.Partition
	if len(files) == 0 || grain == schema.Unpartitioned {
		return ""
	}
	return fmt.Sprintf("; its events are from %s to %s (UTC)", grain.Label(files[0].Partition), grain.Label(files[len(files)-1].Partition))
}
