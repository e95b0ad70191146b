package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

const (
	// openingRows is about how many rows are scanned in the time that it takes to open a file.
	openingRows = 5000
	// Copying takes as long as five scans. It begins after two if no question comes for a pause, and else after more.
	scansIfIdle, scansIfBusy = 2, 20
	pause                    = 250 * time.Millisecond
	// hotIdle is how long a copy outlasts its last use, and a wish its last scan.
	hotIdle = 10 * time.Minute
	// restShare is how many times as long as a copy took nothing is copied, if it has pushed others out.
	restShare = 20
	// mostCopies bounds the search for one, and mostWishes the memory of what was scanned.
	mostCopies, mostWishes = 64, 256
)

// Hot keeps in an engine's memory the columns that are scanned again and again, where they are read about three times as
// fast. Files never change, so no copy is ever stale: it only lacks the newer files, which are read as usual.
type Hot struct {
	lake   *Lake
	engine *engine.Engine
	budget int64
	due    *time.Timer

	// Only Tend changes these, while no question runs.
	copies   []*hotCopy
	building chan attempt
	asked    time.Time // when the last question ended
	rested   time.Time // no copy begins before this
	built    int

	mu     sync.Mutex // between the goroutines of one question
	wishes map[string]*wish
}

// A wish is some columns of a table, and the files that were last scanned for them.
type wish struct {
	table   *Table
	files   []*File
	columns []schema.Column
	// scans counts questions. fresh is set until the one that is running has been counted.
	scans int
	fresh bool
	last  time.Time
	// failedCost is that of the files that could not be copied. Only a smaller scan is tried again soon.
	failedCost int64
	failed     time.Time
}

// An attempt is at a copy for a wish. The copy is nil if it was too large, or a file could not be read.
type attempt struct {
	*hotCopy
	wish  *wish
	table *Table
	cost  int64
	took  time.Duration
}

// KeepHot has relations read copies from now on, of this many bytes together. All SQL must then run in that engine.
// It does nothing for a lake in S3, where a copy would fetch what its scans leave out.
func (l *Lake) KeepHot(eng *engine.Engine, budget int64) *Hot {
	h := &Hot{lake: l, engine: eng, budget: budget, due: time.NewTimer(hotIdle), wishes: map[string]*wish{}}
	if l.remote == nil && budget > 0 {
		l.hot = h
	}
	return h
}

// Due tells when to call Tend although no question came.
func (h *Hot) Due() <-chan time.Time { return h.due.C }

// Close waits for the copy that is being made, so that the engine can be closed.
func (h *Hot) Close(ctx context.Context) {
	if h.building != nil {
		h.adopt(ctx, <-h.building)
	}
}

func scanCost(files []*File) (rows int64) {
	for _, f := range files {
		rows += f.Rows + openingRows
	}
	return rows
}

// read gives a SELECT of those files that the best copy has, or "", and the other files. It ignores deletes.
func (h *Hot) read(t *Table, files []*File, columns []schema.Column) (rows string, rest []*File) {
	if h == nil || len(files) == 0 {
		return "", files
	}
	best, rest, enough := h.bestCopy(t, files, columns)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !enough {
		h.wish(t, files, columns)
	}
	if best == nil {
		return "", files
	}
	best.used = time.Now()
	return best.selectRows(files, columns), rest
}

// bestCopy is nil if none helps. It is enough if it spares three quarters of the scan.
func (h *Hot) bestCopy(t *Table, files []*File, columns []schema.Column) (best *hotCopy, rest []*File, enough bool) {
	rest = files
	for _, c := range h.copies {
		if c.tableID == t.UUID && c.hasColumns(columns) && len(rest) > 0 {
			if lacking := slices.DeleteFunc(slices.Clone(files), c.has); scanCost(lacking) < scanCost(rest) {
				best, rest = c, lacking
			}
		}
	}
	return best, rest, 4*scanCost(rest) <= scanCost(files)
}

func (h *Hot) wish(t *Table, files []*File, columns []schema.Column) {
	var key strings.Builder
	for _, c := range columns {
		key.WriteString(fieldName(c))
	}
	w := h.wishes[t.UUID+key.String()]
	if w == nil && len(h.wishes) < mostWishes {
		w = &wish{}
		h.wishes[t.UUID+key.String()] = w
	}
	if w != nil && (!w.fresh || len(files) > len(w.files)) {
		w.table, w.files, w.columns, w.fresh, w.last = t, files, columns, true, time.Now()
	}
}

// Answered must be called after each question.
func (h *Hot) Answered(ctx context.Context) {
	h.asked = time.Now()
	h.Tend(ctx)
}

// Tend takes in a finished copy, drops old ones and begins the next. No question may run meanwhile.
func (h *Hot) Tend(ctx context.Context) {
	select {
	case made := <-h.building:
		h.adopt(ctx, made)
	default:
	}
	h.drop(ctx, func(c *hotCopy) bool { return time.Since(c.used) > hotIdle })
	next, waiting := h.nextWish()
	switch {
	case h.building != nil: // which sets the timer when it ends
	case !waiting:
		h.due.Reset(hotIdle / 10)
	case next == nil || time.Now().Before(h.rested):
		h.due.Reset(max(pause-time.Since(h.asked), time.Until(h.rested)))
	default:
		if _, _, enough := h.bestCopy(next.table, next.files, next.columns); !enough {
			h.begin(ctx, next)
		}
		next.scans = 0
		h.due.Reset(0)
	}
}

// nextWish counts the last question's scans, and gives the costliest wish that is ripe. Others may be waiting for a pause.
func (h *Hot) nextWish() (next *wish, waiting bool) {
	ripe := scansIfBusy
	if time.Since(h.asked) >= pause {
		ripe = scansIfIdle
	}
	for key, w := range h.wishes {
		if w.fresh {
			w.scans, w.fresh = w.scans+1, false
		}
		switch {
		case time.Since(w.last) > hotIdle:
			delete(h.wishes, key)
		case w.scans < scansIfIdle || time.Since(w.failed) < hotIdle && 2*scanCost(w.files) > w.failedCost:
			w.table, w.files = nil, nil // they would keep an old state in memory
			w.scans = min(w.scans, 1)
		case w.scans >= ripe && (next == nil || scanCost(w.files) > scanCost(next.files)):
			next, waiting = w, true
		default:
			waiting = true
		}
	}
	return next, waiting
}

// begin copies in the background.
func (h *Hot) begin(ctx context.Context, w *wish) {
	h.built++
	name, choices := fmt.Sprint("copy_", h.built), []extract{h.widen(w), {w.files, w.columns}}
	made, done := attempt{wish: w, table: w.table, cost: scanCost(w.files)}, make(chan attempt, 1)
	h.building = done
	go func() {
		defer h.lake.Lease()()
		began := time.Now()
		// A failure costs only time: the scans go on, and name a file that is damaged.
		for i := 0; i < len(choices) && made.hotCopy == nil; i++ {
			made.hotCopy, _ = choices[i].copy(ctx, h.engine, made.table, name, h.budget)
		}
		made.took = time.Since(began)
		done <- made
		h.due.Reset(0)
	}()
}

// widen adds what other scans of the table are likely to want, so that one copy serves them all.
func (h *Hot) widen(w *wish) extract {
	wide := extract{w.files, slices.Clone(w.columns)}
	whole := slices.DeleteFunc(slices.Clone(w.table.Files), func(f *File) bool { return len(f.Deletes) > 0 })
	if scanCost(whole) <= 2*scanCost(w.files) { // a filter that leaves most files will leave some others next time
		wide.files = whole
	}
	take := func(columns []schema.Column) {
		for _, c := range columns {
			if slices.ContainsFunc(w.table.Def.Columns, sameField(c)) && !slices.ContainsFunc(wide.columns, sameField(c)) {
				wide.columns = append(wide.columns, c)
			}
		}
	}
	planned := wide.plan(w.table)
	for _, c := range h.copies {
		if planned.covers(c, w.table) {
			take(c.columns)
		}
	}
	for _, other := range h.wishes {
		if other.table == w.table && 2*scanCost(other.files) >= scanCost(wide.files) {
			take(other.columns)
		}
	}
	return wide
}

func (h *Hot) adopt(ctx context.Context, made attempt) {
	if h.building = nil; made.hotCopy == nil {
		made.wish.failed, made.wish.failedCost = time.Now(), made.cost
		return
	}
	made.used = time.Now()
	h.drop(ctx, func(c *hotCopy) bool { return made.hasColumns(c.columns) && made.covers(c, made.table) })
	h.copies = append(h.copies, made.hotCopy)
	slices.SortStableFunc(h.copies, func(a, b *hotCopy) int { return b.used.Compare(a.used) })
	var bytes, count int64
	h.drop(ctx, func(c *hotCopy) bool {
		bytes, count = bytes+c.bytes, count+1
		return bytes > h.budget || count > mostCopies
	})
	if bytes > h.budget || count > mostCopies {
		h.rested = made.used.Add(restShare * made.took)
	}
}

func (h *Hot) drop(ctx context.Context, gone func(*hotCopy) bool) {
	var kept []*hotCopy
	for _, c := range h.copies {
		if !gone(c) || h.engine.Exec(ctx, engine.Statement{SQL: "DROP TABLE " + c.name}) != nil {
			kept = append(kept, c)
		}
	}
	h.copies = kept
}
