package flow

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tarn/internal/crew"
	"tarn/internal/jobs/calendar"
	"tarn/internal/state"
)

// joinTask has a node run a backfill beside its command. Claims keep them from doing an interval twice.
const joinTask crew.Kind[invitation, bool] = "backfill"

// invitation is what all that run a backfill must agree on.
type invitation struct {
	Request   Request
	NoWait    bool
	JobID     string
	Intervals []calendar.Interval
	Began     int64
}

// TeachBackfills has a node join the backfills of commands.
func TeachBackfills(h *crew.Hand, env Env, node state.Node, busy func() bool) {
	node.Server = false
	joinTask.Teach(h, func(ctx context.Context, i invitation) (bool, error) {
		b, err := readBoard(ctx, env)
		if err != nil {
			return false, err
		}
		i.Request.NoWait = i.NoWait
		f := &backfill{Request: i.Request, jobID: i.JobID, intervals: i.Intervals, began: i.Began, ran: map[string]int{}, shared: true}
		_, err = f.run(ctx, b, node, nil, busy, &Progress{})
		return true, err
	})
}

// invite asks the crew to join, if the work is the same on any machine. It is not for commands and local files.
func (f *backfill) invite(ctx context.Context, b *board) (end func(), err error) {
	if b.Crew.Nodes == 0 || len(f.intervals) < 2 {
		return func() {}, nil
	}
	if _, err := b.look(ctx); err != nil {
		return nil, err
	}
	p := b.newPlan(ctx)
	p.backfill = f
	f.judge(p)
	if slices.ContainsFunc(slices.Collect(maps.Keys(p.cells)), func(j *job) bool { return !j.runsAnywhere() }) {
		return func() {}, nil
	}
	f.shared, f.succeeded = true, map[string]bool{}
	for _, h := range b.histories {
		for _, r := range h.runs {
			if r.Success != nil {
				f.succeeded[r.Success.Token] = true
			}
		}
	}
	all := slices.Repeat([]invitation{{f.Request, f.NoWait, f.jobID, f.intervals, f.began}}, b.Crew.Nodes)
	_, end, err = joinTask.Offer(ctx, b.Crew, all)
	return end, err
}

func (j *job) runsAnywhere() bool {
	return j.Definition.Into != "" || strings.HasPrefix(j.Definition.To, "s3://")
}

// observe counts from the records what all that run a shared backfill have done.
func (f *backfill) observe(p *plan) {
	if !f.shared {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var lastDone int64
	var failed []int64
	clear(f.ran)
	for j, cells := range p.cells {
		for _, c := range cells {
			switch {
			case c.record == nil || c.record.Revision <= f.began:
			case c.is(state.Killed):
				f.killed = true
			case c.is(state.Failed):
				failed = append(failed, c.record.Revision)
			case c.is(state.Done) && !f.succeeded[c.success().Token]:
				f.ran[j.name], lastDone = f.ran[j.name]+1, max(lastDone, c.record.Revision)
			}
		}
	}
	f.failures = len(slices.DeleteFunc(failed, func(revision int64) bool { return revision < lastDone }))
}
