package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/engine/remote"
	"tarn/internal/export"
	"tarn/internal/jobs/calendar"
	"tarn/internal/jobs/command"
	"tarn/internal/query"
	"tarn/internal/query/output"
	"tarn/internal/state"
)

// perform does the job's task, and notes in success what came of it.
func (c *Claim) perform(ctx context.Context, success *state.Success) error {
	if err := c.checkRetained(ctx); err != nil {
		return err
	}
	switch d := c.job.Definition; {
	case d.Command != nil:
		return c.runCommand(ctx)
	case d.Export != "":
		return c.exportTable(ctx, success)
	case d.To != "":
		return c.saveResult(ctx, success)
	default:
		return c.replaceInterval(ctx, success)
	}
}

// columnsOf holds the names of the columns that a job may read of a table. Nil means all.
func (j *job) columnsOf(table string) []string {
	if slices.Contains(j.Reads, table) {
		return j.Columns
	}
	return nil
}

// request is the job's SQL for an interval. The places of its parameters are found once.
func (j *job) request(ctx context.Context, env Env, eng *engine.Engine, i calendar.Interval) (query.Request, error) {
	if remote.Is(j.Definition.Engine) {
		return j.remoteRequest(i)
	}
	const start, end = "\x00start", "\x00end" // no query has a NUL
	if j.template.Load() == nil {
		err := eng.WithSession(ctx, "", func(s *engine.Session) error {
			template, err := s.Fill(ctx, j.Definition.SQL, map[string]string{"$start": start, "$end": end})
			if err == nil {
				j.template.Store(&template)
			}
			return err
		})
		if err != nil {
			return query.Request{}, err
		}
	}
	text := strings.NewReplacer(start, timestamp(i.Start), end, timestamp(i.End)).Replace(*j.template.Load())
	return query.Request{SQL: text, Timezone: j.Definition.Timezone, Audiences: env.Audiences}, nil
}

func (c *Claim) logNotes(notes []string) {
	for _, note := range notes {
		c.logf("note: %s", note)
	}
}

func (c *Claim) exportTable(ctx context.Context, success *state.Success) error {
	result, err := export.Run(ctx, c.runner.board.Lake, c.job.export(c.Interval))
	if err != nil {
		return err
	}
	success.Rows = result.Rows
	c.logNotes(result.Notes)
	c.logf("wrote %d row(s) in %d file(s) to %s; %d day(s) were as they should be", result.Rows, result.Files, result.Dest, result.Unchanged)
	return nil
}

func (j *job) export(i calendar.Interval) export.Request {
	d, zone := j.Definition, j.calendar.Zone
	return export.Request{
		Table: d.Export, Dest: d.To, Layout: export.Layout(d.Layout), By: d.By, Timezone: d.Timezone,
		From: i.Start.In(zone).Format(time.DateOnly), To: i.End.Add(-time.Second).In(zone).Format(time.DateOnly),
	}
}

func (c *Claim) saveResult(ctx context.Context, success *state.Success) error {
	env, path := c.runner.board.Env, c.job.calendar.Fill(c.job.Definition.To, c.Interval)
	request, err := c.job.request(ctx, env, c.engine, c.Interval)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err != nil {
		return err
	}
	draft := filepath.Join(filepath.Dir(path), ".tarn-"+rand.Text()+filepath.Ext(path))
	defer os.Remove(draft)
	saved, err := output.Save(ctx, env.Lake, c.engine, request, draft, false)
	if err == nil {
		err = cmp.Or(c.holds(ctx), c.checkRetained(ctx))
	}
	if err != nil {
		return err
	}
	success.Rows = saved.Rows
	c.logNotes(saved.Notes)
	c.logf("wrote %d row(s) to %s", saved.Rows, path)
	return os.Rename(draft, path)
}

func (c *Claim) runCommand(ctx context.Context) error {
	j, l := c.job, c.runner.board.Lake
	// The files that the locations name stay while it runs. Only an erasure does not wait for it: it may be that command.
	defer l.DB().Lease()()
	takes := j.takes(c.runner.node)
	variables := map[string]string{
		"TARN_JOB": j.name, "TARN_START": j.clock(c.Start), "TARN_END": j.clock(c.End), "TARN_TIMEZONE": j.Definition.Timezone,
		"TARN_ATTEMPT": strconv.Itoa(c.run.Attempts), "TARN_CORES": strconv.Itoa(takes.Cores), "TARN_MEMORY": fmt.Sprint(takes.Memory),
		"TARN_LAKE": l.Path(""),
	}
	for _, in := range c.inputs {
		t, err := l.Table(ctx, in.table)
		if err != nil {
			return err
		}
		variables["TARN_TABLE_"+strings.ToUpper(t.Name)] = l.Where("tables/" + t.Name)
		variables["TARN_METADATA_"+strings.ToUpper(t.Name)] = t.MetadataLocation()
	}
	cmd := command.Command{Env: slices.Clone(c.runner.Environment), Dir: j.Definition.Dir, Output: &c.log}
	for _, set := range []map[string]string{j.Definition.Env, variables} {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			cmd.Env = append(cmd.Env, name+"="+set[name])
		}
	}
	for _, arg := range j.Definition.Command {
		cmd.Args = append(cmd.Args, j.calendar.Fill(arg, c.Interval))
	}
	if err := c.holds(ctx); err != nil {
		return err
	}
	return cmd.Run(ctx)
}
