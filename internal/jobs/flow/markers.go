package flow

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"tarn/internal/jobs/calendar"
	"tarn/internal/source"
)

const (
	// How long an answer about a file holds.
	localPause, remotePause, foundPause = time.Second, 30 * time.Second, 10 * time.Minute
	markerTimeout                       = 10 * time.Second
)

// markers remember, by path, the looks for files such as _SUCCESS.
type markers map[string]marker

type marker struct {
	// wait is empty if the file is there.
	wait  string
	until time.Time
}

// markerPaths are the files that a template names in an interval: a day has 24 if it holds {hh}. A cron job starts
// when its line says, so it does without that of a last hour or day which has not ended by then.
func (j *job) markerPaths(template string, span calendar.Interval) (paths []string) {
	// A quarter of an hour meets every hour of every zone.
	for t := span.Start; t.Before(span.End); t = t.Add(15 * time.Minute) {
		if paths = append(paths, j.calendar.Fill(template, calendar.Interval{Start: t, End: span.End})); strings.Contains(template, "{start}") {
			break
		}
	}
	paths = slices.Compact(paths)
	goesOn := j.calendar.Fill(template, calendar.Interval{Start: span.End, End: span.End})
	if last := len(paths) - 1; j.Definition.Schedule != "" && last > 0 && paths[last] == goesOn {
		return paths[:last]
	}
	return paths
}

// wait says what a job waits for until a file is there, and is empty from then on. Unless look is set, it asks no store.
func (m markers) wait(ctx context.Context, path string, now time.Time, look bool) string {
	known, ok := m[path]
	if ok && (now.Before(known.until) || !look) {
		return known.wait
	} else if !look {
		return "a look for the file " + path
	}
	ctx, cancel := context.WithTimeout(ctx, markerTimeout)
	defer cancel()
	known = marker{wait: "the file " + path, until: now.Add(localPause)}
	if strings.Contains(path, "://") {
		known.until = now.Add(remotePause)
	}
	switch found, err := source.Exists(ctx, path); {
	case found:
		known = marker{until: now.Add(foundPause)}
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		known.wait += fmt.Sprintf(" (%v)", err)
	}
	m[path] = known
	return known.wait
}
