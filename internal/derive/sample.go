package derive

import (
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// SampleTheta is the hash below which a user is in the sample: one in 16.
const SampleTheta uint64 = sketch.MaxTheta/16 + 1

// HashColumn holds sketch.Hash of the user in the sample. No column of a source has a colon in its name.
var HashColumn = schema.Column{ID: ownColumnID, Name: "tarn:hash", Type: schema.Long}

// sampleTarget is the user sample of a source: its columns, with their field ids, and the hash. It is partitioned by
// months in UTC.
func sampleTarget(source *lake.Table) Target {
	def := &schema.Table{Roles: schema.Roles{Time: source.Def.Roles.Time}, Sort: source.Def.Sort}
	if source.Def.Partition != schema.Unpartitioned {
		def.Partition = schema.Monthly
	}
	for _, c := range source.Def.Columns {
		def.Columns = append(def.Columns, schema.Column{ID: c.ID, Name: c.Name, Type: c.Type})
	}
	def.Columns = append(def.Columns, HashColumn)
	return Target{
		Name: source.Name + schema.SampleSuffix, Def: def, Once: true,
		Definition: jsonText(map[string]any{
			"source": source.UUID, "partition": source.Def.Partition, "time": source.Def.Roles.Time, "user": source.Def.Roles.User,
			"theta": SampleTheta, "retired": retiredColumns(source),
		}),
	}
}

// retiredColumns lists the field ids that a table, which may be nil, no longer has. It changes when a column changes its
// type, which keeps the files' marks, but not when one is added, which older files read as null anyway.
func retiredColumns(table *lake.Table) (ids []int) {
	if table == nil {
		return nil
	}
	live := map[int]bool{}
	for _, c := range table.Def.Columns {
		live[c.ID] = true
	}
	for id := 1; id <= table.LastColumnID(); id++ {
		if !live[id] {
			ids = append(ids, id)
		}
	}
	return ids
}

func sampleCalendar(source *lake.Table) calendar {
	return calendar{grain: source.Def.Partition, zone: time.UTC}
}

// sampleMonth is a month with rows.
type sampleMonth struct {
	part
	Span
	number int32
}

func (s *Sketches) surveySample() (months []sampleMonth) {
	if s.stored == nil || s.states[sampled] == nil {
		return nil
	}
	target, cal := sampleTarget(s.stored), sampleCalendar(s.stored)
	for month, files := range cal.byMonth(s.Source.Files) {
		m := sampleMonth{Span: cal.month(month), number: month}
		coverage := target.Coverage(s.states[sampled], month)
		if m.uncovered, m.usable = coverage.checkAll(s.Source, files); !m.usable || len(coverage) == 0 {
			m.uncovered, m.usable = files, false
		}
		months = append(months, m)
	}
	return months
}

// Sample is how to read a span's rows for the users whose hash is below Theta. Each such row is either in Relation or in
// one of Uncovered, and never in both, so counts and sequences come out right. Both may also hold rows from outside the
// span, and Uncovered holds other users too: test the time in SQL, and drop users whose hash is not below Theta.
type Sample struct {
	Theta uint64
	// Uncovered are the source files whose rows the sample lacks.
	Uncovered map[*lake.File]bool

	table   *lake.Table
	columns []schema.Column
	months  map[int32]bool
}

// Sample is the user sample for a span. It is false if that covers none of the span, as for every small table.
// It knows nothing of kept sketches: see NeedRows.
func (s *Sketches) Sample(span Span) (Sample, bool) {
	p := Sample{Theta: SampleTheta, Uncovered: map[*lake.File]bool{}, table: s.states[sampled], columns: s.Source.Def.Columns, months: map[int32]bool{}}
	for _, m := range s.sample() {
		if !span.overlaps(m.Span) {
			continue
		}
		if m.usable {
			p.months[m.number] = true
		}
		for _, f := range m.uncovered {
			p.Uncovered[f] = true
		}
	}
	return p, len(p.months) > 0
}

// Relation is a SELECT of the sampled rows, with the given columns of the source and then HashColumn, a BIGINT. Nil
// columns means all. The filter, which may be nil, only rules files out. Put it in parentheses to use it.
func (p Sample) Relation(filter lake.Filter, columns []schema.Column) string {
	if columns == nil {
		columns = p.columns
	}
	files := slices.DeleteFunc(slices.Clone(p.table.Prune(filter)), func(f *lake.File) bool { return !p.months[f.Partition] })
	return p.table.Relation(files, lake.RelationOptions{Columns: append(slices.Clip(columns), HashColumn), Within: filter})
}
