package flow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tarn/internal/state"
)

// killTime is how long Kill waits for runs to end.
const killTime = 30 * time.Second

// Kill ends the runs in a range, or all of a job's, and those that were asked for or wait for a retry. It returns
// their intervals once they have ended. They stay killed until somebody asks for them.
func Kill(ctx context.Context, env Env, of Range) (killed []string, err error) {
	b, j, runs, err := readRuns(ctx, env, of)
	if err != nil {
		return nil, err
	}
	killable := func(r *state.Run) bool {
		return r != nil && slices.Contains([]state.RunState{state.Running, state.Retrying, state.Requested}, r.State)
	}
	killed = []string{}
	var ending []*state.Run
	err = env.Lake.DB().ChangeJobs(ctx, func(change *state.JobChange) error {
		if of.From+of.To == "" { // a quick job has gone on to other intervals by now
			if _, err := b.refresh(ctx); err != nil || b.histories[j.ID] == nil {
				return err
			}
			runs = b.sortedRuns(j)
		}
		for _, seen := range slices.DeleteFunc(runs, func(r *state.Run) bool { return !killable(r) }) {
			r, err := change.Run(ctx, j.ID, seen.Start)
			if err != nil {
				return err
			} else if !killable(r) {
				continue
			}
			if killed = append(killed, j.label(intervalOf(r))); r.Active() {
				r.Kill, ending = true, append(ending, r)
			} else {
				r.State, r.Error = state.Killed, errKilled.Error()
			}
			if err := change.SaveRun(ctx, r); err != nil {
				return err
			}
		}
		return nil
	})
	for deadline := time.Now().Add(killTime); err == nil && len(ending) > 0; {
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the run of %s has not ended after %s; it can no longer commit", j.label(intervalOf(ending[0])), killTime)
		}
		time.Sleep(Poll / 4)
		ending, err = b.stillRunning(ctx, ending)
	}
	return killed, err
}

// stillRunning also ends the killed runs of nodes that have died.
func (b *board) stillRunning(ctx context.Context, runs []*state.Run) (left []*state.Run, err error) {
	if _, err := b.look(ctx); err != nil {
		return nil, err
	}
	err = b.Lake.DB().ChangeJobs(ctx, func(change *state.JobChange) error {
		for _, was := range runs {
			r, err := change.Run(ctx, was.JobID, was.Start)
			if err != nil {
				return err
			} else if !r.Active() || r.Token != was.Token {
				continue
			}
			if _, alive := b.node(r.Node); alive {
				left = append(left, r)
				continue
			}
			r.State, r.Error, r.Kill, r.Finished = state.Killed, errKilled.Error(), false, b.Now()
			if err := change.SaveRun(ctx, r); err != nil {
				return err
			}
		}
		return nil
	})
	return left, err
}

// SetDisabled stops servers from starting a job's runs, or lets them catch up. Runs under way go on.
func SetDisabled(ctx context.Context, env Env, name string, disabled bool) error {
	return changeJob(ctx, env, name, func(change *state.JobChange, _ *board, j *state.Job) error {
		if j.Disabled && !disabled {
			j.Enabled = env.Now()
		}
		j.Disabled = disabled
		return change.SaveJob(ctx, j)
	})
}

// Remove removes a job with its history, which ends its runs. What it has written stays.
func Remove(ctx context.Context, env Env, name string) error {
	return changeJob(ctx, env, name, func(change *state.JobChange, b *board, j *state.Job) error {
		for _, other := range b.jobs {
			if slices.ContainsFunc(other.upstream, func(up *job) bool { return up.name == name }) {
				return fmt.Errorf("the job %s needs %s: change or remove that one first", other.name, name)
			}
		}
		return change.RemoveJob(ctx, j)
	})
}

func changeJob(ctx context.Context, env Env, name string, edit func(*state.JobChange, *board, *state.Job) error) error {
	if _, _, err := readJob(ctx, env, name); err != nil { // there may be no lake
		return err
	}
	return env.Lake.DB().ChangeJobs(ctx, func(change *state.JobChange) error {
		b, j, err := readJob(ctx, env, name)
		if err != nil {
			return err
		}
		return edit(change, b, &j.Job)
	})
}

// TablesNeeded lists the tables that a job needs, also through other jobs.
func TablesNeeded(ctx context.Context, env Env, name string) (tables []string, err error) {
	_, j, err := readJob(ctx, env, name)
	if err != nil {
		return nil, err
	}
	needed, _ := upstreamFirst([]*job{j})
	for _, j := range needed {
		tables = append(tables, j.tables...)
	}
	return tables, nil
}

// readJob reads the jobs without their runs.
func readJob(ctx context.Context, env Env, name string) (*board, *job, error) {
	b := newBoard(env)
	stored, err := env.Lake.DB().Jobs(ctx)
	if err == nil {
		err = b.setJobs(stored)
	}
	if err != nil {
		return nil, nil, err
	}
	j, err := b.job(name)
	return b, j, err
}
