package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/singleflight"

	"tarn/internal/query"
)

// maxWaiting bounds the questions that wait for a turn.
const maxWaiting = 64

// Workers answers strangers' questions in child processes, so that none can crash or starve the server.
type Workers struct {
	command  []string
	briefing briefing
	turns    chan struct{}
	waiting  atomic.Int64
	alive    context.Context // ends the processes
	stop     context.CancelFunc

	flights singleflight.Group // of equal audience questions

	mu   sync.Mutex
	idle []*worker // the last has the warmest caches
}

type worker struct {
	process   *exec.Cmd
	scratch   string
	questions *gob.Encoder
	answers   *gob.Decoder
}

func (a *App) newWorkers(command []string, limits QueryLimits) *Workers {
	w := &Workers{
		command: command, turns: make(chan struct{}, limits.Concurrency),
		briefing: briefing{Lake: a.lake.Path(""), Scratch: a.lake.ScratchDir(), Services: a.lake.Services(), Limits: limits},
	}
	w.alive, w.stop = context.WithCancel(context.Background())
	// A process takes far longer to start than an audience to size, so one is ready before the first request.
	_, _ = w.ask(w.alive, question{}) // if this fails, so does that request, which says why
	return w
}

// SQL answers one SELECT as JSON. Its errors are of type *Refusal.
func (w *Workers) SQL(ctx context.Context, scope query.Scope, request query.Request) ([]byte, error) {
	return w.ask(ctx, question{Scope: scope, SQL: &request})
}

var errBusy = &Refusal{Busy, "too many queries are running: try again"}

func (w *Workers) ask(ctx context.Context, q question) ([]byte, error) {
	timeout := time.Duration(w.briefing.Limits.Timeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer w.waiting.Add(-1)
	if w.waiting.Add(1) > int64(maxWaiting+cap(w.turns)) {
		return nil, errBusy
	}
	select {
	case w.turns <- struct{}{}:
		defer func() { <-w.turns }()
	case <-ctx.Done():
		return nil, errBusy
	}

	child, err := w.send(q)
	if err != nil {
		return nil, &Refusal{Broken, "start a query process: " + err.Error()}
	}
	spare := context.AfterFunc(ctx, child.kill)
	var reply answer
	err = child.answers.Decode(&reply)
	if killed := !spare(); killed || err != nil {
		switch ended := child.end(); {
		case killed:
			return nil, &Refusal{TimedOut, fmt.Sprintf("the query took over %s", timeout)}
		case ended.ExitCode() == exitTooHungry:
			return nil, &Refusal{OverLimit, query.ErrTooHungry.Error()}
		default:
			return nil, &Refusal{Broken, "a query process ended: " + ended.String()}
		}
	}
	w.mu.Lock()
	w.idle = append(w.idle, child)
	w.mu.Unlock()
	if reply.Refusal != nil {
		return nil, reply.Refusal
	}
	return reply.JSON, nil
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

func (w *Workers) takeIdle() (child *worker) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.idle) - 1; n >= 0 {
		child, w.idle = w.idle[n], w.idle[:n]
	}
	return child
}

func (w *Workers) start() (*worker, error) {
	b := w.briefing
	b.Scratch = filepath.Join(b.Scratch, "worker-"+rand.Text())
	_ = os.MkdirAll(b.Scratch, 0o755) // on a full disk, queries go on without spilling
	process := exec.CommandContext(w.alive, w.command[0], w.command[1:]...)
	process.Stderr = os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the server, which drains first
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := cmp.Or(inErr, outErr, process.Start()); err != nil {
		return nil, errors.Join(err, os.RemoveAll(b.Scratch))
	}
	_ = syscall.Setpriority(syscall.PRIO_PROCESS, process.Process.Pid, 5) // taking events comes first
	child := &worker{process: process, scratch: b.Scratch, questions: gob.NewEncoder(in), answers: gob.NewDecoder(out)}
	_ = child.questions.Encode(b) // if this fails, so does the question
	return child, nil
}

func (c *worker) kill() { _ = c.process.Process.Kill() } // it may be dead already

func (c *worker) end() *os.ProcessState {
	c.kill()
	_ = c.process.Wait() // the state tells
	_ = os.RemoveAll(c.scratch)
	return c.process.ProcessState
}

func (w *Workers) close() {
	w.stop()
	for child := w.takeIdle(); child != nil; child = w.takeIdle() {
		child.end()
	}
}
