package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tarn/internal/state"
)

// The kinds of alert.
const (
	FailedAlert = "job_failed"
	LateAlert   = "job_late"
)

// Alert tells that a job has new trouble of a kind, or none left.
type Alert struct {
	Kind   string `json:"-"`
	Firing bool   `json:"-"`
	Text   string `json:"-"`

	Job string `json:"name"`
	// Intervals counts those in trouble, and Interval is the one whose trouble is newest.
	Intervals int    `json:"intervals"`
	Interval  string `json:"interval,omitempty"`
}

// trouble is an alert as it would be sent now.
type trouble struct {
	Alert
	// newest is when the newest trouble began, and told is that of the last alert. Each is zero if there is none.
	newest, told time.Time
}

// alertPause is how much newer than the last alert's a failure must be, so that a run of them sends few.
const alertPause = time.Minute

func (t trouble) news() bool {
	return t.Firing && t.newest.Sub(t.told) >= alertPause || t.Intervals == 0 && !t.told.IsZero()
}

// noteTroubles keeps what Alerts will tell. Errors may quote rows, so alerts leave them out.
func (r *Runner) noteTroubles(p *plan) {
	troubles := map[string]trouble{}
	for _, j := range p.jobs {
		failed := trouble{Alert: Alert{Kind: FailedAlert, Job: j.name, Text: "no longer fails"}, told: j.Alerted[FailedAlert]}
		late := trouble{Alert: Alert{Kind: LateAlert, Job: j.name, Text: "is no longer late"}, told: j.Alerted[LateAlert]}
		for _, c := range p.cells[j] {
			if c.is(state.Failed) {
				failed.add(c, c.record.Finished, "has failed")
			} else if c.record != nil && c.record.Error != "" && !c.is(state.Killed) {
				failed.Intervals++ // it is not mended until it succeeds
			}
			if p.late(c) {
				late.add(c, j.deadline(c.Interval), "is late")
			}
		}
		for _, t := range []trouble{failed, late} {
			if t.news() {
				troubles[j.name+" "+t.Kind] = t
			}
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.troubles = troubles
}

func (t *trouble) add(c *cell, began time.Time, what string) {
	if t.Intervals, t.Firing = t.Intervals+1, true; began.After(t.newest) {
		t.newest, t.Interval = began, c.job.label(c.Interval)
		t.Text = fmt.Sprintf("%s for %s. Run tarn job status %s", what, t.Interval, t.Job)
	}
}

// HasAlerts reports whether the last plan found something to tell.
func (r *Runner) HasAlerts() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.troubles) > 0
}

// Alert sends what the last plan found and no node has told. One node should call it. What fails is sent again.
func (r *Runner) Alert(ctx context.Context, send func(context.Context, Alert) error) (failures error) {
	r.mu.Lock()
	troubles := slices.SortedFunc(maps.Values(r.troubles), func(a, b trouble) int { return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Kind, b.Kind)) })
	r.troubles = nil
	r.mu.Unlock()
	env := r.board.Env
	stored, err := env.Lake.DB().Jobs(ctx)
	for _, t := range troubles {
		// The plan may be older than the last alert.
		if !slices.ContainsFunc(stored, func(j state.Job) bool { return j.Definition.Name == t.Job && j.Alerted[t.Kind].Equal(t.told) }) {
			continue
		}
		t.Text = fmt.Sprintf("Tarn: the job %s %s.", t.Job, t.Text)
		err := send(ctx, t.Alert)
		if err == nil {
			err = changeJob(ctx, env, t.Job, func(change *state.JobChange, _ *board, j *state.Job) error {
				told := map[string]time.Time{}
				maps.Copy(told, j.Alerted)
				told[t.Kind], j.Alerted = t.newest, told
				return change.SaveJob(ctx, j)
			})
		}
		failures = errors.Join(failures, err)
	}
	return errors.Join(failures, err)
}
