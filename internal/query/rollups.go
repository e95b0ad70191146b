package query

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/engine/ast"
	"tarn/internal/lake"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// Needs says which rollups would serve a query, whether or not they exist. It does not run the query.
func Needs(ctx context.Context, l *lake.Lake, e *engine.Engine, request Request) (uses []rollup.Use, err error) {
	request.history = nil
	_, err = execute(ctx, l, e, request, func(s *engine.Session, p *plan) error {
		if q, _ := p.forRollups(ctx, s); q != nil {
			uses = q.Needs()
		}
		return nil
	})
	return uses, err
}

// forRollups is nil for a query whose tree cannot be turned back into what it means.
func (p *plan) forRollups(ctx context.Context, s *engine.Session) (*rollup.Query, *evaluator) {
	if p.parsed.OpenPivot || p.listsTables || p.use.words[schema.SourceColumn] || p.request.StandIn != nil {
		return nil, nil
	}
	constants := &evaluator{session: s, plan: p, failed: map[ast.Node]bool{}}
	q := &rollup.Query{
		Text: p.text, Root: p.parsed.Root, Zone: p.request.Timezone, Explain: p.request.Explain, WithApp: p.scope.app() != "",
		Sources: map[*ast.Table]rollup.Source{}, CTEs: p.soleReadings(),
		Instants: func(column schema.Column, expressions []ast.Node) (instants []int64) {
			for _, b := range constants.bounds(ctx, operand{column: column, sqlType: column.Type.SQL()}, expressions) {
				exact, ok := b.(point)
				if !ok {
					return nil
				}
				instants = append(instants, exact.Int)
			}
			return instants
		},
	}
	for _, r := range p.reads {
		// Whether an app's key reads a rollup must not tell of other apps' values, so its files go by time alone.
		source := rollup.Source{Table: r.table, Files: p.filesOfKey(r)}
		for _, m := range r.mentions {
			if m.node != nil && !m.described && r.unmatched == nil {
				q.Sources[m.node] = source
			}
		}
	}
	return q, constants
}

// soleReadings finds the one place where a CTE is read. A table or a file may have a CTE's name.
func (p *plan) soleReadings() map[*ast.Table]*ast.Select {
	ctes, readings := soleCTEs(p.parsed.Root), map[*ast.Table]*ast.Select{}
	for n := range ast.All(p.parsed.Root) {
		if t, ok := n.(*ast.Table); ok && p.tables[t] == nil && t.Schema == "" && !isPath(t.Name) {
			readings[t] = ctes[ast.Fold(t.Name)]
		}
	}
	return readings
}

// rollupError is a failure that a scan may not have.
type rollupError struct{ error }

func (e rollupError) Unwrap() error { return e.error }

// useRollups returns the text to run, which reads a rollup wherever one is cheaper than its table.
func (p *plan) useRollups(ctx context.Context, s *engine.Session) (string, error) {
	if p.request.NoRollups {
		return p.text, nil
	}
	q, constants := p.forRollups(ctx, s)
	if q == nil {
		return p.text, nil
	}
	chosen, err := q.Plan(ctx, p.lake, s)
	if err == nil && constants.aborted {
		err = errors.New("a constant has no value")
	}
	if err != nil {
		return "", rollupError{err}
	}
	if p.summarized = *chosen; !chosen.Rewritten() {
		return p.text, nil
	}
	var views string
	text := chosen.SQL(func(i int, served rollup.Served) string {
		if !slices.Contains(p.rollups, served.Rollup) {
			p.rollups = append(p.rollups, served.Rollup)
		}
		if p.scope.app() == "" {
			return "(" + served.Rows + ")"
		}
		// In a subquery, DuckDB could test the query's own conditions first, and quote another app's value in an error.
		name, app := engine.Ident(fmt.Sprint("tarn:rows:", i)), p.tables[served.Mention].table.Def.Roles.App
		views += fmt.Sprintf("CREATE TEMP SECURE VIEW %s AS FROM (%s) WHERE %s = %s;", name, served.Rows, engine.Ident(app), engine.Literal(p.scope.app()))
		return name
	})
	if views != "" {
		err = s.Exec(ctx, views)
	}
	return text, err
}

// served reports whether rollups stand in for a table wherever the query names it, and which files they leave to scan.
func (p *plan) served(r *read) (scanned []*lake.File, everywhere bool) {
	for _, m := range r.mentions {
		i := slices.IndexFunc(p.summarized.Served, func(s rollup.Served) bool { return s.Mention == m.node })
		if i < 0 {
			return r.files, false
		}
		scanned = append(scanned, p.summarized.Served[i].Scanned...)
	}
	if len(r.mentions) > 1 {
		seen := map[*lake.File]bool{}
		scanned = slices.DeleteFunc(scanned, func(f *lake.File) bool {
			defer func() { seen[f] = true }()
			return seen[f]
		})
	}
	return scanned, len(r.mentions) > 0
}

// viewed lists the reads that the query still needs a view for.
func (p *plan) viewed() []*read {
	return slices.DeleteFunc(slices.Clone(p.reads), func(r *read) bool {
		_, everywhere := p.served(r)
		return everywhere
	})
}

// scanMayHelp reports whether a query that failed should run again without rollups. So a damaged rollup costs only
// time, and an error speaks of the query as it was written.
func (p *plan) scanMayHelp(ctx context.Context, err error) bool {
	_, inPlanning := errors.AsType[rollupError](err)
	return ctx.Err() == nil && (inPlanning || p.summarized.Rewritten() && !p.begun && !outOfMemory(err))
}

// watchedSink notes that a result has begun, after which its query cannot start again.
type watchedSink struct {
	engine.RowSink
	begun *bool
}

func (w watchedSink) Begin(columns []string) error {
	*w.begun = true
	return w.RowSink.Begin(columns)
}
