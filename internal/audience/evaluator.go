package audience

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// DefaultMaxError is how far a bound may lie from the estimate, as a share of it.
const DefaultMaxError = 0.05

// Request asks for the size of an audience.
type Request struct {
	Table      string
	Definition *Node
	// Exact counts the ids themselves.
	Exact bool
	// MaxError is the widest that bounds may be before ids are counted instead. 0 means DefaultMaxError.
	MaxError float64
	// AsOf is the day on which `last` ends, such as 2024-06-30. Empty means today.
	AsOf string
	// Timezone is the zone of the definition's days. Empty means the table's.
	Timezone string
}

// Method is the dearest way that an answer took.
type Method string

// The methods.
const (
	BySketch Method = "sketch"
	ByScan   Method = "scan"
)

// Result is the size of an audience. The true size lies from Lower to Upper about 95% of the time.
type Result struct {
	Estimate  int64   `json:"estimate"`
	Lower     int64   `json:"lower"`
	Upper     int64   `json:"upper"`
	Exact     bool    `json:"exact"`
	Method    Method  `json:"method"`
	ElapsedMS float64 `json:"elapsed_ms"`
	// Notes point out what the asker may not have meant, such as an event that never occurs.
	Notes []string `json:"notes"`
}

func (r Result) within(maxError float64) bool {
	return float64(max(r.Upper-r.Estimate, r.Estimate-r.Lower)) <= maxError*float64(max(r.Estimate, 1))
}

// Evaluator sizes audiences. It is safe for concurrent use, and gets quicker once it has read the indexes of sketch files.
type Evaluator struct {
	lake     *lake.Lake
	engine   *engine.Engine
	sketches *derive.SketchReader
}

// New returns an evaluator. It uses the engine only for what sketches cannot answer.
func New(l *lake.Lake, eng *engine.Engine) *Evaluator {
	return &Evaluator{lake: l, engine: eng, sketches: derive.NewSketchReader(l)}
}

// Size answers a request from one state of the table. A fault in the definition is a *DefinitionError.
func (e *Evaluator) Size(ctx context.Context, request Request) (Result, error) {
	started := time.Now()
	if !(request.MaxError >= 0) {
		return Result{}, fmt.Errorf("the largest error cannot be %v: 0.05 means 5%%", request.MaxError)
	}
	defer e.lake.Lease()()
	q, err := e.prepare(ctx, request, started)
	if err != nil {
		return Result{}, err
	}
	result, err := q.size(ctx, request)
	if err != nil {
		return Result{}, err
	}
	if err := q.noteOddities(ctx); err != nil {
		return Result{}, err
	}
	result.Notes, result.ElapsedMS = q.notes, float64(time.Since(started).Microseconds())/1000
	return result, nil
}

// question is one request, bound to one state of its table.
type question struct {
	binder
	engine   *engine.Engine
	sketches *derive.Sketches
	root     *Node
	leaves   map[*Criterion]*leaf
	notes    []string
}

func (e *Evaluator) prepare(ctx context.Context, request Request, now time.Time) (*question, error) {
	sketches, err := e.sketches.Open(ctx, request.Table)
	if err != nil {
		return nil, err
	}
	table := sketches.Source
	if table.Def.Roles.User == "" {
		return nil, fmt.Errorf("the table %s has no user column, so it has no audiences: --user names one when a table is first loaded", table.Name)
	}
	zone, err := schema.Zone(cmp.Or(request.Timezone, table.Def.Timezone))
	if err != nil {
		return nil, err
	}
	today := now.In(zone)
	if request.AsOf != "" {
		if today, err = time.Parse(time.DateOnly, request.AsOf); err != nil {
			return nil, fmt.Errorf("the as-of day %q is not a day: write it as 2024-04-01", request.AsOf)
		}
	}
	q := &question{
		binder: binder{table: table, zone: zone, today: dayNumber(today)},
		engine: e.engine, sketches: sketches, root: request.Definition, leaves: map[*Criterion]*leaf{}, notes: []string{},
	}
	if sketches.Unreadable != nil {
		q.noteUnreadable(sketches.Unreadable)
	}
	for _, c := range q.root.criteria() {
		if q.leaves[c], err = q.bind(c); err != nil {
			return nil, err
		}
	}
	return q, nil
}

// size tries the ways from the cheapest to the dearest.
func (q *question) size(ctx context.Context, request Request) (Result, error) {
	if !request.Exact {
		result, ok, err := q.estimate(ctx)
		if damage, is := errors.AsType[unreadableError](err); is && ctx.Err() == nil {
			q.noteUnreadable(damage.error)
		} else if err != nil || ok && result.within(cmp.Or(request.MaxError, DefaultMaxError)) {
			return result, err
		}
	}
	return q.count(ctx)
}
