package app

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Alerts says what needs attention in all of a pipeline.
func (s Status) Alerts() (alerts []string) {
	for _, r := range s.Servers {
		alerts = append(alerts, r.alerts()...)
	}
	for _, problem := range s.StreamProblems {
		alerts = append(alerts, "a stream cannot be read: "+problem)
	}
	return alerts
}

func (r Report) alerts() (alerts []string) {
	add := func(format string, args ...any) { alerts = append(alerts, fmt.Sprintf(format, args...)) }
	if c := r.Collect; c != nil {
		for _, problem := range c.Avoided {
			add("a stream takes no events: %s", problem)
		}
		if c.Problem != "" {
			add("events cannot be stored: %s", c.Problem)
		}
	}
	if i := r.Ingest; i != nil {
		for _, table := range slices.Sorted(maps.Keys(i.Stalled)) {
			add("the table %s is behind, and its events wait in the stream: %s", table, i.Stalled[table])
		}
		if i.Losses > 0 {
			add("a damaged part of the stream was skipped: the server's log says which")
		}
	}
	if p := r.Probe; p != nil && p.Alert {
		add("events are missing: %.1f%% from the lake, %.1f%% from the archive", p.MissingLakePercent, p.MissingArchivePercent)
	}
	for _, duty := range r.Upkeep {
		if duty.Error != "" {
			add("upkeep failed (%s): %s", strings.TrimSpace(duty.Name+" "+duty.Table), duty.Error)
		}
	}
	return alerts
}
