package audience

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/memo"
	"tarn/internal/sketch"
)

// Method is a way from a criterion to its users.
type Method string

// The methods.
const (
	BySketch Method = "sketch"
	BySample Method = "sample"
	ByScan   Method = "scan"
)

var cheapestFirst = []Method{BySketch, BySample, ByScan}

func dearer(a, b Method) Method {
	return cheapestFirst[max(0, slices.Index(cheapestFirst, a), slices.Index(cheapestFirst, b))]
}

// scannedEntries is how many hashes the scans of one request keep, in equal shares of no less than a stored sketch.
const scannedEntries = 1 << 21

// sampledEntries takes the place of that share in all but large trees, so that a criterion stays cached while others are added.
const sampledEntries = 1 << 17

// unreadableError is a failure to read derived data. That only makes things faster, so the rows can still answer.
type unreadableError struct{ error }

// finding is the users of a criterion, and how they were found.
type finding struct {
	sketch.Sketch
	method Method
	// parts counts the spans that it was made from, and reused those of them that came from the cache.
	parts, reused int
}

// stored plans a criterion from the sketch tables. The files are those that must be scanned as well.
func (q *question) stored(l *leaf) (plan derive.Plan, files []*lake.File) {
	if plan = q.sketches.Plan(l.span); len(plan.Uncovered) > 0 {
		files = only(l.files(), plan.Uncovered)
	}
	return plan, files
}

// cheapest is the first way to try.
func (q *question) cheapest(l *leaf) Method {
	if _, ok := l.selection(q.sketches); ok {
		if plan, files := q.stored(l); plan.UsesSketches() || len(files) == 0 {
			return BySketch
		}
	}
	if q.worthSampling(l) {
		return BySample
	}
	return ByScan
}

// gather finds the users of some criteria, side by side. Those that it finds stay found, even if it fails.
func (q *question) gather(ctx context.Context, leaves []*leaf, way func(*leaf) Method) error {
	var finders errgroup.Group
	finders.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, l := range leaves {
		finders.Go(func() error {
			found, err := q.recall(ctx, l, way(l))
			if err == nil {
				l.found = &found
			}
			return err
		})
	}
	return finders.Wait()
}

// recall takes what it can of a criterion from the cache, and reads the rest.
func (q *question) recall(ctx context.Context, l *leaf, way Method) (finding, error) {
	if q.cache == nil || l.readsClock() {
		return q.read(ctx, l, way)
	}
	key := q.key(string(way), fmt.Sprint(q.entries(way)), l.identity(), q.dataKey(l, way))
	found, reused, err := memo.Get(ctx, q.cache, key, func() (found finding, size int, err error) {
		if spans := q.split(l, way); len(spans) > 1 {
			found, err = q.merge(ctx, l, way, spans)
		} else {
			found, err = q.read(ctx, l, way)
		}
		return found, entryBytes + 8*cap(found.Hashes), err
	})
	if reused {
		found.reused = found.parts
	}
	return found, err
}

func (q *question) merge(ctx context.Context, l *leaf, way Method, spans []derive.Span) (whole finding, err error) {
	parts := make([]*leaf, len(spans))
	for i, span := range spans {
		parts[i] = l.over(span)
	}
	if err := q.gather(ctx, parts, func(*leaf) Method { return way }); err != nil {
		return whole, err
	}
	whole.Sketch, err = accumulate(q.entries(way), func(all *sketch.Accumulator) error {
		// The lowest theta first, so that the least of the others is read.
		slices.SortFunc(parts, func(a, b *leaf) int { return cmp.Compare(a.found.Theta, b.found.Theta) })
		for _, part := range parts {
			all.Add(part.found.Sketch)
			whole.method = dearer(whole.method, part.found.method)
			whole.parts, whole.reused = whole.parts+part.found.parts, whole.reused+part.found.reused
		}
		return nil
	})
	return whole, err
}

func (q *question) entries(way Method) int {
	if way == BySketch {
		return sketch.Entries
	}
	if way == BySample && q.criteria < 2*scannedEntries/sampledEntries {
		return sampledEntries
	}
	return max(sketch.Entries, scannedEntries>>bits.Len(uint(q.criteria)))
}

var accumulators = sync.Pool{New: func() any { return new(sketch.Accumulator) }}

func accumulate(entries int, add func(*sketch.Accumulator) error) (sketch.Sketch, error) {
	all := accumulators.Get().(*sketch.Accumulator)
	defer accumulators.Put(all)
	all.Reset(entries)
	err := add(all)
	s := all.Sketch()
	s.Hashes = slices.Clone(s.Hashes)
	return s, err
}

// read finds a criterion's users without the cache.
func (q *question) read(ctx context.Context, l *leaf, way Method) (found finding, err error) {
	select {
	case q.turns <- struct{}{}:
		defer func() { <-q.turns }()
	case <-ctx.Done():
		return found, ctx.Err()
	}
	found = finding{Sketch: sketch.Of(nil), method: way, parts: 1}
	source := q.scanned()
	switch way {
	case BySketch:
		plan, files := q.stored(l)
		selection, _ := l.selection(q.sketches)
		if found.Sketch, err = q.sketches.Union(ctx, plan, selection); err != nil {
			return found, unreadableError{err}
		} else if len(files) == 0 {
			return found, nil
		}
		found.method, source = ByScan, rowsOf(func(*leaf) []*lake.File { return files })
	case BySample:
		found.Theta, source = derive.SampleTheta, rows{of: q.sampleRows}
	}
	if way != BySketch && len(l.files()) == 0 {
		found.Theta = sketch.MaxTheta
		return found, nil
	}
	found.Sketch, err = accumulate(q.entries(way), func(all *sketch.Accumulator) error {
		all.Add(found.Sketch)
		return q.eachText(ctx, l.selectUsers(source, ""), func(id []byte) { all.AddHash(sketch.Hash(id)) })
	})
	if err != nil && way == BySample {
		err = unreadableError{err}
	}
	return found, err
}
