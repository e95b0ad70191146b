// Package probe checks a pipeline from outside: it sends marked events in, and looks for them where they must arrive.
package probe

import (
	"context"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// Deadline is the age at which a mark that has not arrived counts as missing.
	Deadline = 10 * time.Minute
	// Memory is how long a mark counts, or is looked for.
	Memory = Deadline + time.Hour
	// MaxMissingPercent is the most that raises no alert.
	MaxMissingPercent = 2

	// sendInterval is long because each mark costs an idle server a commit.
	sendInterval = 15 * time.Second
	// lookInterval is the resolution of freshness.
	lookInterval = 500 * time.Millisecond
	// stepTimeout keeps a pipeline that hangs from hanging its probe.
	stepTimeout = time.Minute
)

// A Lookup gives at least the ids of the marks sent since a time that no earlier call gave, even with an error.
type Lookup func(ctx context.Context, since time.Time) ([]string, error)

// Pipeline is what a probe checks.
type Pipeline struct {
	// Send returns nil once marks with these ids are acknowledged.
	Send func(ctx context.Context, ids []string) error
	// Archive may be nil.
	Archive, Lake Lookup
	// Alert tells that Report.Alert has changed. After an error it is called again.
	Alert func(context.Context, Report) error
}

// Report is what a probe has found.
type Report struct {
	// AckSeconds is how long the front door took over the last marks.
	AckSeconds float64 `json:"ack_seconds"`
	// FreshnessSeconds is how long the newest mark in the lake took, or how long the next has waited if that is longer.
	FreshnessSeconds float64 `json:"freshness_seconds"`
	// Due counts the marks past the deadline. The percentages are of those; a mark that comes late stops counting.
	Due                   int     `json:"due"`
	MissingPercent        float64 `json:"missing_percent"`
	MissingArchivePercent float64 `json:"missing_archive_percent"`
	MissingLakePercent    float64 `json:"missing_lake_percent"`
	Alert                 bool    `json:"alert"`
}

// A mark is one event. Its times are zero until those things have happened.
type mark struct {
	id                             string
	made, acked, archived, visible time.Time
}

// Probe checks one pipeline. It does nothing until it is run.
type Probe struct {
	pipeline Pipeline
	report   atomic.Pointer[Report]

	marks     []*mark // oldest first
	ack       time.Duration
	announced bool // what Pipeline.Alert last took
}

// New returns a probe.
func New(pipeline Pipeline) *Probe {
	p := &Probe{pipeline: pipeline}
	p.report.Store(&Report{})
	return p
}

// Report may be called while the probe runs.
func (p *Probe) Report() Report { return *p.report.Load() }

// Run probes until ctx ends.
func (p *Probe) Run(ctx context.Context) {
	for ticks := time.Tick(lookInterval); ; {
		p.step(ctx)
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (p *Probe) step(running context.Context) {
	ctx, cancel := context.WithTimeout(running, stepTimeout)
	defer cancel()
	round := len(p.marks) == 0 || time.Since(p.marks[len(p.marks)-1].made) >= sendInterval
	// Failures are told once a round, and not at all when they come from stopping.
	check := func(doing string, err error) {
		if err != nil && round && running.Err() == nil {
			slog.Warn("the probe could not "+doing, "error", err)
		}
	}
	if round {
		p.marks = slices.DeleteFunc(p.marks, func(m *mark) bool { return time.Since(m.made) >= Memory })
		p.marks = append(p.marks, &mark{id: rand.Text(), made: time.Now()})
		check("send", p.send(ctx))
		check("read the archive", p.look(ctx, p.pipeline.Archive, func(m *mark) *time.Time { return &m.archived }))
	}
	check("read the lake", p.look(ctx, p.pipeline.Lake, func(m *mark) *time.Time { return &m.visible }))

	report := p.judge()
	if before := p.report.Swap(&report); report.Alert && !before.Alert {
		slog.Error("alert: events are missing", "archive_percent", report.MissingArchivePercent, "lake_percent", report.MissingLakePercent)
	} else if before.Alert && !report.Alert {
		slog.Info("resolved: events are no longer missing")
	}
	if round && report.Alert != p.announced {
		err := p.pipeline.Alert(ctx, report)
		if check("deliver its alert", err); err == nil {
			p.announced = report.Alert
		}
	}
}

// send also tries again with what was refused, as an SDK does.
func (p *Probe) send(ctx context.Context) error {
	var ids []string
	waiting := p.without(func(m *mark) *time.Time { return &m.acked })
	for _, m := range waiting {
		ids = append(ids, m.id)
	}
	start := time.Now()
	if err := p.pipeline.Send(ctx, ids); err != nil {
		return err
	}
	p.ack = time.Since(start)
	for _, m := range waiting {
		m.acked = time.Now()
	}
	return nil
}

func (p *Probe) look(ctx context.Context, lookup Lookup, seen func(*mark) *time.Time) error {
	waiting := p.without(seen)
	if len(waiting) == 0 || lookup == nil {
		return nil
	}
	ids, err := lookup(ctx, waiting[0].made)
	for _, m := range waiting {
		if slices.Contains(ids, m.id) {
			*seen(m) = time.Now()
		}
	}
	return err
}

func (p *Probe) without(stage func(*mark) *time.Time) []*mark {
	return slices.DeleteFunc(slices.Clone(p.marks), func(m *mark) bool { return !stage(m).IsZero() })
}

func (p *Probe) judge() Report {
	r := Report{AckSeconds: p.ack.Seconds()}
	var archive, lake, either float64
	for _, m := range p.marks {
		if m.visible.IsZero() {
			r.FreshnessSeconds = max(r.FreshnessSeconds, time.Since(m.made).Seconds())
		} else {
			r.FreshnessSeconds = m.visible.Sub(m.made).Seconds()
		}
		if time.Since(m.made) < Deadline {
			continue
		}
		r.Due++
		unarchived := m.archived.IsZero() && p.pipeline.Archive != nil
		if unarchived {
			archive++
		}
		if m.visible.IsZero() {
			lake++
		}
		if unarchived || m.visible.IsZero() {
			either++
		}
	}
	percent := func(missing float64) float64 { return 100 * missing / float64(max(r.Due, 1)) }
	r.MissingArchivePercent, r.MissingLakePercent, r.MissingPercent = percent(archive), percent(lake), percent(either)
	r.Alert = r.MissingPercent > MaxMissingPercent
	return r
}
