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
	"tarn/internal/engine"
	"tarn/internal/identity"
	"tarn/internal/lake"
	"tarn/internal/memo"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// Evaluator answers questions about audiences. It is safe for concurrent use.
type Evaluator struct {
	lake    *lake.Lake
	engine  *engine.Engine
	reader  *derive.SketchReader
	results *memo.Cache[cacheKey]
}

// New returns an evaluator. It uses the engine only for what sketches cannot answer.
func New(l *lake.Lake, eng *engine.Engine) *Evaluator {
	return &Evaluator{
		lake: l, engine: eng, reader: derive.NewSketchReader(l),
		results: memo.New[cacheKey](schema.AudienceCacheBytes),
	}
}

// Size answers a request from one state of the table. A fault in the definition is a *DefinitionError.
func (e *Evaluator) Size(ctx context.Context, request Request) (Result, error) {
	defer e.lake.Lease()()
	q, err := e.prepare(ctx, request, "")
	if err != nil {
		return Result{}, err
	}
	result, err := q.recallAnswer(ctx)
	result.LinksAppliedUntil = identity.AppliedUntil(ctx, e.lake, q.table, q.started)
	if q.app() == "" {
		result.Notes = append(slices.Clip(result.Notes), identity.Notes(q.table, result.LinksAppliedUntil, q.started)...)
	}
	result.ElapsedMS = float64(time.Since(q.started).Microseconds()) / 1000
	return result, query.Plain(err)
}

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
		q.setting = sync.OnceValue(func() string { return fmt.Sprint(q.table.UUID, q.zone, *q.table.Def) })
	}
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

// recallAnswer shares one answer among equal requests. An explanation is always of work that was just done.
func (q *question) recallAnswer(ctx context.Context) (Result, error) {
	if q.cache == nil || q.Explain || slices.ContainsFunc(q.root.leaves(), (*leaf).readsClock) {
		return q.answer(ctx)
	}
	key := q.key("answer", fmt.Sprintf("%#v %q %d", q.Options, q.app(), q.today), q.root.identity(),
		q.dataKey(&leaf{span: derive.Always}, BySketch))
	result, reused, err := memo.Get(ctx, q.cache, key, func() (Result, int, error) {
		r, err := q.answer(ctx)
		if q.fleeting {
			return r, memo.Unkept, err
		}
		return r, entryBytes * (1 + len(r.Notes) + len(r.Nodes) + len(r.Breakdown) + len(r.History) + 4*len(r.Retention)), err
	})
	result.Cached = reused
	return result, err
}

func (q *question) answer(ctx context.Context) (_ Result, err error) {
	r := &q.result
	defer q.fetchNames()()
	if r.Size, err = q.size(ctx, q.root); err != nil {
		return Result{}, err
	}
	if q.Nodes {
		if err := q.sizeNodes(ctx, q.root, r.Size, 0); err != nil {
			return Result{}, err
		}
	}
	if q.By != "" {
		if r.Breakdown, err = q.breakdown(ctx); err != nil {
			return Result{}, err
		}
	}
	if q.Retention != "" {
		if r.Retention, err = q.retention(ctx); err != nil {
			return Result{}, err
		}
	}
	if q.History != "" {
		if r.History, err = q.history(ctx); err != nil {
			return Result{}, err
		}
	}
	q.noteUse(ctx)
	err = q.noteOddities(ctx)
	return *r, err
}

// sizeNodes lists a node and those below it. Each is held to the goal, and reuses the criteria that were found.
func (q *question) sizeNodes(ctx context.Context, t *tree, size Size, depth int) (err error) {
	q.result.Nodes = append(q.result.Nodes, NodeSize{Node: t.label(), Depth: depth, Size: size})
	for _, operand := range t.operands {
		if len(t.operands) > 1 {
			if size, err = q.size(ctx, operand); err != nil {
				return err
			}
		}
		if err := q.sizeNodes(ctx, operand, size, depth+1); err != nil {
			return err
		}
	}
	return nil
}
