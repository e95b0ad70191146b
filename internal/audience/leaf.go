package audience

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// leaf is a criterion whose names, values and days have been looked up in a table.
type leaf struct {
	*Criterion
	table *lake.Table
	// span, names, attrs and where all hold on one event.
	span          derive.Span
	names, attrs  []condition
	where, having expression
	steps         []*leaf
	traits        []trait

	found *finding // the best so far
}

// over is the same criterion, cut down to a span.
func (l *leaf) over(span derive.Span) *leaf {
	part := *l
	part.span, part.found = derive.Span{Start: max(l.span.Start, span.Start), End: min(l.span.End, span.End)}, nil
	return &part
}

// events has a criterion for each kind of event that the leaf looks at.
func (l *leaf) events() []*leaf {
	if l.steps != nil {
		return l.steps
	}
	return []*leaf{l}
}

// selection is the sketches that hold the leaf's users. There are none for two attributes: the users who have each
// on some event are not those who have both on one.
func (l *leaf) selection(sketches *derive.Sketches) (derive.Selection, bool) {
	s := derive.Selection{Apps: texts(l.Apps), Events: texts(l.Events)}
	if !l.mergeable() || l.Where != nil || l.traits != nil || len(l.attrs) > 1 {
		return s, false
	}
	if len(l.attrs) == 0 {
		return s, true
	}
	attr := l.attrs[0]
	s.Attr, s.Values = attr.column.Name, attr.values
	return s, !attr.null && sketches.IndexesDuring(attr.column, l.span)
}

func texts(scalars []Scalar) (all []string) {
	for _, s := range scalars {
		all = append(all, s.Text)
	}
	return all
}

func columnOf(table *lake.Table, name string) schema.Column {
	return table.Def.Columns[table.Def.Index(name)]
}

func (l *leaf) conditions() []condition {
	all := slices.Concat(l.names, l.attrs)
	if l.span != derive.Always {
		all = append(all, during(columnOf(l.table, l.table.Def.Roles.Time), l.span))
	}
	return all
}

func (l *leaf) filter() (all lake.And) {
	for _, c := range l.conditions() {
		all = append(all, c.filter)
	}
	return all
}

// files are those that may hold a matching event.
func (l *leaf) files() []*lake.File { return l.table.Prune(l.anyEvent()) }

func (l *leaf) anyEvent() (either lake.Or) {
	for _, e := range l.events() {
		either = append(either, e.filter())
	}
	return either
}

// rows is a source of events. One of its fields is set.
type rows struct {
	// of gives a SELECT of some columns that holds at least the events that a criterion matches.
	of     func(l *leaf, columns []schema.Column) string
	remote *remoteScans
}

func rowsOf(files func(*leaf) []*lake.File) rows {
	return rows{of: func(l *leaf, columns []schema.Column) string {
		return l.table.Relation(files(l), lake.RelationOptions{Columns: columns, Joined: true, Within: l.anyEvent()})
	}}
}

var allRows = rowsOf((*leaf).files)

// from is the FROM and WHERE clauses for the matching events, with the named columns besides those that it tests.
// If among is not empty, it is a table of the only users who matter.
func (l *leaf) from(source rows, among string, also ...string) string {
	events := source
	if source.remote != nil {
		l, events = source.remote.split(l)
	}
	user := engine.Ident(l.table.Def.Roles.User)
	names, tests := slices.Concat(also, l.where.columns, l.having.columns, []string{l.table.Def.Roles.User}), []string{user + " <> ''"}
	for _, c := range l.conditions() {
		names, tests = append(names, c.column.Name), append(tests, c.sql)
	}
	if l.Where != nil {
		// The engine may test conditions in any order. This way no error can quote an event that the others rule out.
		tests = append(tests, fmt.Sprintf("CASE WHEN %s THEN (%s)::BOOLEAN END", strings.Join(tests, " AND "), l.where.sql))
	}
	if among != "" {
		tests = append(tests, user+" IN (FROM "+among+")")
	}
	for _, t := range l.traits {
		tests = append(tests, t.holds(source, among))
	}
	var columns []schema.Column
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		columns = append(columns, columnOf(l.table, name))
	}
	return fmt.Sprintf("FROM (%s) WHERE %s", events.of(l, columns), strings.Join(tests, " AND "))
}

// selectUsers is a query for the criterion's users, each once.
func (l *leaf) selectUsers(source rows, among string) string {
	if l.steps != nil {
		return l.selectSequence(source, among)
	}
	tests := []string{"true"}
	if l.MinCount > 1 {
		tests = append(tests, fmt.Sprint("count(*) >= ", l.MinCount))
	}
	if l.MaxCount > 0 {
		tests = append(tests, fmt.Sprint("count(*) <= ", l.MaxCount))
	}
	if l.Having != nil {
		tests = append(tests, "("+l.having.sql+")")
	}
	return fmt.Sprintf("SELECT %s %s GROUP BY 1 HAVING %s", engine.Ident(l.table.Def.Roles.User), l.from(source, among), strings.Join(tests, " AND "))
}

// selectTimes is a query for who had a matching event and when, in microseconds.
func (l *leaf) selectTimes(source rows, among string) string {
	roles := l.table.Def.Roles
	return fmt.Sprintf("SELECT %s AS who, epoch_us(%s) AS moment %s", engine.Ident(roles.User), engine.Ident(roles.Time), l.from(source, among, roles.Time))
}

// How a sequence starts, and how the events that it has reached lead to those of the next step.
const (
	// Without a time limit, the earliest event of each step leaves the most room for the rest.
	firstStart = "SELECT who, min(moment) AS moment FROM (%s) GROUP BY who"
	firstStep  = "SELECT who, min(step.moment) AS moment FROM (%s) reached JOIN (%s) step USING (who) WHERE step.moment > reached.moment GROUP BY who"
	// With one, each event carries the latest start that leads to it. At equal times the step sorts first, so it does
	// not see what is not strictly earlier. DuckDB's ASOF JOIN is far slower on so many partitions.
	everyStart = "SELECT who, moment, moment AS began FROM (%s)"
	everyStep  = `SELECT who, moment, latest AS began FROM (
		SELECT *, max(began) OVER (PARTITION BY who ORDER BY moment, began NULLS FIRST ROWS UNBOUNDED PRECEDING) AS latest
		FROM (%s UNION ALL SELECT who, moment, NULL FROM (%s))) WHERE began IS NULL AND moment - latest <= `
)

func (l *leaf) selectSequence(source rows, among string) string {
	start, advance := firstStart, firstStep
	if l.Within != 0 {
		start, advance = everyStart, everyStep+fmt.Sprint(l.Within.Microseconds())
	}
	reached := fmt.Sprintf(start, l.steps[0].selectTimes(source, among))
	for _, step := range l.steps[1:] {
		reached = fmt.Sprintf(advance, reached, step.selectTimes(source, among))
	}
	return fmt.Sprintf("SELECT DISTINCT who AS %s FROM (%s)", engine.Ident(l.table.Def.Roles.User), reached)
}

// identity is the same for criteria that ask the same, however they were written.
func (l *leaf) identity() string {
	return l.selectUsers(rows{of: func(*leaf, []schema.Column) string { return "" }}, "")
}

// readsClock reports whether the same rows may give other users later.
func (l *leaf) readsClock() bool {
	return slices.ContainsFunc(l.events(), func(e *leaf) bool { return e.where.readsClock || e.having.readsClock })
}
