package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/memo"
	"tarn/internal/query"
	"tarn/internal/query/output"
)

const (
	// maxWaiting bounds the questions that wait for a turn.
	maxWaiting = 64
	// stopGrace is how long a worker has to give a question up, which keeps its caches. Then it is killed.
	stopGrace = 500 * time.Millisecond
)

// Workers answers strangers' questions in child processes, so that none can crash or starve the server.
type Workers struct {
	command  []string
	briefing briefing
	turns    chan struct{}
	waiting  atomic.Int64
	alive    context.Context // ends the processes
	stop     context.CancelFunc

	flights *memo.Cache[string] // of equal audience questions

	mu     sync.Mutex
	erased time.Time // when something last was
	idle   []*worker // the last is the oldest, and gets the next question, since its caches are the warmest
}

func (a *App) newWorkers(command []string, limits QueryLimits) *Workers {
	w := &Workers{
		command: command, turns: make(chan struct{}, limits.Concurrency), flights: memo.New[string](0),
		briefing: briefing{Lake: a.lake.Path(""), Scratch: a.lake.ScratchDir(), Services: a.lake.Services(), Limits: limits},
	}
	w.alive, w.stop = context.WithCancel(context.Background())
	// A process takes far longer to start than an audience to size, so one is ready before the first request.
	_, _ = readWhole(w.ask(w.alive, question{})) // if this fails, so does that request, which says why
	return w
}

// Encoding is the form of a result.
type Encoding struct {
	Format output.Format
	// Raw leaves text in CSV as it is, even where a spreadsheet would take it for a formula.
	Raw bool
}

// Guards reports whether cells are kept from being formulas.
func (e Encoding) Guards() bool { return e.Format == output.CSV && !e.Raw }

// SQL answers one SELECT. Its errors are of type *Refusal.
func (w *Workers) SQL(ctx context.Context, scope query.Scope, request query.Request, encoding Encoding) (*Reply, error) {
	return w.ask(ctx, question{Scope: scope, SQL: &request, Encoding: encoding})
}

var (
	errBusy      = &Refusal{Busy, "too many queries are running: try again"}
	errAbandoned = &Refusal{Invalid, "the query was cancelled"}
)

// ask returns once the answer has begun. The work stops when ctx ends.
func (w *Workers) ask(ctx context.Context, q question) (*Reply, error) {
	timeout := time.Duration(w.briefing.Limits.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, &Refusal{TimedOut, fmt.Sprintf("the query took over %s", timeout)})
	if !w.takeTurn(ctx) {
		cancel()
		return nil, errBusy
	}
	child, err := w.send(q)
	if err != nil {
		cancel()
		<-w.turns
		return nil, &Refusal{Broken, "start a query process: " + err.Error()}
	}
	// The turn ends with the work or soon after ctx, however slowly the reply is read.
	pieces := make(chan piece)
	var last piece
	go func() {
		last = w.follow(ctx, child, pieces)
		cancel()
		<-w.turns
		close(pieces)
	}()
	reply := &Reply{cancel: cancel, receive: func() piece {
		if p, more := <-pieces; more {
			return p
		}
		return last
	}}
	if reply.current = reply.receive(); reply.current.Refusal != nil {
		return nil, reply.current.Refusal
	}
	return reply, nil
}

func (w *Workers) takeTurn(ctx context.Context) bool {
	defer w.waiting.Add(-1)
	if w.waiting.Add(1) > maxWaiting {
		return false
	}
	select {
	case w.turns <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// follow passes on all pieces of an answer but the last, which it returns when the worker is idle again, or dead.
func (w *Workers) follow(ctx context.Context, child *worker, pieces chan<- piece) piece {
	killer := make(chan *time.Timer, 1)
	carryOn := context.AfterFunc(ctx, func() {
		timer := time.AfterFunc(stopGrace, child.kill)
		_ = child.questions.Encode(question{Stop: true}) // if it is dead, so is the question
		killer <- timer
	})
	var p piece
	var err error
	dropped := false
	for err == nil && !p.Last {
		p = piece{}
		if err = child.answers.Decode(&p); err == nil && !p.Last && !dropped {
			select {
			case pieces <- p:
			case <-ctx.Done():
				dropped = true
			}
		}
	}
	stopped := !carryOn()
	if killed := stopped && !(<-killer).Stop(); err == nil && !killed {
		w.putBack(child)
	} else if ended := child.end(); ended.ExitCode() == exitTooHungry {
		p = piece{Last: true, Refusal: &Refusal{OverLimit, query.ErrTooHungry.Error()}}
	} else {
		p = piece{Last: true, Refusal: &Refusal{Broken, "a query process ended: " + ended.String()}}
	}
	if stopped || dropped {
		refusal, _ := errors.AsType[*Refusal](context.Cause(ctx))
		return piece{Last: true, Refusal: cmp.Or(refusal, errAbandoned)}
	}
	return p
}

// send passes over the workers that died while they were idle.
func (w *Workers) send(q question) (*worker, error) {
	for child := w.takeIdle(); child != nil; child = w.takeIdle() {
		if child.questions.Encode(q) == nil {
			return child, nil
		}
		child.end()
	}
	child, err := w.start()
	if err != nil {
		return nil, err
	}
	if err := child.questions.Encode(q); err != nil {
		child.end()
		return nil, err
	}
	return child, nil
}

func (w *Workers) putBack(child *worker) {
	w.mu.Lock()
	outdated := w.outdated(child)
	if !outdated {
		w.idle = append(w.idle, child)
		slices.SortFunc(w.idle, func(a, b *worker) int { return b.started.Compare(a.started) })
	}
	if w.mu.Unlock(); outdated {
		child.end()
	}
}

func (w *Workers) takeIdle() (child *worker) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.idle) - 1; n >= 0 {
		child, w.idle = w.idle[n], w.idle[:n]
	}
	return child
}

func (w *Workers) close() {
	w.stop()
	for child := w.takeIdle(); child != nil; child = w.takeIdle() {
		child.end()
	}
}
