package audience

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/engine/remote"
	"tarn/internal/engine/trinosql"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

const (
	// windowLength is the most time that one remote query reads.
	windowLength = 60 * 24 * time.Hour
	// remoteQueries is how many run at once for a request. Athena allows an account as few as 20.
	remoteQueries = 8
)

// remoteScans has Trino or Athena read a question's events. The engine filters them, and gives each combination of
// the columns that still matter once, with its count. Windows of time add up to exactly the whole that way. All else is
// done here and over the whole range, so a definition means the same on every engine, and the hash is Tarn's.
type remoteScans struct {
	engine *remote.Engine
	turns  chan struct{}

	mu sync.Mutex
	// wanted has the queries that fill each table which the question's SQL has named.
	wanted map[string]fetch
}

// fetch is a query for each window: one list of columns, and what follows the table in each.
type fetch struct {
	list    string
	windows []string
	columns int
}

// chooseEngine leaves an app's key with the embedded engine, unless it asks for another.
func (q *question) chooseEngine() error {
	name := q.Engine
	if name == "" && q.app() == "" {
		name = q.lake.Services().Engines.Audiences
	}
	if !remote.Is(name) {
		return nil
	}
	e, err := q.Scope.OpenRemote(q.lake, name)
	q.remote = &remoteScans{engine: e, turns: make(chan struct{}, remoteQueries), wanted: map[string]fetch{}}
	return err
}

// scanned is the source of events where no sketch or sample helps.
func (q *question) scanned() rows {
	if q.remote != nil {
		return rows{remote: q.remote}
	}
	return allRows
}

// split gives what is left of a criterion after the engine's part, and the source of that.
func (r *remoteScans) split(l *leaf) (*leaf, rows) {
	rest := *l
	rest.span, rest.names, rest.attrs = derive.Always, nil, nil
	where, _ := query.RemoteCondition(l.where.filter)
	tests := []string{trinosql.Ident(l.table.Def.Roles.User) + " <> ''", where}
	for _, c := range slices.Concat(l.names, l.attrs) {
		test, exact := query.RemoteCondition(c.filter)
		if tests = append(tests, test); !exact || c.loose {
			rest.attrs = append(rest.attrs, c)
		}
	}
	return &rest, rows{of: func(_ *leaf, columns []schema.Column) string { return r.want(l, tests, columns) }}
}

// want notes the queries for some events, and is a SELECT of them once fill has run.
func (r *remoteScans) want(l *leaf, tests []string, columns []schema.Column) string {
	var keys, list []string
	for i, c := range columns {
		keys, list = append(keys, trinosql.Ident(c.Name)), append(list, fmt.Sprintf("%s::%s AS %s", engine.TextColumn(i), c.Type.SQL(), engine.Ident(c.Name)))
	}
	f := fetch{list: strings.Join(keys, ", ") + ", " + l.repeats(), columns: len(columns) + 1}
	for _, window := range l.windows() {
		inWindow := "true"
		if window != derive.Always {
			inWindow, _ = query.RemoteCondition(during(columnOf(l.table, l.table.Def.Roles.Time), window).filter)
		}
		f.windows = append(f.windows, fmt.Sprintf("WHERE %s AND %s GROUP BY %s", inWindow, strings.Join(tests, " AND "), strings.Join(keys, ", ")))
	}
	name := fmt.Sprintf("tarn:events:%x", xxh3.HashString128(fmt.Sprint(f)).Bytes())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.wanted[name] = f
	if l.repeats() == "1" {
		return fmt.Sprintf("SELECT %s FROM %s", strings.Join(list, ", "), engine.Ident(name))
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT *, unnest(range(%s::BIGINT)) FROM %s)", strings.Join(list, ", "), engine.TextColumn(len(columns)), engine.Ident(name))
}

// repeats is the engine's expression for how many equal events can change whether a user meets the criterion.
func (l *leaf) repeats() string {
	switch {
	case l.Having != nil:
		return "count(*)"
	case l.MinCount > 1 || l.MaxCount > 0:
		return fmt.Sprintf("least(count(*), %d)", max(l.MinCount, l.MaxCount+1))
	}
	return "1"
}

// windows cover the criterion's events, and leave out the stretches that have no files.
func (l *leaf) windows() (all []derive.Span) {
	files := l.table.Prune(l.filter())
	if len(files) == 0 {
		return nil
	} else if l.table.Def.Roles.Time == "" {
		return []derive.Span{derive.Always}
	}
	column := columnOf(l.table, l.table.Def.Roles.Time)
	var spans []derive.Span
	for _, f := range files {
		first, last, ok := f.Times(column.ID)
		if !ok {
			return []derive.Span{l.span}
		}
		spans = append(spans, derive.Span{Start: max(first, l.span.Start), End: min(last+1, l.span.End)})
	}
	slices.SortFunc(spans, func(a, b derive.Span) int { return cmp.Compare(a.Start, b.Start) })
	covered := derive.Always.Start
	for _, span := range spans {
		for covered < span.End {
			start := max(covered, span.Start)
			covered = min(start+windowLength.Microseconds(), l.span.End)
			all = append(all, derive.Span{Start: start, End: covered})
		}
	}
	return all
}

// fill makes the tables of remote events that a query names, and that the session lacks.
func (c *counter) fill(ctx context.Context, sql string) error {
	if c.remote == nil {
		return nil
	}
	c.remote.mu.Lock()
	wanted := maps.Clone(c.remote.wanted)
	c.remote.mu.Unlock()
	for name, f := range wanted {
		if !strings.Contains(sql, name) || slices.Contains(c.filled, name) {
			continue
		}
		texts, err := c.session.NewTexts(ctx, name, f.columns)
		if err != nil {
			return err
		}
		if err := cmp.Or(c.fetch(ctx, f, texts), texts.Close()); err != nil {
			return err
		}
		c.filled = append(c.filled, name)
	}
	return nil
}

func (q *question) fetch(ctx context.Context, f fetch, into *engine.Texts) error {
	var mu sync.Mutex
	sink := remote.Rows(func(cells []engine.Cell) error {
		mu.Lock()
		defer mu.Unlock()
		return into.Row(cells)
	})
	all, ctx := errgroup.WithContext(ctx)
	for _, window := range f.windows {
		all.Go(func() error {
			select {
			case q.remote.turns <- struct{}{}:
				defer func() { <-q.remote.turns }()
				return q.fetchWindow(ctx, f.list, window, sink)
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}
	return all.Wait()
}

// fetchWindow reads a later state of the table if the question's has expired. A live table's does within minutes, so
// a long scan that began anew might never end.
func (q *question) fetchWindow(ctx context.Context, list, window string, sink remote.Sink) error {
	e, again := q.remote.engine, false
	return query.Repinning(func() (err error) {
		t := q.table
		if again {
			if t, err = q.lake.Table(ctx, t.Name); err != nil {
				return err
			} else if t.UUID != q.table.UUID || slices.ContainsFunc(q.table.Def.Columns, func(c schema.Column) bool { return lost(t, c) }) {
				return fmt.Errorf("the columns of %s changed during the scan: ask again", t.Name)
			}
		}
		again = true
		_, err = e.Run(ctx, remote.Query{SQL: fmt.Sprintf("SELECT %s FROM %s %s", list, e.Table(t.Name, t.SnapshotID), window), Repeatable: !q.NoCache}, sink)
		return err
	})
}

func lost(t *lake.Table, c schema.Column) bool {
	return t.Def.Index(c.Name) < 0 || columnOf(t, c.Name).Type != c.Type
}

// explainRemote says what a criterion's scan asks of the engine.
func (q *question) explainRemote(l *leaf) {
	if q.remote == nil || !q.Explain {
		return
	}
	windows := 0
	for _, e := range l.reads() {
		windows += len(e.windows())
	}
	q.explain("%s: scanned by %s, in %d window(s) of at most 60 days", l.Criterion, q.remote.engine.Name, windows)
}
