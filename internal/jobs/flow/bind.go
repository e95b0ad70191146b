package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/engine/remote"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

func sqlFault(err error) error {
	message, _, _ := strings.Cut(err.Error(), "\n\nLINE ")      // the excerpt is of a text that the user did not write
	if rest, ok := strings.CutPrefix(message, "--time: "); ok { // as a load names the role
		return fault("time", "", errors.New(rest))
	}
	return fault("sql", "", errors.New(message))
}

// readSQL finds what a job's SQL reads.
func (d *Definer) readSQL(ctx context.Context, j *job) error {
	if j.Definition.SQL == "" {
		return nil
	}
	if remote.Is(j.Definition.Engine) {
		return d.readRemoteSQL(j)
	}
	request, err := j.request(ctx, d.Env, d.Engine, j.calendar.Before(d.Now()))
	if err == nil {
		err = d.Engine.WithSession(ctx, "", func(s *engine.Session) error {
			outline, err := query.OutlineOf(ctx, s, request.SQL)
			j.Reads, j.Columns = outline.Tables, outline.Words
			return err
		})
	}
	if err != nil {
		return sqlFault(err)
	}
	return nil
}

// bind runs a job's SQL for no rows, and notes its target as that would leave it. Tables that are yet to be made or
// changed stand in as empty ones.
func (d *Definer) bind(ctx context.Context, j *job) error {
	if _, visited := d.results[j]; visited || j.Definition.SQL == "" {
		return nil
	}
	d.results[j] = nil
	var standIns, unfilled []string
	for _, name := range j.Reads {
		t, standsIn, filled, err := d.asBound(ctx, j, name)
		switch {
		case err != nil:
			return err
		case t == nil && !filled:
			d.note(j, "its SQL cannot be checked until %s has rows", name)
			return nil
		case remote.Is(j.Definition.Engine) && (standsIn || t != nil && !filled):
			d.note(j, "its SQL cannot be checked until %s has rows as this file defines them", name)
			return nil
		case !filled:
			unfilled = append(unfilled, name)
		}
		if standsIn {
			standIns = append(standIns, fmt.Sprintf("%s AS (%s)", engine.Ident(name), t.Relation(nil, lake.RelationOptions{})))
		}
	}
	err := d.dryRun(ctx, j, standIns)
	missing, _ := errors.AsType[*schema.NotFoundError](err)
	switch lacksColumn := missing != nil && missing.Kind == "column"; {
	case lacksColumn && unfilled != nil:
		d.note(j, "its SQL cannot be checked until %s has rows: there is no column %s yet", strings.Join(unfilled, " or "), missing.Name)
	case lacksColumn && slices.ContainsFunc(j.Reads, func(table string) bool { return slices.Contains(d.Attributed[table], missing.Name) }):
		d.note(j, "its SQL cannot be checked until an attribution has made the column %s: apply the file again for that", missing.Name)
	case err != nil:
		return sqlFault(err)
	}
	return nil
}

// asBound is a table as a job's SQL will find it. Unless it is filled, it may get more columns.
func (d *Definer) asBound(ctx context.Context, j *job, name string) (t *lake.Table, standsIn, filled bool, err error) {
	stored, err := d.Lake.Find(ctx, name)
	if err != nil {
		return nil, false, false, err
	}
	if maker := makerOf(d.jobs, name); maker != nil && maker != j && maker.Definition.Into == name && (stored == nil || d.changes[maker.name] != nil) {
		if err := d.bind(ctx, maker); err != nil {
			return nil, false, false, fmt.Errorf("it reads the table of the job %s: %s", maker.name, err.Error())
		}
		t = d.results[maker]
		return t, t != nil, t != nil && !strings.Contains(strings.ToLower(maker.Definition.SQL), "pivot"), nil // whose columns come from rows
	}
	filled = stored != nil && len(stored.Files) > 0
	if t, err = d.Table(ctx, name); t != nil || err != nil {
		return t, t != stored, filled, err
	}
	return nil, false, !slices.Contains(d.Sourced, name), nil // the query's own error names an unknown table
}

func (d *Definer) dryRun(ctx context.Context, j *job, standIns []string) error {
	i := j.calendar.Before(d.Now())
	request, err := j.request(ctx, d.Env, d.Engine, i)
	if err != nil {
		return err
	}
	if request.SQL = "SELECT * FROM (" + request.SQL + "\n) LIMIT 0"; standIns != nil {
		request.SQL = "WITH " + strings.Join(standIns, ", ") + " " + request.SQL
	}
	if j.Definition.Into == "" {
		_, err := query.Use(ctx, d.Lake, d.Engine, request, func(s *engine.Session, text string) error { return s.Exec(ctx, text) })
		return err
	}
	target, err := d.Table(ctx, j.Definition.Into)
	if err != nil {
		return err
	}
	stored, err := j.store(ctx, d.Lake, d.Engine, request, target, i)
	if err != nil {
		return err
	}
	for _, c := range stored.Def.Columns {
		if namedAfter(c, i.Start) || namedAfter(c, i.End) {
			return errors.New("a column made of $start or $end needs a name: give it one with AS")
		}
	}
	d.results[j] = d.Lake.Draft(j.Definition.Into, stored.Def, nil)
	return nil
}

// namedAfter reports whether DuckDB has named a column by a time in its expression, and so anew in each interval.
func namedAfter(c schema.Column, t time.Time) bool {
	return strings.Contains(c.Name, schema.ColumnName(t.UTC().Format(time.DateTime)))
}
