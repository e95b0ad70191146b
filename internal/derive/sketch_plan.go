package derive

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// SketchReader reads the sketch tables of a lake. It keeps indexes in memory, but no sketches and no answers.
// It is safe for concurrent use.
type SketchReader struct {
	lake    *lake.Lake
	indexes *indexCache
	views   sync.Map // table name to the *Sketches last opened
}

// NewSketchReader returns a reader for all tables of a lake.
func NewSketchReader(l *lake.Lake) *SketchReader {
	return &SketchReader{lake: l, indexes: newIndexCache()}
}

// Sketches is one state of a table, and what its sketch tables cover of it.
type Sketches struct {
	Source *lake.Table
	// Unreadable is why a sketch table counts as empty, if one does.
	Unreadable error

	reader *SketchReader
	recipe recipe
	states [sketchTables]*lake.Table
	months []monthState // those with rows
}

// part is a day of the daily table or a month of the monthly one.
type part struct {
	usable    bool
	uncovered []*lake.File // if it is not usable, all files with rows of it
}

type monthState struct {
	part
	files [sketchTables][]*lake.File
	days  []dayState // those with rows
	first int32
}

type dayState struct {
	part
	Span
	number int32
}

// Open reads a table's current state. Hold a lease for as long as the result is used.
func (r *SketchReader) Open(ctx context.Context, name string) (*Sketches, error) {
	s := &Sketches{reader: r}
	var derived errgroup.Group
	for table, suffix := range sketchSuffixes {
		derived.Go(func() (err error) {
			s.states[table], err = r.lake.Find(ctx, name+suffix)
			return err
		})
	}
	var err error
	s.Source, err = r.lake.Table(ctx, name)
	if s.Unreadable = derived.Wait(); err != nil {
		return nil, err
	}
	known, _ := r.views.Load(strings.ToLower(name))
	if last, ok := known.(*Sketches); ok && last.Source == s.Source && last.states == s.states && s.Unreadable == nil {
		return last, nil
	}
	if s.recipe, err = newRecipe(s.Source.Def); err != nil {
		return nil, err
	}
	targets, months := s.recipe.targets(s.Source.Name, s.Source.UUID), s.recipe.byMonth(s.Source.Files)
	for _, month := range slices.Sorted(maps.Keys(months)) {
		s.months = append(s.months, s.survey(targets, month, months[month]))
	}
	if s.Unreadable == nil {
		r.views.Store(strings.ToLower(name), s)
	}
	return s, nil
}

func (s *Sketches) survey(targets [sketchTables]Target, month int32, files []*lake.File) monthState {
	m := monthState{first: firstDay(month)}
	var coverage [sketchTables]Coverage
	for table, target := range targets {
		if coverage[table] = target.Coverage(s.states[table], month); len(coverage[table]) > 0 {
			m.files[table] = s.states[table].Partitions(month, month)
		}
	}
	if m.uncovered, m.usable = coverage[monthly].checkAll(s.Source, files); !m.usable {
		m.uncovered = files
	}
	end := firstDay(month + 1)
	if s.recipe.timeless() {
		end = m.first + 1
	}
	for number := m.first; number < end; number++ {
		day := dayState{part: part{usable: true}, Span: s.recipe.days(number, number+1), number: number}
		first, last := s.recipe.partitions(day.Span)
		own := s.Source.Partitions(first, last)
		if len(own) == 0 {
			continue
		}
		for partition := first; partition <= last; partition++ {
			fresh, valid := coverage[daily].Check(s.Source, partition)
			day.usable, day.uncovered = day.usable && valid, append(day.uncovered, fresh...)
		}
		if !day.usable {
			day.uncovered = own
		}
		m.days = append(m.days, day)
	}
	return m
}

// Indexes reports whether there are sketches for the values of a column.
func (s *Sketches) Indexes(column schema.Column) bool {
	return slices.Contains(s.recipe.indexed, column)
}

// Plan is how to find the users of a span of time: those of some sketches, and those of the span's rows in some files.
// The two may overlap.
type Plan struct {
	// Uncovered are the source files to scan.
	Uncovered map[*lake.File]bool

	reads []fileRead
}

// fileRead is some days of a sketch file.
type fileRead struct {
	file  *lake.File
	first int32
	days  uint32 // a bit for each day from the first
}

func (r fileRead) wants(day int32) bool { return r.days>>uint32(day-r.first)&1 != 0 }

// UsesSketches reports whether there is anything to read besides the uncovered files.
func (p Plan) UsesSketches() bool { return len(p.reads) > 0 }

// Plan takes whole months from the monthly table and the other whole days from the daily one. A span of another zone
// ends inside days, which are scanned.
func (s *Sketches) Plan(span Span) Plan {
	p := Plan{Uncovered: map[*lake.File]bool{}}
	scan := func(files []*lake.File) {
		for _, f := range files {
			p.Uncovered[f] = true
		}
	}
	read := func(m *monthState, table int, days uint32) {
		for _, f := range m.files[table] {
			p.reads = append(p.reads, fileRead{file: f, first: m.first, days: days})
		}
	}
	for i := range s.months {
		m := &s.months[i]
		if len(m.days) > 0 && m.usable && span.contains(Span{m.days[0].Start, m.days[len(m.days)-1].End}) {
			read(m, monthly, 1)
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
			read(m, daily, days)
		}
	}
	return p
}
