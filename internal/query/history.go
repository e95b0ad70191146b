package query

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/memo"
	"tarn/internal/querylog"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

const (
	// logDelay is how long runs gather before they are written, so that a dashboard is one write.
	logDelay = 100 * time.Millisecond
	// maxUnloggedBytes bounds the text that waits. While the database is stuck, further runs go uncounted.
	maxUnloggedBytes = 4 << 20
	formCacheBytes   = 8 << 20
	logTimeout       = 5 * time.Second
)

// History is what a lake remembers of its queries: their log and their results. It is safe for concurrent use.
type History struct {
	lake   *lake.Lake
	engine *engine.Engine
	forms  *memo.Cache[string]

	writing sync.Mutex
	mu      sync.Mutex
	waiting []finished
	bytes   int
}

// NewHistory returns a history that must be flushed before the lake and the engine close.
func NewHistory(l *lake.Lake, e *engine.Engine) *History {
	return &History{lake: l, engine: e, forms: memo.New[string](formCacheBytes)}
}

// With lets the request reuse results and be logged, as far as it allows that itself.
func (r Request) With(h *History) Request {
	r.history = h
	return r
}

// finished is a run that is not yet in the log.
type finished struct {
	querylog.Run
	request Request
	reads   []*read
	use     columnUse
	needs   []rollup.Use
}

// log takes no time: the run's shape is worked out later.
func (h *History) log(p *plan, elapsed time.Duration) {
	request := p.request
	if h == nil || request.Unlogged || len(p.reads) == 0 {
		return
	}
	run := finished{request: request, reads: p.reads, use: p.use, needs: p.summarized.Uses}
	run.Timezone, run.OneApp = request.Timezone, p.scope.app() != ""
	run.Rollups, run.Cached, run.Elapsed, run.At = p.rollups, p.reused != nil, elapsed, time.Now()
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.waiting) == 0 {
		time.AfterFunc(logDelay, h.Flush)
	}
	if h.bytes < maxUnloggedBytes {
		h.waiting, h.bytes = append(h.waiting, run), h.bytes+len(request.SQL)+1000
	}
}

// Flush writes what waits for the log. A lake that cannot be written to can still be queried, so it gives no error.
func (h *History) Flush() {
	h.writing.Lock()
	defer h.writing.Unlock()
	h.mu.Lock()
	waiting := h.waiting
	h.waiting, h.bytes = nil, 0
	h.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), logTimeout)
	defer cancel()
	var runs []querylog.Run
	for _, f := range waiting {
		if run, ok := h.describe(ctx, f); ok {
			runs = append(runs, run)
		}
	}
	if err := querylog.Add(ctx, h.lake.DB(), runs); err != nil {
		slog.Debug("could not write the query log", "error", err)
	}
}

func (h *History) describe(ctx context.Context, f finished) (querylog.Run, bool) {
	if f.request.NoRollups {
		f.request.Audiences = nil // they take too long to work out again, so such a query gets no needs
		f.needs, _ = Needs(ctx, h.lake, h.engine, f.request)
	}
	if f.request.Parts != nil && len(f.needs) > 0 {
		rows := f.needs[0].SourceRows
		f.needs = nil
		for _, part := range f.request.Parts {
			f.needs = append(f.needs, rollup.Use{Need: part, SourceRows: rows})
		}
	}
	run, defs := f.Run, map[string]*schema.Table{}
	for _, r := range f.reads {
		if slices.ContainsFunc(r.mentions, func(m mention) bool { return !m.described }) {
			defs[r.table.Name], run.Reads = r.table.Def, append(run.Reads, r.logged(f.use, f.needs))
		}
	}
	form, _, err := memo.Get(ctx, h.forms, f.request.SQL, func() (form querylog.Form, size int, err error) {
		err = h.engine.WithSession(ctx, "", func(s *engine.Session) (err error) {
			form, err = formOf(ctx, s, f.request.SQL, defs)
			return err
		})
		return form, 2*len(f.request.SQL) + 100*(1+len(form.Placeholders)), err
	})
	run.SQL, run.Placeholders = form.SQL, form.Placeholders
	return run, err == nil
}
