package flow

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"tarn/internal/jobs/calendar"
	"tarn/internal/schema"
	"tarn/internal/source"
)

var placeholder = regexp.MustCompile(`\{\w+\}`)

// resolvePaths makes them mean the same in every working folder.
func (d *Definer) resolvePaths(_ context.Context, j *job) (err error) {
	def := &j.Definition
	absolute := func(key string, path *string) {
		if failure := source.CheckPath(*path); failure != nil {
			err = fault(key, *path, failure)
		} else if unknown := placeholder.FindString(j.calendar.Fill(*path, calendar.Interval{})); unknown != "" {
			err = fault(key, *path, fmt.Errorf("%s stands for nothing: there are {yyyy}, {mm}, {dd}, {hh}, {start} and {end}", unknown))
		} else if *path, failure = source.Absolute(*path); failure != nil {
			err = failure
		}
	}
	def.Needs = slices.Clone(def.Needs)
	for i, need := range def.Needs {
		if strings.ContainsAny(need, "*?") {
			return fault("needs", need, errors.New("a file is named by its path, with {yyyy}, {mm}, {dd} and {hh}, and not by a pattern"))
		} else if isMarker(need) {
			absolute("needs", &def.Needs[i])
		}
	}
	if def.To != "" {
		absolute("to", &def.To)
	}
	if def.Command != nil {
		absolute("dir", &def.Dir)
		d.note(j, "a command runs only where tarn.yaml sets jobs.allow_commands")
	}
	return err
}

func (d *Definer) checkDestination(_ context.Context, j *job) error {
	def, i := j.Definition, j.calendar.At(d.Now())
	switch {
	case def.To == "":
		return nil
	case def.Export != "" && def.Interval != "day" && def.Interval != "month":
		return fault("export", "", errors.New("a table is exported by whole days: the interval must be day or month"))
	case def.Export != "" && placeholder.MatchString(def.To):
		return fault("to", "", errors.New("an export makes the folders of its days itself: name the one above them"))
	case def.Export != "":
		return j.export(i).Check()
	case strings.Contains(def.To, "://") || !slices.Contains([]string{".csv", ".jsonl", ".parquet"}, filepath.Ext(def.To)):
		return fault("to", "", errors.New("a result goes to a local file whose name ends in .csv, .jsonl or .parquet"))
	}
	seen := map[string]bool{}
	for i := range j.calendar.Over(calendar.Interval{Start: i.Start, End: i.End.AddDate(1, 0, 1)}) {
		path := j.calendar.Fill(def.To, i)
		if seen[path] {
			return fault("to", "", fmt.Errorf("two intervals would both write %s: tell them apart with {yyyy}, {mm}, {dd}, {hh} or {start}", path))
		} else if seen[path] = true; len(seen) > schema.MaxJobIntervals {
			break
		}
	}
	return nil
}

// checkProgram refuses a command line that was written as one item.
func (d *Definer) checkProgram(_ context.Context, j *job) error {
	args := j.Definition.Command
	if len(args) == 0 || !strings.Contains(args[0], " ") {
		return nil
	}
	program := args[0]
	if !filepath.IsAbs(program) {
		program = filepath.Join(j.Definition.Dir, program)
	}
	if _, err := os.Stat(program); err != nil {
		return fault("command", "", fmt.Errorf("there is no program %q, and no shell reads it: make each argument an item, as in [spark-submit, job.py]", args[0]))
	}
	return nil
}
