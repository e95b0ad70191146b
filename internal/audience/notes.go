package audience

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

func (q *question) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(q.result.Notes, text) {
		q.result.Notes = append(q.result.Notes, text)
	}
}

func (q *question) noteUnreadable(err error) {
	q.fleeting = true
	q.note("derived data could not be read, so rows were scanned: %v", query.Plain(err))
}

func (q *question) missGoal(why string) {
	q.result.GoalMissed, q.fleeting = true, q.outOfTime() || q.fleeting
	q.note("the bounds are wider than the goal of %.3g%%: %s", 100*q.MaxError, why)
}

// explain records a step. Counts of files and hashes would tell a key for one app about the others.
func (q *question) explain(format string, args ...any) {
	if q.Explain && q.app() == "" {
		q.result.Explain = append(q.result.Explain, fmt.Sprintf(format, args...))
	}
}

// fetchNames has what noteOddities will read come from S3 while the users are counted, and not afterwards.
func (q *question) fetchNames() (wait func()) {
	var fetchers sync.WaitGroup
	if !q.lake.Remote() || q.app() != "" {
		return fetchers.Wait
	}
	asked := map[string]bool{}
	for _, criterion := range q.root.leaves() {
		for _, l := range criterion.events() {
			for i, named := range l.named(q.table.Def) {
				for _, name := range named.values {
					if column := l.names[i].column; !asked[column.Name+" "+name.Text] && len(asked) < namesAhead {
						asked[column.Name+" "+name.Text] = true
						fetchers.Go(func() { _, _ = q.sketches.Has(column, name.Text) })
					}
				}
			}
		}
	}
	return fetchers.Wait
}

const namesAhead = 16

// noteOddities explains the zeros that come from a slip: a range without data, or a name that no event has.
func (q *question) noteOddities(ctx context.Context) error {
	if q.app() != "" {
		return nil // they speak of the whole table
	}
	listed := map[schema.Column][]string{}
	var all []*leaf
	for _, l := range q.root.leaves() {
		all = append(all, l.events()...)
	}
	for _, l := range all {
		if l.span != derive.Always && !q.hasData(l.span) {
			q.note("%s has no events %s%s", q.table.Name, l.days(q.today), q.dataRange())
		}
		for i, named := range l.named(q.table.Def) {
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
		distinct := fmt.Sprintf("SELECT DISTINCT %s FROM (%s) WHERE %[1]s IS NOT NULL", engine.Ident(column.Name), q.table.Relation(unread, lake.RelationOptions{Columns: []schema.Column{column}}))
		err = q.eachText(ctx, distinct, func(name []byte) { names = append(names, string(name)) })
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
	days, ok, _ := q.daysIn(derive.Always) // a criterion with days has a time column
	if !ok {
		return ""
	}
	return fmt.Sprintf("; its events are from %s to %s (%s)", schema.Daily.Label(days.first), schema.Daily.Label(days.last), q.zone)
}
