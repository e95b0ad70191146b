package derive

import (
	"errors"
	"slices"
	"sort"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// IndexesDuring reports whether the sketches that Plan gives for a span can be selected by the values of a column.
// A column that is being indexed gains its months one by one, and kept sketches have the attributes they came with.
func (s *Sketches) IndexesDuring(column schema.Column, span Span) bool {
	indexed := slices.Contains(s.recipe.indexed, column)
	for _, m := range s.overlapping(span) {
		for table, files := range m.files {
			if len(files) > 0 && m.indexed[table][column.Name] != column.ID {
				return false
			}
		}
		if days, _ := m.kept.during(span); days&^m.kept.held[column.Name] != 0 {
			return false
		} else if days != 0 {
			indexed = true
		}
	}
	return indexed
}

func (s *Sketches) overlapping(span Span) []*monthState {
	start := sort.Search(len(s.months), func(i int) bool { return s.months[i].End > span.Start })
	end := sort.Search(len(s.months), func(i int) bool { return s.months[i].Start >= span.End })
	return s.months[start:max(start, end)]
}

// Month is the part of a span that lies in one month of the table's zone.
type Month struct {
	Span
	// Key stands for the table and for its rows and kept sketches in Span: with equal keys, one question has one true
	// answer. It changes with every load, delete, undo or import in that month, but not with compaction, nor when derived
	// data is built. So a cached value must itself say how it was made, and to which theta.
	Key MonthKey
}

// MonthKey is comparable.
type MonthKey struct {
	table      string
	span       Span
	rows, kept uint64
}

// Months cuts a span at the starts of months, in order, and leaves out those that hold nothing. The plan for a span is
// the union of the plans for its months.
func (s *Sketches) Months(span Span) (months []Month) {
	for _, m := range s.overlapping(span) {
		own := Span{max(span.Start, m.Start), min(span.End, m.End)}
		months = append(months, Month{Span: own, Key: MonthKey{table: s.identity, span: own, rows: m.mark, kept: m.kept.mark}})
	}
	return months
}

// Plan is how to find the users of a span of time: those of some sketches, and those of the span's rows in some files.
// The two may overlap.
type Plan struct {
	// Uncovered are the source files to scan.
	Uncovered map[*lake.File]bool

	reads []fileRead
	cut   error // why kept sketches cannot give the span
}

// fileRead is some days of a sketch file.
type fileRead struct {
	table *lake.Table
	file  *lake.File
	first int32
	days  uint32 // a bit for each day from the first
}

func (r fileRead) wants(day int32) bool { return r.days>>uint32(day-r.first)&1 != 0 }

// UsesSketches reports whether there is anything to read besides the uncovered files.
func (p Plan) UsesSketches() bool { return len(p.reads) > 0 || p.cut != nil }

// Plan takes whole months from the monthly table and the other whole days from the daily one. A span of another zone
// ends inside days, which are scanned; if such a day is kept, Union fails with a *RowlessError.
func (s *Sketches) Plan(span Span) Plan {
	p := Plan{Uncovered: map[*lake.File]bool{}}
	scan := func(files []*lake.File) {
		for _, f := range files {
			p.Uncovered[f] = true
		}
	}
	for _, m := range s.overlapping(span) {
		read := func(table *lake.Table, files []*lake.File, days uint32) {
			for _, f := range files {
				p.reads = append(p.reads, fileRead{table: table, file: f, first: m.first, days: days})
			}
		}
		switch days, cut := m.kept.during(span); {
		case cut:
			p.cut = s.NeedRows(span)
		case days == m.kept.held[everyone] && m.kept.merged != nil:
			read(s.states[keptMonthly], m.kept.merged, 1)
		case days != 0:
			read(s.states[kept], m.kept.files, days)
		}
		if len(m.days) > 0 && m.usable && span.contains(Span{m.days[0].Start, m.days[len(m.days)-1].End}) {
			read(s.states[monthly], m.files[monthly], 1)
			scan(m.uncovered)
			continue
		}
		var days uint32
		for _, day := range m.days {
			if span.contains(day.Span) {
				scan(day.uncovered)
				if day.usable {
					days |= 1 << (day.number - m.first)
				}
			} else if span.overlaps(day.Span) {
				scan(s.Source.Partitions(s.recipe.partitions(day.Span)))
			}
		}
		if days != 0 {
			read(s.states[daily], m.files[daily], days)
		}
	}
	return p
}

func (s *Sketches) span(d Days) Span { return s.recipe.days(d.First, d.Last+1) }

var errBehind = errors.New("the table changed while its sketches were refreshed: run this again")

// completeDays gives the days of a span that have rows, a bit for each. It fails unless the daily sketches cover them.
func (m *monthState) completeDays(span Span) (days uint32, err error) {
	for _, day := range m.days {
		if span.contains(day.Span) {
			if days |= 1 << (day.number - m.first); !day.usable || len(day.uncovered) > 0 {
				return 0, errBehind
			}
		}
	}
	return days, nil
}
