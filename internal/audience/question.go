package audience

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"tarn/internal/derive"
	"tarn/internal/memo"
	"tarn/internal/schema"
)

// question is one request, bound to one state of its table.
type question struct {
	*Evaluator
	Request
	binder
	sketches  *derive.Sketches
	tableZone *time.Location
	dataSpan  func() (_ derive.Span, ok bool)
	root      *tree
	criteria  int
	started   time.Time
	// turns bounds the reads that run at once.
	turns  chan struct{}
	remote *remoteScans // nil if the embedded engine scans

	cache   *memo.Cache[cacheKey] // nil if the request bypasses it
	setting func() string

	result Result
	// fleeting is set if the same request and data may give a better result next time.
	fleeting bool
}

// prepare checks a request. If its definition is about to be saved, savingAs is the name.
func (e *Evaluator) prepare(ctx context.Context, request Request, savingAs string) (q *question, err error) {
	q = &question{
		Evaluator: e, Request: request, started: time.Now(),
		turns: make(chan struct{}, 2*runtime.GOMAXPROCS(0)), result: Result{Method: BySketch, Notes: []string{}},
	}
	if !(q.MaxError >= 0) {
		return nil, fmt.Errorf("the largest error cannot be %v: 0.05 means 5%%", q.MaxError)
	}
	q.MaxError = cmp.Or(q.MaxError, DefaultMaxError)
	for _, p := range []Period{q.Retention, q.History} {
		if p != "" && !slices.Contains(periodNames, string(p)) {
			return nil, schema.NotFound("period", string(p), periodNames)
		}
	}
	if err := cmp.Or(q.open(ctx), q.chooseEngine()); err != nil {
		return nil, err
	}
	if !q.NoCache {
		q.cache = e.results
	}
	q.setting = sync.OnceValue(func() string { return fmt.Sprint(q.table.UUID, q.zone, *q.table.Def) })
	g := grower{question: q}
	if savingAs != "" {
		g.inside = []string{savingAs}
	}
	q.root, err = g.grow(ctx, request.Definition, 1)
	q.criteria = g.extent.criteria
	return q, err
}

func (q *question) open(ctx context.Context) (err error) {
	q.sketches, err = q.reader.Open(ctx, q.Table)
	if q.Scope != nil && (err != nil || !q.Scope.Shows(q.sketches.Source.Name) || q.app() != "" && q.sketches.Source.Def.Roles.App == "") {
		_, refusal := q.Scope.Open(ctx, q.lake, q.Table) // which names no table beyond the scope
		return cmp.Or(refusal, err)
	} else if err != nil {
		return err
	}
	q.dataSpan = sync.OnceValues(q.findDataSpan)
	if q.table = q.sketches.Source; q.table.Def.Roles.User == "" {
		return fmt.Errorf("the table %s has no user column, so it has no audiences: --user names one when a table is first loaded", q.table.Name)
	}
	if q.sketches.Unreadable != nil {
		q.noteUnreadable(q.sketches.Unreadable)
	}
	if q.tableZone, err = schema.Zone(q.table.Def.Timezone); err != nil {
		return err
	}
	if q.zone = q.tableZone; q.Timezone != "" {
		if q.zone, err = schema.Zone(q.Timezone); err != nil {
			return err
		}
	}
	today := q.started.In(q.zone)
	if q.AsOf != "" {
		if today, err = time.Parse(time.DateOnly, q.AsOf); err != nil {
			return fmt.Errorf("the as-of day %q is not a day: write it as 2024-04-01", q.AsOf)
		}
	}
	q.today = dayNumber(today)
	return nil
}

// app is the only app that the asker may know of, if any.
func (q *question) app() string {
	if q.Scope == nil {
		return ""
	}
	return q.Scope.App
}

func (q *question) budgeted(ctx context.Context) (context.Context, context.CancelFunc) {
	if q.Budget == 0 {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, q.started.Add(q.Budget))
}

func (q *question) outOfTime() bool { return q.Budget != 0 && time.Since(q.started) >= q.Budget }
