package audience

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// reasons are the events that put users in the audience: those of every criterion that is not taken away.
func (t *tree) reasons() (all []*leaf) {
	if t.leaf != nil {
		for _, e := range t.leaf.events() {
			c, l := *e.Criterion, e.over(derive.Always)
			c.MinCount, c.MaxCount, c.Having = 0, 0, nil
			l.Criterion, l.having = &c, expression{}
			all = append(all, l)
		}
	}
	for i, operand := range t.operands {
		if i == 0 || t.op != Except {
			all = append(all, operand.reasons()...)
		}
	}
	return all
}

// anyEvent reports whether the audience is just the users of its reasons.
func (t *tree) anyEvent() bool {
	if t.leaf != nil {
		return t.leaf.mergeable()
	}
	return t.op == Union && !slices.ContainsFunc(t.operands, func(operand *tree) bool { return !operand.anyEvent() })
}

func (q *question) breakdown(ctx context.Context) ([]Part, error) {
	if !slices.Contains(periodNames, q.By) {
		return q.byValue(ctx)
	}
	p, reasons := Period(q.By), q.root.reasons()
	days, err := q.periods(p, reasons, schema.MaxParts)
	if days == nil {
		return []Part{}, err
	}
	rough, err := q.membersByPeriod(ctx, days)
	if err != nil {
		return nil, err
	}
	sizes, err := q.settle(ctx, rough, len(days)-1, reasons, func(ctx context.Context, c *counter, members string, sizes []Size) error {
		var day, n int64
		return c.each(ctx, "SELECT part, count(*) FROM ("+q.selectPeriods(p, reasons, members)+") GROUP BY 1", func() {
			sizes[slices.Index(days, int32(day))] = exactly(n)
		}, &day, &n)
	})
	parts := make([]Part, len(sizes))
	for i, size := range sizes {
		parts[i] = Part{Value: new(p.label(days[i])), Size: size}
	}
	return parts, err
}

// byValue lists the largest parts first.
func (q *question) byValue(ctx context.Context) ([]Part, error) {
	column, err := q.table.Def.Column(q.By)
	if err != nil {
		return nil, fmt.Errorf("a breakdown is by day, week, month or a column: %w", err)
	}
	parts := []Part{}
	err = q.withMembers(ctx, nil, func(c *counter, members string) error {
		var value *string
		var n int64
		query := fmt.Sprintf("SELECT part::VARCHAR, count(*) FROM (%s) GROUP BY part ORDER BY 2 DESC, part LIMIT %d",
			q.selectParts(q.root.reasons(), members, column.Name, "%s"), schema.MaxParts+1)
		return c.each(ctx, query, func() { parts = append(parts, Part{Value: value, Size: exactly(n)}) }, &value, &n)
	})
	if len(parts) > schema.MaxParts {
		parts = parts[:schema.MaxParts]
		q.note("only the %d largest values of %s are listed", schema.MaxParts, column.Name)
	}
	return parts, err
}

// selectParts is a query for the users of some criteria, each with every value that a format makes of a column.
func (q *question) selectParts(leaves []*leaf, among, column, format string) string {
	selects := make([]string, len(leaves))
	for i, l := range leaves {
		selects[i] = fmt.Sprintf("SELECT %s AS who, %s AS part %s", engine.Ident(q.table.Def.Roles.User),
			fmt.Sprintf(format, engine.Ident(column)), l.from(q.scanned(), among, column))
	}
	return "SELECT DISTINCT * FROM (" + strings.Join(selects, " UNION ALL ") + ")"
}

// withMembers passes on a table of the audience's ids, or "" if matching a reason is enough. It will also read others.
func (q *question) withMembers(ctx context.Context, others []*leaf, use func(c *counter, members string) error) error {
	return q.withCounter(ctx, append(q.root.leaves(), others...), func(c *counter) (err error) {
		var members string
		if !q.root.anyEvent() {
			if members, err = c.store(ctx, q.root, ""); err != nil {
				return err
			}
		}
		return use(c, members)
	})
}

// membersByPeriod estimates the members with a reason in each period. It is nil if stored sketches cannot tell.
func (q *question) membersByPeriod(ctx context.Context, days []int32) ([]users, error) {
	if slices.ContainsFunc(q.root.leaves(), func(l *leaf) bool { return l.found == nil }) {
		return nil, nil
	}
	all, err := q.usersByPeriod(ctx, q.root.reasons(), days)
	if !q.root.anyEvent() {
		members := q.root.users()
		for i := range all {
			all[i] = combine(Intersect, all[i], members)
		}
	}
	return all, err
}

// usersByPeriod is nil unless stored sketches have all the criteria, in the days of the question's zone.
func (q *question) usersByPeriod(ctx context.Context, leaves []*leaf, days []int32) ([]users, error) {
	if q.zone.String() != q.tableZone.String() || slices.ContainsFunc(leaves, func(l *leaf) bool { return q.cheapest(l) != BySketch }) {
		return nil, nil
	}
	all := make([]users, len(days)-1)
	for i := range all {
		either := &tree{op: Union}
		for _, l := range leaves {
			span := derive.Span{Start: derive.DayStart(days[i], q.zone), End: derive.DayStart(days[i+1], q.zone)}
			either.operands = append(either.operands, &tree{leaf: l.over(span)})
		}
		if err := q.gather(ctx, either.leaves(), func(*leaf) Method { return BySketch }); err != nil {
			return nil, err
		}
		for _, l := range either.leaves() {
			q.result.Method = dearer(q.result.Method, l.found.method)
		}
		u := either.users()
		all[i] = known(u.Trim(sketch.Entries), u.least, u.most)
	}
	return all, nil
}

// settle gives the sizes of n sets: from rough, unless that is nil or misses the goal, and else all from one count.
func (q *question) settle(ctx context.Context, rough []users, n int, read []*leaf, fill func(context.Context, *counter, string, []Size) error) (_ []Size, err error) {
	count := func(ctx context.Context) ([]Size, error) {
		sizes := slices.Repeat([]Size{exactly(0)}, n)
		return sizes, q.withMembers(ctx, read, func(c *counter, members string) error { return fill(ctx, c, members, sizes) })
	}
	if rough == nil {
		return count(ctx)
	}
	sizes := make([]Size, n)
	for i, u := range rough {
		if sizes[i], err = u.size(); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(sizes, q.unmet) {
		return sizes, nil
	}
	q.explain("the bounds of some periods miss the goal, so ids are counted")
	return improve(ctx, q, sizes, count)
}
