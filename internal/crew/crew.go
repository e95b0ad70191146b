// Package crew lets the nodes that run jobs help a command with its work.
//
// The command offers tasks in the database, and works on them itself. Whoever holds a task's lock does it, so that of a
// dead node is free again. A node that fails leaves the task to the command: so the command never depends on help, and
// its errors are its own. Tasks must be safe to repeat.
package crew

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/state"
	"tarn/internal/storage"
)

const (
	// Poll is how often a node should look for tasks.
	Poll = 500 * time.Millisecond
	// withdrawTime bounds the end of a call. What stays, the nodes remove.
	withdrawTime = 5 * time.Second
)

// Crew is the help that a command can expect. With the zero value it works alone.
type Crew struct {
	Lake *lake.Lake
	// Nodes counts those that live, besides the command.
	Nodes int
}

// Kind names the tasks with an input I and an output O, which travel as JSON. Give it a new name when those change.
type Kind[I, O any] string

func callLock(call string) string  { return "locks/call-" + call }
func taskLock(t state.Task) string { return fmt.Sprintf("%s-%d", callLock(t.Call), t.Number) }

// Offer leaves tasks to the nodes until end is called, which stops their work too.
func (k Kind[I, O]) Offer(ctx context.Context, c Crew, inputs []I) (tasks []state.Task, end func(), err error) {
	call := rand.Text()
	lock, err := c.Lake.Locks().Take(ctx, callLock(call))
	if err != nil {
		return nil, nil, err
	}
	end = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTime)
		defer cancel()
		_ = c.Lake.DB().RemoveCall(ctx, call)
		lock.Release()
	}
	for i, input := range inputs {
		tasks = append(tasks, state.Task{Call: call, Number: i, Kind: string(k)})
		text, err := json.Marshal(input)
		if err == nil {
			err = c.Lake.DB().AddTask(ctx, tasks[i], text)
		}
		if err != nil {
			end()
			return nil, nil, err
		}
	}
	return tasks, end, nil
}

// Share gives done the output of every input, as each comes, from do or from a node. It counts those that nodes have done.
func (k Kind[I, O]) Share(ctx context.Context, c Crew, inputs []I, do func(context.Context, I) (O, error), done func(number int, output O)) (helped int, err error) {
	tasks, end, err := k.Offer(ctx, c, inputs)
	if err != nil {
		return 0, err
	}
	defer end()
	settle := func(t state.Task) error {
		lock, err := c.Lake.Locks().Take(ctx, taskLock(t))
		if err != nil {
			return err
		}
		defer lock.Release()
		var output O
		text, err := c.Lake.DB().TaskOutput(ctx, t)
		if text != nil {
			helped, err = helped+1, json.Unmarshal(text, &output)
		} else if err == nil {
			if err = c.Lake.DB().DeclineTask(ctx, t); err == nil { // for the nodes, from now on
				output, err = do(ctx, inputs[t.Number])
			}
		}
		if err == nil {
			done(t.Number, output)
		}
		return err
	}
	for {
		for _, t := range slices.Clone(tasks) {
			if err := settle(t); err == nil {
				tasks = slices.DeleteFunc(tasks, func(other state.Task) bool { return other == t })
			} else if !errors.Is(err, storage.ErrLocked) {
				return helped, err
			}
		}
		if len(tasks) == 0 {
			return helped, nil
		}
		select {
		case <-ctx.Done():
			return helped, ctx.Err()
		case <-time.After(Poll / 5):
		}
	}
}
