// Package app holds every use case once. The command line and the server are thin faces on it.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"tarn/internal/audience"
	"tarn/internal/engine"
	"tarn/internal/erase"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/stream"
	"tarn/internal/wrangle"
)

// App is an open lake and what works on it. It is safe for concurrent use.
type App struct {
	lake      *lake.Lake
	engine    *engine.Engine
	audiences *audience.Evaluator
	queries   *query.History
	streams   func() (*stream.Set, error)
}

// Open opens the lake in dir. If there is none, it makes nothing and has no tables.
func Open(ctx context.Context, dir string, options ...lake.Option) (*App, error) {
	return assemble(ctx, lake.Open, dir, options)
}

// Create opens the lake in dir, and makes it first if there is none.
func Create(ctx context.Context, dir string, options ...lake.Option) (*App, error) {
	return assemble(ctx, lake.Create, dir, options)
}

func assemble(ctx context.Context, open func(context.Context, string, ...lake.Option) (*lake.Lake, error), dir string, options []lake.Option) (*App, error) {
	l, err := open(ctx, dir, options...)
	if err != nil {
		return nil, err
	}
	a := newApp(l, engine.New(l.ScratchDir()))
	if _, err := a.streams(); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	if err := erase.CleanFolder(ctx, l, false); err != nil {
		slog.Warn("this folder may still hold what was erased", "error", err)
	}
	return a, nil
}

func newApp(l *lake.Lake, eng *engine.Engine) *App {
	streams := sync.OnceValues(func() (*stream.Set, error) { return openStreams(l) })
	return &App{lake: l, streams: streams, engine: eng, audiences: audience.New(l, eng), queries: query.NewHistory(l, eng)}
}

// Close closes the engine and the lake.
func (a *App) Close() error {
	a.queries.Flush()
	if streams, err := a.streams(); err == nil {
		streams.Close()
	}
	return errors.Join(a.engine.Close(), a.lake.Close())
}

// Unmake is that of lake.Lake.
func (a *App) Unmake(ctx context.Context) error { return a.lake.Unmake(ctx) }

// needLake refuses what makes no sense in a folder without one.
func (a *App) needLake() error {
	if a.lake.DB() == nil {
		return fmt.Errorf("there is no lake in %s: `tarn serve` or `tarn load` makes one", a.lake.Path(""))
	}
	return nil
}

// Load adds the rows of files to a table.
func (a *App) Load(ctx context.Context, request ingest.Request) (*ingest.Result, error) {
	request.Crew = a.crew(ctx)
	result, err := ingest.Load(ctx, a.lake, a.engine, request)
	if err == nil && !request.DryRun {
		result.Notes = append(result.Notes, a.link(ctx, result.Table)...)
		_, notes := a.attribute(ctx, result.Table)
		result.Notes = append(append(result.Notes, notes...), a.afterRows(ctx, result.Table)...)
		a.sweepIfDue(ctx)
	}
	return result, err
}

// SQL answers one SELECT.
func (a *App) SQL(ctx context.Context, request query.Request, sink query.Sink) error {
	request.Audiences = a.audiences.InSQL(request.Scope)
	return query.Run(ctx, a.lake, a.engine, request.With(a.queries), sink)
}

// SaveSQL answers one SELECT into a file, as output.Save does.
func (a *App) SaveSQL(ctx context.Context, request query.Request, path string, raw bool) (output.Saved, error) {
	request.Audiences = a.audiences.InSQL(request.Scope)
	return output.Save(ctx, a.lake, a.engine, request.With(a.queries), path, raw)
}

// Retry offers a table's rejects to it again.
func (a *App) Retry(ctx context.Context, table string, flags wrangle.Reading) (*ingest.Retried, error) {
	retried, err := ingest.Retry(ctx, a.lake, a.engine, table, flags)
	if err == nil {
		a.linkOrWarn(ctx, table)
		a.attributeOrWarn(ctx, table)
	}
	return retried, err
}
