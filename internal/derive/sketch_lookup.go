package derive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"sort"
	"sync"
	"unsafe"

	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/parallel"
	"tarn/internal/sketch"
)

// Selection picks sketches. A list means any of its texts, and an empty one means anything.
type Selection struct {
	Apps, Events []string
	// Attr names an indexed column that has one of Values, where booleans are "true" and "false". Empty means all users.
	Attr   string
	Values []string
}

// filter has, for each text column, the sorted labels that a row may have. An empty list allows all.
type filter [sketchColumn][]label

func (s Selection) filter() (f filter) {
	sorted := func(texts ...string) (list []label) {
		for _, text := range texts {
			list = append(list, labelOf(text))
		}
		slices.Sort(list)
		return list
	}
	f[appColumn], f[eventColumn], f[attrColumn] = sorted(s.Apps...), sorted(s.Events...), []label{null}
	if s.Attr != "" {
		f[attrColumn], f[valueColumn] = sorted(s.Attr), sorted(s.Values...)
	}
	return f
}

func (f *filter) mayMatch(group *columnar.Group) bool {
	for column, allowed := range f {
		chunk := &group.Chunks[column]
		if len(allowed) > 0 && !slices.ContainsFunc(allowed, func(l label) bool {
			if l == null {
				return chunk.Nulls > 0
			}
			return string(chunk.Low) <= l.text() && l.text() <= string(chunk.High)
		}) {
			return false
		}
	}
	return true
}

// rows lists the rows of a group that pass the filter and are of the wanted days.
func (f *filter) rows(g *groupIndex, read fileRead) (rows []int) {
	start, end := 0, len(g.days)
	if apps := f[appColumn]; len(apps) > 0 {
		c := &g.labels[appColumn]
		start = sort.Search(end, func(row int) bool { return c.at(row) >= apps[0] })
		end = sort.Search(end, func(row int) bool { return c.at(row) > apps[len(apps)-1] })
	}
	passes := false
	for row := start; row < end; row++ {
		if row == start || !g.sameSeries(row-1, row) {
			passes = f.passes(g, row)
		}
		if passes && read.wants(g.days[row]) {
			rows = append(rows, row)
		}
	}
	return rows
}

func (f *filter) passes(g *groupIndex, row int) bool {
	for column, allowed := range f {
		if len(allowed) == 1 && allowed[0] != g.labels[column].at(row) {
			return false
		} else if len(allowed) > 1 {
			if _, found := slices.BinarySearch(allowed, g.labels[column].at(row)); !found {
				return false
			}
		}
	}
	return true
}

// visitGroups calls visit with the row groups of a sketch file that may have rows that pass the filter, a batch at a time.
func (r *SketchReader) visitGroups(ctx context.Context, f *lake.File, wanted *filter, batch int, visit func(io.ReaderAt, []*groupIndex) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("read %s: %w", f.Name, err)
		}
	}()
	file, err := r.lake.OpenLazily(ctx, f)
	if err != nil {
		return err
	}
	defer file.Close()
	groups, err := cached(r.indexes, indexKey{f.Name, footerGroup}, func() ([]columnar.Group, int, error) {
		groups, err := r.readFooter(file, f)
		// The bounds keep the footer's bytes alive, which take about as much again.
		return groups, 2 * len(groups) * len(sketchesDef.Columns) * int(unsafe.Sizeof(columnar.Chunk{})), err
	})
	var matching []int
	for i := range groups {
		if wanted.mayMatch(&groups[i]) {
			matching = append(matching, i)
		}
	}
	for len(matching) > 0 && err == nil {
		some := matching[:min(batch, len(matching))]
		var indexes []*groupIndex
		if indexes, err = r.readIndexes(file, f, groups, some); err == nil {
			err = visit(file, indexes)
		}
		matching = matching[len(some):]
	}
	return err
}

// groupsForACore splits the work on a file with the sketches of thousands of apps.
const groupsForACore = 4

var accumulators = sync.Pool{New: func() any { return new(sketch.Accumulator) }}

// Union reads the selected sketches of a plan, several files at once, and only the pages that hold them.
func (s *Sketches) Union(ctx context.Context, plan Plan, selection Selection) (sketch.Sketch, error) {
	if plan.cut != nil {
		return sketch.Sketch{}, plan.cut
	}
	union := accumulators.Get().(*sketch.Accumulator)
	defer accumulators.Put(union)
	union.Reset(sketch.Entries)
	var (
		adding  sync.Mutex
		readers errgroup.Group
	)
	add := func(encoded []byte) error {
		adding.Lock()
		defer adding.Unlock()
		return errors.Join(union.AddEncoded(encoded), ctx.Err())
	}
	wanted := selection.filter()
	readers.SetLimit(s.reader.lake.SideBySide(runtime.GOMAXPROCS(0)))
	for _, read := range plan.reads {
		readers.Go(func() error {
			err := s.reader.visitGroups(ctx, read.file, &wanted, math.MaxInt, func(file io.ReaderAt, groups []*groupIndex) error {
				if len(groups) <= groupsForACore || s.reader.lake.Remote() { // where one request fetches them all
					return wanted.readSketches(file, groups, read, add)
				}
				return parallel.Each(ctx, runtime.GOMAXPROCS(0), slices.Collect(slices.Chunk(groups, groupsForACore)),
					func(_ context.Context, _ int, some []*groupIndex) error {
						return wanted.readSketches(file, some, read, add)
					})
			})
			if isDamage(ctx, err) && read.table != s.states[kept] {
				// Later questions then scan that month alone, until a refresh rebuilds it.
				_ = discardPartition(ctx, s.reader.lake, read.table.Name, read.file) // else the next one tries again
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return sketch.Sketch{}, err
	}
	users := union.Sketch()
	users.Hashes = slices.Clone(users.Hashes)
	return users, nil
}
