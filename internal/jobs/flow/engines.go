package flow

import (
	"errors"
	"slices"
	"sync"

	"tarn/internal/engine"
)

// engines gives each run an engine that is bounded by what its job states. A few are kept, since one takes longer to
// start than a small query to run.
type engines struct {
	scratch string
	mu      sync.Mutex
	idle    []boundedEngine
}

type boundedEngine struct {
	*engine.Engine
	bounds Resources
}

const idleEngines = 4

func (e *engines) take(bounds Resources) boundedEngine {
	e.mu.Lock()
	defer e.mu.Unlock()
	if i := slices.IndexFunc(e.idle, func(b boundedEngine) bool { return b.bounds == bounds }); i >= 0 {
		found := e.idle[i]
		e.idle = slices.Delete(e.idle, i, i+1)
		return found
	}
	return boundedEngine{engine.NewBounded(e.scratch, max(bounds.Memory, leastMemory), bounds.Cores), bounds}
}

func (e *engines) give(used boundedEngine) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.idle = append(e.idle, used); len(e.idle) > idleEngines {
		_ = e.idle[0].Close() // it holds no data
		e.idle = slices.Delete(e.idle, 0, 1)
	}
}

func (e *engines) close() (err error) {
	for _, idle := range e.idle {
		err = errors.Join(err, idle.Close())
	}
	return err
}
