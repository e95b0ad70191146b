package audience

import (
	"context"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/sketch"
)

// scannedEntries is how many hashes the scans of one request keep, in equal shares of no less than a stored sketch.
const scannedEntries = 1 << 21

// unreadableError is a failure to read sketches. They only make things faster, so the rows can still answer.
type unreadableError struct{ error }

// way is how a criterion becomes a sketch: the union of stored sketches and of a scan, either of which may be empty.
type way struct {
	stored    derive.Plan
	selection derive.Selection
	scanned   []*lake.File

	users sketch.Sketch
}

func (q *question) choose(l *leaf) *way {
	selection, ok := l.selection(q.sketches)
	if !ok {
		return &way{scanned: l.files(q.table)}
	}
	w := &way{stored: q.sketches.Plan(l.span), selection: selection}
	if len(w.stored.Uncovered) > 0 {
		w.scanned = slices.DeleteFunc(slices.Clone(l.files(q.table)), func(f *lake.File) bool { return !w.stored.Uncovered[f] })
	}
	return w
}

// estimate answers from sketches. It declines where none would be read, since counting ids then costs no more.
func (q *question) estimate(ctx context.Context) (_ Result, ok bool, err error) {
	ways, method, stored := map[*Criterion]*way{}, BySketch, false
	for c, l := range q.leaves {
		w := q.choose(l)
		if ways[c], stored = w, stored || w.stored.UsesSketches(); len(w.scanned) > 0 {
			method = ByScan
		}
	}
	if method == ByScan && !stored {
		return Result{}, false, nil
	}
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, c := range q.root.criteria() {
		workers.Go(func() error { return q.follow(ctx, q.leaves[c], ways[c]) })
	}
	if err := workers.Wait(); err != nil {
		return Result{}, false, err
	}
	result, err := fold(q.root, func(c *Criterion) users { return known(ways[c].users, 0, math.Inf(1)) }, combine).result()
	result.Method = method
	return result, true, err
}

func (q *question) follow(ctx context.Context, l *leaf, w *way) (err error) {
	if w.users, err = q.sketches.Union(ctx, w.stored, w.selection); err != nil {
		return unreadableError{err}
	}
	if len(w.scanned) == 0 {
		return nil
	}
	var all sketch.Accumulator
	all.Reset(max(sketch.Entries, scannedEntries/len(q.leaves)))
	all.Add(w.users)
	err = q.eachText(ctx, l.selectUsers(q.table, w.scanned), func(id []byte) { all.AddHash(sketch.Hash(id)) })
	w.users = all.Sketch()
	return err
}

// users is a sketch, and what is certain about the size of its set because some operands were exact.
type users struct {
	sketch.Sketch
	least, most float64
}

func known(s sketch.Sketch, least, most float64) users {
	held := float64(len(s.Hashes))
	if s.Exact() {
		return users{s, held, held}
	}
	return users{s, max(least, held), most}
}

func combine(op Op, a, b users) users {
	switch op {
	case Union:
		return known(a.Union(b.Sketch), max(a.least, b.least), a.most+b.most)
	case Intersect:
		return known(a.Intersect(b.Sketch), 0, min(a.most, b.most))
	default:
		return known(a.Except(b.Sketch), a.least-b.most, a.most)
	}
}

func (u users) result() (Result, error) {
	e, err := u.Estimate()
	whole := func(size float64) int64 { return int64(min(max(size, u.least), u.most)) }
	return Result{
		Estimate: whole(math.Round(e.Size)), Lower: whole(math.Floor(e.Lower)), Upper: whole(math.Ceil(e.Upper)),
		Exact: u.least == u.most,
	}, err
}
