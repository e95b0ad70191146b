package derive

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// The tables that a reader opens besides the two sketch tables.
const (
	sampled = sketchTables + iota
	keptMonthly
	kept
	companions
)

var companionSuffixes = [companions]string{
	daily: schema.SketchesSuffix, monthly: schema.MonthlySketchesSuffix, sampled: schema.SampleSuffix,
	keptMonthly: schema.MonthlyKeptSketchesSuffix, kept: schema.KeptSketchesSuffix,
}

// SketchReader reads the sketches and user samples of a lake. It keeps indexes in memory, but no sketches and no answers.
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

// Sketches is one state of a table, and what its sketches and its user sample cover of it.
type Sketches struct {
	// Source is the table. It also has an empty column for each attribute that only kept sketches have. Where there is
	// nothing but kept sketches, it is a stand-in without files, with the columns timestamp, user_id, app_id and event_name.
	Source *lake.Table
	// Unreadable is why a derived table counts as empty, if one does.
	Unreadable error

	reader   *SketchReader
	stored   *lake.Table // Source as the lake has it, or nil
	recipe   recipe
	identity string
	states   [companions]*lake.Table
	months   []*monthState // those with rows or kept sketches
	sample   func() []sampleMonth
}

// part is a day of the daily table or a month of the monthly one.
type part struct {
	usable    bool
	uncovered []*lake.File // if it is not usable, all files with rows of it
}

type monthState struct {
	part
	Span
	files   [sketchTables][]*lake.File
	indexed [sketchTables]map[string]int // field ids by name
	days    []dayState                   // those with rows
	first   int32
	mark    uint64 // of the source's files
	kept    keptMonth
}

type dayState struct {
	part
	Span
	number int32
}

// Open reads a table's current state. Hold a lease for as long as the result is used.
func (r *SketchReader) Open(ctx context.Context, name string) (_ *Sketches, err error) {
	name = strings.ToLower(name)
	s := &Sketches{reader: r}
	var (
		finders  sync.WaitGroup
		failures [companions]error
	)
	for table := range kept {
		finders.Go(func() { s.states[table], failures[table] = r.lake.Find(ctx, name+companionSuffixes[table]) })
	}
	// Sketches are kept before their rows go, so in this order no day is missed.
	if s.stored, err = r.lake.Find(ctx, name); err == nil {
		s.states[kept], err = r.lake.Find(ctx, name+schema.KeptSketchesSuffix)
	}
	if err == nil && s.stored == nil && s.states[kept] == nil {
		s.stored, err = r.lake.Table(ctx, name) // for its error
	}
	if finders.Wait(); err != nil {
		return nil, err
	}
	s.Unreadable = cmp.Or(failures[:]...)
	known, _ := r.views.Load(name)
	if last, ok := known.(*Sketches); ok && last.stored == s.stored && last.states == s.states && s.Unreadable == nil {
		return last, nil
	}
	if err := s.survey(name); err != nil {
		return nil, err
	}
	if s.Unreadable == nil {
		r.views.Store(name, s)
	}
	return s, nil
}

func (s *Sketches) survey(name string) error {
	held, err := readHoldings(s.states[kept])
	if err != nil {
		return err
	}
	s.Source = withKept(name, s.stored, s.states[kept], held)
	if s.recipe, err = newRecipe(s.Source.Def); err != nil {
		return err
	}
	if s.recipe.timeless() && len(held) > 0 {
		return fmt.Errorf("the table %s has no time column, so the days of %s have no place in it", name, s.states[kept].Name)
	}
	targets, months := s.recipe.targets(name, s.Source.UUID), s.recipe.byMonth(s.Source.Files)
	s.identity = targets[daily].Definition + jsonText(retiredColumns(s.stored))
	s.sample = sync.OnceValue(s.surveySample)
	for month := range held {
		months[month] = slices.Clip(months[month])
	}
	for _, month := range slices.Sorted(maps.Keys(months)) {
		m := s.surveyMonth(targets, month, months[month])
		if held[month] != nil {
			m.kept = s.surveyKept(month, held[month])
		}
		s.months = append(s.months, m)
	}
	return nil
}

func (s *Sketches) surveyMonth(targets [sketchTables]Target, month int32, files []*lake.File) *monthState {
	m := &monthState{Span: s.recipe.month(month), first: firstDay(month), mark: lake.OriginOf(files...).Mark}
	var coverage [sketchTables]Coverage
	for table, target := range targets {
		if coverage[table] = target.Coverage(s.states[table], month); len(coverage[table]) > 0 {
			m.files[table] = s.states[table].Partitions(month, month)
			_ = json.Unmarshal([]byte(variant(s.states[table], month)), &m.indexed[table]) // else it indexes nothing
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
