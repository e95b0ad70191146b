// Package flow runs users' jobs. It keeps no queue of its own: a plan compares every interval's record with what the
// interval needs, and a node claims those that are due in the database.
package flow

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"tarn/internal/jobs/calendar"
	"tarn/internal/schema"
	"tarn/internal/state"
)

const (
	defaultRetries = 2
	defaultBackoff = 10 * time.Second
	longestBackoff = time.Hour
	defaultTimeout = 24 * time.Hour
	defaultMemory  = 1 << 30
	leastMemory    = 64e6

	// intervalColumn is the time of a target whose job names none.
	intervalColumn = "interval_start"
)

// job is a stored job, parsed and linked to what it needs.
type job struct {
	state.Job
	name     string
	calendar *calendar.Calendar
	recipe   uint64
	template atomic.Pointer[string]

	lookback, delay, backoff, timeout, late time.Duration
	memory                                  schema.Size

	upstream        []*job
	tables, markers []string
}

func fault(key, item string, err error) error {
	return &schema.Fault{Part: schema.Part{Key: key, Item: item}, Err: err}
}

func compile(stored state.Job) (*job, error) {
	d := stored.Definition
	j := &job{Job: stored, name: d.Name, backoff: defaultBackoff, timeout: defaultTimeout}
	zone, err := schema.Zone(d.Timezone)
	if err != nil {
		return nil, fault("timezone", "", err)
	}
	line := cmp.Or(d.Schedule, calendar.Grains[d.Interval])
	if line == "" {
		return nil, fault("interval", "", fmt.Errorf("%q is not hour, day or month: for others, give a cron line as schedule", d.Interval))
	}
	if j.calendar, err = calendar.Parse(line, zone); err != nil {
		return nil, fault("schedule", "", err)
	}
	for _, amount := range []struct {
		key, text string
		value     encoding.TextUnmarshaler
	}{
		{"lookback", d.Lookback, (*schema.Duration)(&j.lookback)}, {"delay", d.Delay, (*schema.Duration)(&j.delay)},
		{"backoff", d.Backoff, (*schema.Duration)(&j.backoff)}, {"timeout", d.Timeout, (*schema.Duration)(&j.timeout)},
		{"late", d.Late, (*schema.Duration)(&j.late)}, {"memory", d.Memory, &j.memory},
	} {
		if err := amount.value.UnmarshalText([]byte(amount.text)); err != nil && amount.text != "" {
			return nil, fault(amount.key, "", err)
		}
	}
	if j.memory != 0 && j.memory < leastMemory {
		return nil, fault("memory", "", errors.New("a run needs at least 64MB: give a size with its unit, such as 4GiB"))
	}
	task, err := json.Marshal([]any{d.Task, d.Needs, d.Lookback})
	j.recipe = xxh3.Hash(task)
	return j, err
}

func isMarker(need string) bool { return strings.Contains(need, "/") }

// link finds what each job's needs stand for. A job's target stands for the job.
func link(jobs []*job) {
	for _, j := range jobs {
		j.upstream, j.tables, j.markers = nil, nil, nil
		for _, need := range j.Definition.Needs {
			switch maker := makerOf(jobs, need); {
			case isMarker(need):
				j.markers = append(j.markers, need)
			case maker == nil:
				j.tables = append(j.tables, need)
			case !slices.Contains(j.upstream, maker):
				j.upstream = append(j.upstream, maker)
			}
		}
	}
}

func makerOf(jobs []*job, name string) *job {
	if i := slices.IndexFunc(jobs, func(j *job) bool { return j.name == name || j.Definition.Into == name }); i >= 0 {
		return jobs[i]
	}
	return nil
}

// upstreamFirst orders linked jobs. If they have a cycle it returns that instead, with its first job also last.
func upstreamFirst(jobs []*job) (ordered, cycle []*job) {
	var visit func(path []*job, j *job)
	visit = func(path []*job, j *job) {
		if i := slices.Index(path, j); i >= 0 && cycle == nil {
			cycle = append(slices.Clone(path[i:]), j)
		}
		if cycle != nil || slices.Contains(ordered, j) {
			return
		}
		for _, up := range j.upstream {
			visit(append(path, j), up)
		}
		ordered = append(ordered, j)
	}
	for _, j := range jobs {
		visit(nil, j)
	}
	return ordered, cycle
}

// reads is the span of time whose rows an interval needs. Whole days back go by the calendar.
func (j *job) reads(i calendar.Interval) calendar.Interval {
	const day = 24 * time.Hour
	if j.lookback > 0 {
		i.Start = i.Start.In(j.calendar.Zone).AddDate(0, 0, -int(j.lookback/day)).Add(-j.lookback % day)
	}
	return i
}

// Resources are what a run takes, or a node has.
type Resources struct {
	Cores  int
	Memory int64
}

func (r Resources) String() string {
	return fmt.Sprintf("%d core(s) and %s of memory", r.Cores, schema.Size(r.Memory))
}

func (r Resources) within(limit Resources) bool {
	return r.Cores <= limit.Cores && r.Memory <= limit.Memory
}

func (r Resources) plus(other Resources) Resources {
	return Resources{r.Cores + other.Cores, r.Memory + other.Memory}
}

func capacity(n state.Node) Resources { return Resources{n.Cores, n.Memory} }

// takes is what a run takes on a node. A job that states nothing fits on any.
func (j *job) takes(n state.Node) Resources {
	return Resources{max(j.Definition.Cores, 1), cmp.Or(int64(j.memory), min(defaultMemory, n.Memory))}
}

// unfit says what keeps a node from ever running the job, or is empty.
func (j *job) unfit(n state.Node) string {
	switch {
	case j.Definition.Command != nil && !n.Commands:
		return "a node that allows commands: set jobs.allow_commands in tarn.yaml"
	case !j.takes(n).within(capacity(n)):
		return fmt.Sprintf("a node with %s, and there are %s: set jobs.cores and jobs.memory in tarn.yaml", j.takes(n), capacity(n))
	}
	return ""
}

// deadline is when an interval that has never succeeded is late.
func (j *job) deadline(i calendar.Interval) time.Time {
	from := i.End
	if j.Enabled.After(from) {
		from = j.Enabled
	}
	return from.Add(cmp.Or(j.late, j.delay+min(max(i.End.Sub(i.Start), time.Hour), 24*time.Hour)))
}

// label is an interval's start as people write it.
func (j *job) label(i calendar.Interval) string {
	layout := cmp.Or(map[string]string{"day": time.DateOnly, "month": "2006-01"}[j.Definition.Interval], time.RFC3339)
	return i.Start.In(j.calendar.Zone).Format(layout)
}

func (j *job) clock(t time.Time) string { return t.In(j.calendar.Zone).Format(time.RFC3339) }
