package audience

import (
	"context"
	"fmt"
	"slices"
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
