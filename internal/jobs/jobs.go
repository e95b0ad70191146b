// Package jobs runs a lake's background work. One reconciler compares every target with its inputs and enqueues those
// that are behind, and River runs the queue. So a job that is lost or fails is simply found again.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"tarn/internal/engine"
	"tarn/internal/lake"
)

const (
	// A duty that keeps failing waits from firstPause up to longestPause. Light ones find the end of an outage sooner,
	// and then wake the others.
	firstPause, longestLightPause, longestPause = 2 * time.Second, 30 * time.Second, 10 * time.Minute
	// longestHold is how long heavy work gives way to ingestion, which may be slow for the lack of that very work.
	longestHold = 30 * time.Second
)

// duty is one kind of work: for each table that wants it, or else for the lake.
type duty struct {
	Duty
	run func(ctx context.Context, now time.Time) error
	// ready, if set, spares the queue the runs that would find nothing to do.
	ready func(ctx context.Context) (bool, error)
}

// target is one job's work.
type target struct {
	Duty  string `json:"duty"`
	Table string `json:"table,omitempty"`
}

// progress is how far a target has come.
type progress struct {
	Last
	next     time.Time
	queued   bool
	failures int // in a row
	status   Status
}

// Status describes a duty's runs for one table, or for the lake, since the process started.
type Status struct {
	Name     string `json:"name"`
	Table    string `json:"table,omitempty"`
	Runs     int64  `json:"runs"`
	Failures int64  `json:"failures"`
	// Error is that of the last run, if it failed.
	Error string `json:"error,omitempty"`
}

// Scheduler does the upkeep of a lake: sketches, compaction, the id index, old snapshots and unused files.
type Scheduler struct {
	// Busy, if set before Run, holds heavy work back while it reports true, but not for ever.
	Busy func() bool

	lake      *lake.Lake
	engine    *engine.Engine
	compactor *compactor
	duties    []*duty

	mu       sync.Mutex
	progress map[target]*progress
}

// New returns a scheduler with the lake's own duties.
func New(l *lake.Lake, eng *engine.Engine) *Scheduler {
	s := &Scheduler{lake: l, engine: eng, compactor: &compactor{lake: l}, progress: map[target]*progress{}}
	s.addUpkeep()
	return s
}

// Every adds a task, before Run. It runs at the start and then at that interval, never beside itself.
func (s *Scheduler) Every(name string, interval time.Duration, run func(context.Context) error) {
	s.duties = append(s.duties, &duty{Duty: Duty{Name: name, Every: interval}, run: func(ctx context.Context, _ time.Time) error { return run(ctx) }})
}

// When adds a task, before Run, that runs whenever ready says so. That is asked about once a second.
func (s *Scheduler) When(name string, ready func(context.Context) (bool, error), run func(context.Context) error) {
	s.Every(name, tick, run)
	s.duty(name).ready = ready
}

// Statuses lists the targets that have run, in order.
func (s *Scheduler) Statuses() (list []Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.progress {
		if p.status.Runs > 0 {
			list = append(list, p.status)
		}
	}
	slices.SortFunc(list, func(a, b Status) int { return slices.Compare([]string{a.Name, a.Table}, []string{b.Name, b.Table}) })
	return list
}

// Step does what is due at that time, without the queue. It is for callers with a clock of their own.
func (s *Scheduler) Step(ctx context.Context, now time.Time) error {
	return s.reconcile(ctx, now, func(job target, _ *duty) error { return s.work(ctx, job, now) })
}

// reconcile starts every target that is behind. Trouble with one does not keep it from the others.
func (s *Scheduler) reconcile(ctx context.Context, now time.Time, start func(target, *duty) error) error {
	tables, err := s.lake.Tables(ctx)
	problems := []error{err}
	if err == nil {
		s.excuse(ctx, func(job target) bool { return job.Table != "" && !slices.Contains(tables, job.Table) })
	}
	for _, d := range s.duties {
		names := tables
		if d.run != nil {
			names = []string{""}
		}
		for _, name := range names {
			job := target{d.Name, name}
			due, err := s.due(ctx, d, job, now)
			if err != nil {
				s.finish(ctx, job, now, 0, err)
			} else if due {
				s.update(job, func(p *progress) { p.queued = true })
				if err = start(job, d); err != nil {
					s.update(job, func(p *progress) { p.queued = false })
				}
			}
			problems = append(problems, err)
		}
	}
	return errors.Join(problems...)
}

func (s *Scheduler) due(ctx context.Context, d *duty, job target, now time.Time) (bool, error) {
	var last progress
	held := d.Heavy && s.Busy != nil && s.Busy()
	s.update(job, func(p *progress) {
		if p.next.IsZero() {
			p.next = now
		}
		if last = *p; held {
			last.next = last.next.Add(longestHold)
		}
		if !now.Before(last.next) {
			p.next = now.Add(d.Every)
		}
	})
	if last.queued || now.Before(last.next) {
		return false, nil
	}
	wanted, err := s.wanted(ctx, d, job, last.Last, now)
	if last.failures > 0 && !wanted && err == nil {
		s.excuse(ctx, func(other target) bool { return other == job })
		s.wake(now)
	}
	return wanted, err
}

func (s *Scheduler) wanted(ctx context.Context, d *duty, job target, last Last, now time.Time) (bool, error) {
	if d.ready != nil {
		return d.ready(ctx)
	} else if d.run != nil {
		return true, nil
	}
	t, err := s.lake.Find(ctx, job.Table)
	if t == nil {
		return false, err
	}
	return d.Wanted(ctx, t, last, now)
}

// excuse withdraws the failures of targets that have no work left here, and so would never run again to succeed.
func (s *Scheduler) excuse(ctx context.Context, chosen func(target) bool) {
	excused := map[target]string{}
	s.mu.Lock()
	for job, p := range s.progress {
		if p.failures > 0 && chosen(job) {
			excused[job], p.failures, p.status.Error = p.status.Error, 0, ""
		}
	}
	s.mu.Unlock()
	for job, failure := range excused {
		_ = s.lake.DB().ExcuseDuty(ctx, job.Duty, job.Table, failure) // it is only for show
	}
}

// wake follows the end of one failure, whose cause the others may have shared.
func (s *Scheduler) wake(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.progress {
		if p.failures > 0 && p.next.After(now) {
			p.next = now
		}
	}
}

func (s *Scheduler) duty(name string) *duty {
	return s.duties[slices.IndexFunc(s.duties, func(d *duty) bool { return d.Name == name })]
}

func (s *Scheduler) work(ctx context.Context, job target, now time.Time) (err error) {
	var snapshot int64
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("internal error: %v", failure)
		}
		s.finish(ctx, job, now, snapshot, err)
	}()
	d := s.duty(job.Duty)
	if d.run != nil {
		return d.run(ctx, now)
	}
	defer s.lake.Lease()()
	t, err := s.lake.Find(ctx, job.Table)
	if t == nil {
		return err
	}
	snapshot = t.SnapshotID
	return d.Work(ctx, t, now)
}

func (s *Scheduler) finish(ctx context.Context, job target, now time.Time, snapshot int64, err error) {
	if ctx.Err() == nil {
		_ = s.lake.DB().FinishDuty(ctx, job.Duty, job.Table, now, err) // it is only for show
	}
	longest, mended := longestLightPause, false
	if s.duty(job.Duty).Heavy {
		longest = longestPause
	}
	s.update(job, func(p *progress) {
		p.queued, p.status.Runs, p.status.Error = false, p.status.Runs+1, ""
		if err == nil {
			p.Last, p.failures, mended = Last{snapshot, now}, 0, p.failures > 0
			return
		}
		p.failures, p.status.Failures, p.status.Error = p.failures+1, p.status.Failures+1, err.Error()
		p.next = now.Add(min(firstPause<<min(p.failures, 10), longest))
	})
	if mended {
		s.wake(now)
	}
}

func (s *Scheduler) update(job target, change func(*progress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.progress[job] == nil {
		s.progress[job] = &progress{status: Status{Name: job.Duty, Table: job.Table}}
	}
	change(s.progress[job])
}
