package flow

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"tarn/internal/engine"
	"tarn/internal/jobs/calendar"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// table is one state of a table that jobs need. It is nil inside if there is no such table.
type table struct {
	*lake.Table
	err error

	marks  map[*lake.File]uint64
	loaded *loads
}

// timeOf is the time column of a table that has one.
func timeOf(t *lake.Table) (schema.Column, bool) {
	if i := t.Def.Index(t.Def.Roles.Time); i >= 0 && t.Def.Columns[i].Type == schema.Timestamp {
		return t.Def.Columns[i], true
	}
	return schema.Column{}, false
}

// filesIn lists the files that may have rows in a span. All rows of a table without time are in every span.
func filesIn(t *lake.Table, span calendar.Interval) []*lake.File {
	column, timed := timeOf(t)
	if !timed {
		return t.Files
	}
	return t.Prune(lake.And{
		lake.Compare{Column: column, Op: lake.GreaterEqual, Value: lake.Value{Int: span.Start.UnixMicro()}},
		lake.Compare{Column: column, Op: lake.Less, Value: lake.Value{Int: span.End.UnixMicro()}},
	})
}

func timeBounds(f *lake.File, column schema.Column) (low, high time.Time, ok bool) {
	first, last, ok := f.Times(column.ID)
	return time.UnixMicro(first), time.UnixMicro(last), ok
}

func timestamp(t time.Time) string {
	return "('" + t.UTC().Format("2006-01-02 15:04:05") + "+00'::TIMESTAMPTZ)"
}

func during(column string, span calendar.Interval) string {
	return fmt.Sprintf("%s >= %s AND %[1]s < %[3]s", engine.Ident(column), timestamp(span.Start), timestamp(span.End))
}

// mark stays the same only if the rows in a span do. It also changes when their files take in other rows.
func (t *table) mark(span calendar.Interval) (sum uint64) {
	if t.marks == nil {
		t.marks = map[*lake.File]uint64{}
	}
	for _, f := range filesIn(t.Table, span) {
		mark, known := t.marks[f]
		if !known {
			mark = lake.OriginOf(f).Mark
			t.marks[f] = mark
		}
		sum += mark
	}
	return sum
}

// hashRows stands for the values in a span, whatever files hold them. Nulls add nothing, and so neither does a new
// column. names, unless nil, hold the columns that count.
func hashRows(ctx context.Context, eng *engine.Engine, t *lake.Table, span calendar.Interval, names []string) (hash string, err error) {
	files := filesIn(t, span)
	if len(files) == 0 {
		return "0:0", nil
	}
	var columns []schema.Column
	cells := []string{"0::UBIGINT"}
	for _, c := range t.Def.Columns {
		if names == nil && c.Name != schema.SourceColumn || slices.Contains(names, c.Name) || c.Name == t.Def.Roles.Time {
			columns = append(columns, c)
			cells = append(cells, fmt.Sprintf("CASE WHEN %s IS NULL THEN 0::UBIGINT ELSE hash(xor(hash(%[1]s), hash(%s))) END", engine.Ident(c.Name), engine.Literal(c.Name)))
		}
	}
	query := fmt.Sprintf("SELECT count(*) || ':' || coalesce(sum(hash(%s)), 0) FROM (%s)", xorOf(cells), t.Relation(files, lake.RelationOptions{Columns: columns}))
	if column, timed := timeOf(t); timed {
		query += " WHERE " + during(column.Name, span)
	}
	err = eng.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
		rows.Next()
		return rows.Scan(&hash)
	})
	return hash, err
}

// xorOf is a balanced tree, since DuckDB limits the depth of an expression.
func xorOf(terms []string) string {
	if len(terms) == 1 {
		return terms[0]
	}
	return "xor(" + xorOf(terms[:len(terms)/2]) + ", " + xorOf(terms[len(terms)/2:]) + ")"
}

// loads says how far the loads of a table have come.
type loads struct{ newestRow, lastCommit time.Time }

func (t *table) loads(column schema.Column) loads {
	if t.loaded != nil {
		return *t.loaded
	}
	t.loaded = &loads{}
	for _, f := range t.Files {
		if _, newest, ok := timeBounds(f, column); ok && newest.After(t.loaded.newestRow) {
			t.loaded.newestRow = newest
		}
	}
	for _, s := range t.History() { // if it has expired, the oldest commit that is kept stands in
		if t.loaded.lastCommit = s.Time; s.RowsAdded > 0 {
			break
		}
	}
	return *t.loaded
}

// lag says what a job waits for until ingestion has passed an interval, and is empty from then on.
func (t *table) lag(j *job, i calendar.Interval, feeds []Feed) string {
	for _, feed := range feeds {
		if feed.Through.Before(i.End) {
			return feed.Lag
		}
	}
	column, timed := timeOf(t.Table)
	switch {
	case len(t.Files) == 0:
		return "its first rows"
	case len(feeds) > 0 || !timed:
		return ""
	}
	// Nothing announces the last load of an interval. But one that reaches it, made once it was over, is the usual one.
	l := t.loads(column)
	if !l.newestRow.Before(i.End) || !l.newestRow.Before(i.Start) && !l.lastCommit.Before(i.End) {
		return ""
	}
	return fmt.Sprintf("a load that passes the interval: the newest row is of %s, and the last load was at %s", j.clock(l.newestRow), j.clock(l.lastCommit))
}
