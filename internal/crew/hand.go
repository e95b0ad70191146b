package crew

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/state"
	"tarn/internal/storage"
)

// Hand is a node's side of the work.
type Hand struct {
	lake   *lake.Lake
	skills map[string]func(context.Context, []byte) ([]byte, error)
}

// NewHand knows no kind of task yet.
func NewHand(l *lake.Lake) *Hand {
	return &Hand{lake: l, skills: map[string]func(context.Context, []byte) ([]byte, error){}}
}

// Teach has a hand take tasks of the kind.
func (k Kind[I, O]) Teach(h *Hand, do func(context.Context, I) (O, error)) {
	h.skills[string(k)] = func(ctx context.Context, text []byte) (_ []byte, err error) {
		defer func() {
			if failure := recover(); failure != nil {
				err = fmt.Errorf("internal error: %v", failure)
			}
		}()
		var input I
		if err := json.Unmarshal(text, &input); err != nil {
			return nil, err
		}
		output, err := do(ctx, input)
		if err != nil {
			return nil, err
		}
		return json.Marshal(output)
	}
}

// Next is a task that nobody works on, or nil. It also removes the calls of dead commands.
func (h *Hand) Next(ctx context.Context) (*state.Task, error) {
	db, locks := h.lake.DB(), h.lake.Locks()
	calls, err := db.Calls(ctx)
	if err != nil || len(calls) == 0 {
		return nil, err
	}
	for _, call := range calls {
		// A command that was only frozen does the tasks itself, once it finds no output.
		if lock, err := locks.Take(ctx, callLock(call)); err == nil {
			err = db.RemoveCall(ctx, call)
			if lock.Release(); err != nil {
				return nil, err
			}
		}
	}
	tasks, err := db.OpenTasks(ctx)
	at := slices.IndexFunc(tasks, func(t state.Task) bool {
		return !t.Declined && h.skills[t.Kind] != nil && !locks.Taken(ctx, taskLock(t))
	})
	if at < 0 {
		return nil, err
	}
	return &tasks[at], nil
}

// Work does a task, unless another has taken it meanwhile.
func (h *Hand) Work(ctx context.Context, t state.Task) error {
	lock, err := h.lake.Locks().Take(ctx, taskLock(t))
	if errors.Is(err, storage.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Release()
	input, err := h.lake.DB().TaskInput(ctx, t)
	if input == nil {
		return err
	}
	wanted, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer stop()
		for wanted.Err() == nil && h.lake.Locks().Taken(wanted, callLock(t.Call)) {
			time.Sleep(Poll)
		}
	}()
	output, err := h.skills[t.Kind](wanted, input)
	if err == nil {
		return h.lake.DB().FinishTask(ctx, t, output)
	} else if wanted.Err() != nil {
		return nil
	}
	slog.Warn("left a task to its command", "kind", t.Kind, "error", err)
	return h.lake.DB().DeclineTask(ctx, t)
}
