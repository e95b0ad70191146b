package audience

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/lake"
)

// size tries the ways from the cheapest to the dearest, until the bounds meet the goal or the time budget ends.
func (q *question) size(ctx context.Context, t *tree) (Size, error) {
	leaves, ways := t.leaves(), map[*leaf]Method{}
	for _, l := range leaves {
		ways[l] = q.cheapest(l)
	}
	// Ids are counted for less than it takes to hash them, unless the hashes may be of use again.
	onlyScans := !slices.ContainsFunc(leaves, func(l *leaf) bool { return ways[l] != ByScan })
	if q.Exact || onlyScans && q.cache == nil && q.Budget == 0 {
		return q.count(ctx, t)
	}
	size, err := q.estimate(ctx, t, ways)
	if err == nil && q.unmet(size) && !q.outOfTime() {
		size, err = q.resample(ctx, t, size)
	}
	if damage, is := errors.AsType[unreadableError](err); is && ctx.Err() == nil {
		if q.checkRows(leaves) != nil {
			return size, damage.error
		}
		q.noteUnreadable(damage.error)
		return q.count(ctx, t)
	}
	if err != nil || !q.unmet(size) {
		return size, err
	}
	q.explain("%d users with bounds of %.1f%% miss the goal of %.1f%%, which takes a count of the ids", size.Estimate, 100*size.spread(), 100*q.MaxError)
	return improve(ctx, q, size, func(ctx context.Context) (Size, error) { return q.count(ctx, t) })
}

func (q *question) unmet(s Size) bool { return s.Misses(q.MaxError) }

// improve looks for a better answer than a rough one, which stands if the time or the events for that are lacking.
func improve[T any](ctx context.Context, q *question, rough T, better func(context.Context) (T, error)) (T, error) {
	budgeted, cancel := q.budgeted(ctx)
	defer cancel()
	answer, err := better(budgeted)
	switch {
	case err != nil && q.outOfTime() && ctx.Err() == nil:
		q.missGoal("the time budget of " + q.Budget.String() + " ended first")
	case errors.As(err, new(*derive.RowlessError)):
		q.missGoal(err.Error())
	default:
		return answer, err
	}
	return rough, nil
}

// estimate finds each criterion by its way. Stored sketches are always read; the rest is left unknown once time is up.
func (q *question) estimate(ctx context.Context, t *tree, ways map[*leaf]Method) (Size, error) {
	var stored, scanned []*leaf
	for _, l := range t.leaves() {
		switch {
		case l.found != nil:
		case ways[l] == BySketch:
			stored = append(stored, l)
		default:
			scanned = append(scanned, l)
		}
	}
	way := func(l *leaf) Method { return ways[l] }
	if err := cmp.Or(q.checkRows(scanned), q.gatherAndTell(ctx, stored, way)); err != nil {
		return Size{}, err
	}
	gather := q.gatherInTime
	if q.app() != "" {
		gather = q.gatherAndTell // since the bounds of an unknown criterion count the rows of all apps
	}
	if err := gather(ctx, scanned, way); err != nil {
		return Size{}, err
	}
	return t.users().size()
}

// resample redoes from the user sample each criterion whose theta is too low, if the sample's is high enough.
func (q *question) resample(ctx context.Context, t *tree, rough Size) (Size, error) {
	needed := rough.shareNeeded(q.MaxError)
	coarse := slices.DeleteFunc(t.leaves(), func(l *leaf) bool { return share(l.found.Theta) >= needed })
	unfit := func(l *leaf) bool { return l.found.method == BySample || !q.worthSampling(l) }
	if len(coarse) == 0 || needed > share(derive.SampleTheta) || slices.ContainsFunc(coarse, unfit) || q.checkRows(coarse) != nil {
		return rough, nil
	}
	q.explain("bounds of %.1f%% need a theta of %.3g, which the sample has", 100*q.MaxError, needed)
	if err := q.gatherInTime(ctx, coarse, func(*leaf) Method { return BySample }); err != nil {
		return rough, err
	}
	return t.users().size()
}

func (q *question) gatherInTime(ctx context.Context, leaves []*leaf, way func(*leaf) Method) error {
	budgeted, cancel := q.budgeted(ctx)
	defer cancel()
	if err := q.gatherAndTell(budgeted, leaves, way); !q.outOfTime() {
		return err
	}
	return ctx.Err()
}

func (q *question) gatherAndTell(ctx context.Context, leaves []*leaf, way func(*leaf) Method) error {
	err := q.gather(ctx, leaves, way)
	for _, l := range leaves {
		if f := l.found; f != nil {
			q.result.Method = dearer(q.result.Method, f.method)
			q.explain("%s: %s, %d hashes at theta %.3g, %d of %d parts from the cache", l.Criterion, f.method, len(f.Hashes), share(f.Theta), f.reused, f.parts)
		}
	}
	return err
}

// users combines what has been found. Where a criterion has not been, only the others' bounds and its rows tell anything.
func (t *tree) users() users {
	whole := !slices.ContainsFunc(t.leaves(), func(l *leaf) bool { return l.found == nil })
	return fold(t, func(l *leaf) (u users) {
		if l.found == nil {
			return users{most: float64(lake.LiveRows(l.files()))}
		}
		if u = known(l.found.Sketch, 0, math.Inf(1)); whole || u.Exact() {
			return u
		}
		size, _ := u.size() // a sketch that was merged has bounds
		return users{least: float64(size.Lower), most: float64(size.Upper)}
	}, combine)
}
