// Package query answers one SELECT over a lake's tables.
//
// The user's text runs as it is, so names and errors are DuckDB's own. Each table that it reads becomes a temporary
// view of only the files that the query's filters leave. Only where a rollup serves it is the text rewritten.
package query

import (
	"context"
	"fmt"
	"time"

	"tarn/internal/engine"
	"tarn/internal/engine/remote"
	"tarn/internal/lake"
	"tarn/internal/rollup"
)

// Request is one query.
type Request struct {
	SQL string
	// Engine names the engine in whose dialect it is. Empty means the embedded one.
	Engine string
	// Timezone is the zone of calendar days and of the result's timestamps. Empty means UTC.
	Timezone string
	// Explain asks how the answer was made, as well as for the answer.
	Explain bool
	// Scope is set for SQL from a stranger. Nil lets the query read all that the process can.
	Scope *Scope
	// Audiences answers audience('NAME'). Nil refuses it.
	Audiences Audiences
	// NoCache neither reuses an earlier result nor keeps this one.
	NoCache bool
	// NoRollups answers from the tables' own rows, and so implies NoCache.
	NoRollups bool
	// StandIn, if set, is read in place of the lake's table of its name.
	StandIn *lake.Table
	// Unlogged keeps the query out of the log.
	Unlogged bool
	// Parts are logged in place of the query's own need. They are those of smaller queries whose work it does in one
	// scan, and which its sender would ask one by one if rollups served them.
	Parts []rollup.Definition

	history *History
}

// Sink takes a result. End comes last, and only if the result is whole.
type Sink interface {
	engine.RowSink
	End(Summary) error
}

// Summary says how an answer was made.
type Summary struct {
	Stats Stats `json:"stats"`
	// Explain is nil unless the request asked for it.
	Explain []TableRead `json:"explain,omitzero"`
	// Plan is what Trino or Athena gives for an explanation.
	Plan string `json:"plan,omitempty"`
	// Notes warn of what the answer may lack.
	Notes []string `json:"notes,omitempty"`
	// Needs are the parts of the query that a rollup could answer. A reused result has none.
	Needs []rollup.Use `json:"-"`
}

// Stats count data files, each once, over all the tables that a query names.
type Stats struct {
	FilesRead  int     `json:"files_read"`
	FilesTotal int     `json:"files_total"`
	Rollup     *string `json:"rollup"`
	Cached     bool    `json:"cached"`
	ElapsedMS  float64 `json:"elapsed_ms"`
	// Engine and BytesRead are set by Trino and Athena, which count no files.
	Engine    string `json:"engine,omitempty"`
	BytesRead int64  `json:"bytes_read,omitempty"`
	// LinksAppliedUntil is zero unless the query reads tracking events; see identity.AppliedUntil.
	LinksAppliedUntil time.Time `json:"links_applied_until,omitzero"`
}

// TableRead says which files of a table were read, and why.
type TableRead struct {
	Table string `json:"table"`
	// Filter is what the files were chosen by, or empty if nothing in the query could rule any out.
	Filter     string   `json:"filter"`
	Files      []string `json:"files"`
	FilesTotal int      `json:"files_total"`
	// Rollups has a verdict on each of the table's rollups, for each SELECT that reads the table.
	Rollups []rollup.Verdict `json:"rollups,omitempty"`
}

// Run answers a query. If it fails, sink may have taken some rows of a large result.
func Run(ctx context.Context, l *lake.Lake, e *engine.Engine, request Request, sink Sink) error {
	if remote.Is(request.Engine) {
		return streamRemote(ctx, l, request, sink)
	}
	var results *shelf
	if request.history != nil && !request.NoCache && !request.NoRollups {
		if results = openShelf(l); results != nil {
			defer results.Close()
		}
	}
	summary, err := execute(ctx, l, e, request, func(s *engine.Session, p *plan) error { return p.reuseOrStream(ctx, s, results, sink) })
	if err != nil {
		return err
	}
	return sink.End(summary)
}

// Use makes a session ready for a query, and leaves it to use to run the text that it is given.
func Use(ctx context.Context, l *lake.Lake, e *engine.Engine, request Request, use func(s *engine.Session, text string) error) (Summary, error) {
	if remote.Is(request.Engine) {
		return useRemote(ctx, l, e, request, use)
	}
	return execute(ctx, l, e, request, func(s *engine.Session, p *plan) error {
		text, err := p.prepare(ctx, s)
		if err != nil {
			return err
		}
		return use(s, text)
	})
}

// WriteParquet answers a query into a Parquet file.
func WriteParquet(ctx context.Context, l *lake.Lake, e *engine.Engine, request Request, path string) (rows int64, summary Summary, err error) {
	summary, err = Use(ctx, l, e, request, func(s *engine.Session, text string) (err error) {
		rows, err = s.WriteParquet(ctx, text, path)
		return err
	})
	return rows, summary, err
}

func execute(ctx context.Context, l *lake.Lake, e *engine.Engine, request Request, run func(*engine.Session, *plan) error) (Summary, error) {
	start := time.Now()
	defer l.Lease()()
	p := &plan{request: request, lake: l, text: request.SQL, scope: request.Scope, audiences: request.Audiences}
	err := e.WithSession(ctx, request.Timezone, func(s *engine.Session) error {
		if err := p.choose(ctx, s); err != nil {
			return err
		}
		return run(s, p)
	})
	if err != nil && p.scanMayHelp(ctx, err) {
		request.NoRollups = true
		summary, scanErr := execute(ctx, l, e, request, run)
		if p.scope.app() == "" && len(p.rollups) > 0 {
			summary.Notes = append(summary.Notes, fmt.Sprintf("the query scanned, since it failed on %s: %v", p.rollups[0], Plain(err)))
		}
		return summary, scanErr
	} else if err != nil {
		return Summary{}, p.explainError(ctx, e, err)
	}
	summary := p.summary(request.Explain)
	p.noteLinks(ctx, &summary, start)
	elapsed := time.Since(start)
	summary.Stats.Cached, summary.Stats.ElapsedMS = p.reused != nil, float64(elapsed.Microseconds())/1000
	request.history.log(p, elapsed)
	return summary, nil
}
