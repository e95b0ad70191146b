package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/engine"
	"tarn/internal/explore"
	"tarn/internal/memo"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// Explorer answers views within one scope. Its queries are ordinary SQL: they are logged, reused and read from rollups.
type Explorer struct {
	app   *App
	scope *query.Scope
	// sql gives a result as JSON.
	sql func(context.Context, query.Request) ([]byte, error)

	mu    sync.Mutex
	stats ExploreStats
}

// ExploreStats count an explorer's queries.
type ExploreStats struct {
	Queries     int     `json:"queries"`
	FromRollups int     `json:"from_rollups"`
	Cached      int     `json:"cached"`
	ElapsedMS   float64 `json:"elapsed_ms"`
}

// Explorer runs its queries in this process. A nil scope has no limits.
func (a *App) Explorer(scope *query.Scope) *Explorer {
	return &Explorer{app: a, scope: scope, sql: func(ctx context.Context, request query.Request) ([]byte, error) {
		var answer bytes.Buffer
		sink, err := output.New(output.JSON, &answer, io.Discard)
		if request.Scope = scope; err == nil {
			err = a.SQL(ctx, request, sink)
		}
		return answer.Bytes(), err
	}}
}

// Explorer runs its queries in the node's workers.
func (n *Node) Explorer(scope query.Scope) *Explorer {
	return &Explorer{app: n.App, scope: &scope, sql: func(ctx context.Context, request query.Request) ([]byte, error) {
		return readWhole(n.Workers.SQL(ctx, scope, request, Encoding{Format: output.JSON}))
	}}
}

// Run is an explore.Runner.
func (x *Explorer) Run(ctx context.Context, q explore.Query) ([][]engine.Cell, error) {
	text, err := x.sql(ctx, query.Request{SQL: q.SQL, Timezone: q.Timezone, Parts: q.Parts, Unlogged: q.Unlogged})
	if err != nil {
		return nil, err
	}
	var answer struct {
		Rows  [][]json.RawMessage
		Stats query.Stats
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return nil, err
	}
	x.count(answer.Stats)
	rows := make([][]engine.Cell, len(answer.Rows))
	for i, row := range answer.Rows {
		rows[i] = cellsOfJSON(row)
	}
	return rows, nil
}

func (x *Explorer) count(stats query.Stats) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.stats.Queries++; stats.Rollup != nil {
		x.stats.FromRollups++
	}
	if stats.Cached {
		x.stats.Cached++
	}
}

// Tables lists those that can be explored, the largest first. An app's key learns only of those with its rows.
func (x *Explorer) Tables(ctx context.Context) (tables []string, err error) {
	names, err := x.app.lake.Tables(ctx)
	rows := map[string]int64{}
	for _, name := range names {
		if schema.IsCompanion(name) || schema.IsProbe(name) || !x.scope.Shows(name) {
			continue
		}
		o, err := x.extent(ctx, name, time.Now())
		if err == nil && (o.Rows > 0 || !x.oneApp()) {
			tables, rows[name] = append(tables, name), o.Rows
		} else if err != nil && RefusalOf(err, Broken).Cause > Forbidden {
			return nil, err
		}
	}
	slices.SortStableFunc(tables, func(a, b string) int { return cmp.Compare(rows[b], rows[a]) })
	return tables, err
}

func (x *Explorer) oneApp() bool { return x.scope != nil && x.scope.App != "" }

// extent is an outline without what is likely.
func (x *Explorer) extent(ctx context.Context, table string, now time.Time) (*explore.Outline, error) {
	t, err := x.scope.Open(ctx, x.app.lake, table)
	if err != nil {
		return nil, err
	} else if err := explore.Explorable(t); err != nil {
		return nil, RefusalOf(err, Invalid)
	}
	o := &explore.Outline{Table: t.Name, Def: t.Def}
	if x.oneApp() {
		o.Extent, err = o.AskExtent(ctx, x.Run, now)
	} else {
		o.Extent = explore.ExtentOf(t, now)
	}
	return o, err
}

// surveys last until their table changes its columns or doubles, and for an hour at most.
var surveys = memo.New[string](4 << 20)

// Outline says what there is to explore in a table.
func (x *Explorer) Outline(ctx context.Context, table string) (*explore.Outline, error) {
	now := time.Now()
	o, err := x.extent(ctx, table, now)
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%p %#v %q %v %v %v %d %d", x.app, x.scope, o.Table, o.Def.Columns, o.Def.Roles, o.First.Unix(), bits.Len64(uint64(o.Rows)), now.Unix()/3600)
	o.Likely, _, err = memo.Get(ctx, surveys, key, func() (explore.Likely, int, error) {
		likely, err := o.Survey(ctx, x.Run)
		return likely, 3 * len(key), err
	})
	if err != nil {
		return nil, err
	}
	rollups, _ := rollup.List(ctx, x.app.lake, o.Table) // a damaged one only costs a scan
	for _, r := range rollups {
		if r.Rows > 0 {
			o.Rollups = append(o.Rollups, r.Definition)
		}
	}
	return o, nil
}

// Plan checks a view, and fills in its defaults.
func (x *Explorer) Plan(ctx context.Context, view explore.View) (*explore.Plan, error) {
	o, err := x.Outline(ctx, view.Table)
	if err != nil {
		return nil, err
	}
	plan, err := o.Plan(view, time.Now())
	if err != nil {
		return nil, RefusalOf(err, Invalid)
	}
	return plan, nil
}

// Exploration is the answer to a view.
type Exploration struct {
	// View has its defaults filled in.
	View explore.View `json:"view"`
	explore.Span
	// Until is where the rows end so far, and Before is the period before up to the same point.
	Until  time.Time       `json:"until"`
	Before *explore.Span   `json:"before,omitempty"`
	Series *explore.Series `json:"series"`
	Lists  []explore.List  `json:"lists"`
	Stats  ExploreStats    `json:"stats"`
}

// Explore gets a plan's series and top lists.
func (x *Explorer) Explore(ctx context.Context, plan *explore.Plan) (*Exploration, error) {
	start := time.Now()
	e := &Exploration{View: plan.View, Span: plan.Span, Until: plan.Until}
	if plan.Compare {
		e.Before = new(plan.Before())
	}
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() (err error) {
		e.Series, err = plan.Series(ctx, x.Run)
		return err
	})
	both.Go(func() (err error) {
		e.Lists, err = plan.Lists(ctx, x.Run)
		return err
	})
	err := both.Wait()
	x.mu.Lock()
	defer x.mu.Unlock()
	e.Stats = x.stats
	e.Stats.ElapsedMS = float64(time.Since(start).Microseconds()) / 1000
	return e, err
}
