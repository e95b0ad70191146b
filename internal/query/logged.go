package query

import (
	"math"
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/querylog"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// logged is what the log keeps of a read.
func (r *read) logged(use columnUse, needs []rollup.Use) querylog.TableRead {
	logged := querylog.TableRead{Table: r.table.Name, FilesRead: int64(len(r.files)), FilesTotal: int64(len(r.table.Files))}
	for _, c := range use.columns(r.table.Def) {
		if !use.unnamed && !use.words[c.Name] {
			continue
		}
		logged.Columns = append(logged.Columns, c.Name)
		for _, f := range r.files {
			logged.Bytes += f.Stats(c.ID).Bytes
		}
	}
	for _, filter := range testsOf(r.filter) {
		if !slices.Contains(logged.Filters, filter) {
			logged.Filters = append(logged.Filters, filter)
		}
	}
	for _, n := range needs {
		if n.Need.Table == r.table.Name {
			logged.Needs = append(logged.Needs, querylog.Need{Definition: n.Need, SourceRows: n.SourceRows})
		}
	}
	if from, to := timeRange(r.table.Def, r.filter); from != math.MinInt64 {
		if to == math.MaxInt64 {
			to = newest(r.table)
		}
		const longest = 100 * 365 * schema.MicrosPerDay
		logged.Range = time.Duration(min(max(float64(to)-float64(from), 1e6), longest)) * time.Microsecond
	}
	return logged
}

func testsOf(filter lake.Filter) (tests []querylog.Filter) {
	switch filter := filter.(type) {
	case lake.Compare:
		op := filter.Op
		if filter.Column.Type == schema.Bool {
			op = lake.Equal // "true" is filtered as "not false"
		}
		return []querylog.Filter{{Column: filter.Column.Name, Op: string(op)}}
	case lake.IsNull:
		return []querylog.Filter{{Column: filter.Column.Name, Op: "null"}}
	case lake.And:
		for _, part := range filter {
			tests = append(tests, testsOf(part)...)
		}
	case lake.Or:
		tests = testsOf(lake.And(filter))
		if len(tests) > 1 && tests[0].Op == string(lake.Equal) && len(slices.Compact(slices.Clone(tests))) == 1 {
			return []querylog.Filter{{Column: tests[0].Column, Op: "in"}}
		}
	}
	return tests
}

// timeRange holds the times of all rows that meet a filter, in microseconds. An open end is the extreme number.
func timeRange(def *schema.Table, filter lake.Filter) (from, to int64) {
	from, to = math.MinInt64, math.MaxInt64
	switch filter := filter.(type) {
	case lake.Compare:
		if filter.Column.Name != def.Roles.Time || filter.Column.Type != schema.Timestamp || filter.Op == lake.NotEqual {
			break
		}
		if filter.Op != lake.Less && filter.Op != lake.LessEqual {
			from = filter.Value.Int
		}
		if filter.Op != lake.Greater && filter.Op != lake.GreaterEqual {
			to = filter.Value.Int
		}
	case lake.And:
		for _, part := range filter {
			start, end := timeRange(def, part)
			from, to = max(from, start), min(to, end)
		}
	case lake.Or:
		from, to = to, from
		for _, part := range filter {
			start, end := timeRange(def, part)
			from, to = min(from, start), max(to, end)
		}
	}
	return from, to
}

// newest is the time of a table's last row, or 0.
func newest(t *lake.Table) (micros int64) {
	i := t.Def.Index(t.Def.Roles.Time)
	if len(t.Files) == 0 || i < 0 {
		return 0
	}
	last := t.Files[len(t.Files)-1].Partition
	for _, f := range t.Partitions(last, last) {
		if _, high, ok := f.Times(t.Def.Columns[i].ID); ok {
			micros = max(micros, high)
		}
	}
	return micros
}
