package flow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"

	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/jobs/calendar"
	"tarn/internal/lake"
	"tarn/internal/layout"
	"tarn/internal/query"
	"tarn/internal/schema"
	"tarn/internal/state"
)

const (
	jobAction = "job"
	// jobProperty names the job that made a table's rows.
	jobProperty = "tarn.job"
)

var errRedefined = errors.New("the table was defined anew meanwhile")

func (j *job) timeColumn() string {
	return schema.ColumnName(cmp.Or(j.Definition.Time, intervalColumn))
}

// checkOwner refuses a table whose rows a run would destroy.
func checkOwner(t *lake.Table) error {
	if t != nil && len(t.Files) > 0 && t.Properties[jobProperty] == "" {
		return fmt.Errorf("the table %s has rows that no job made, and a run would replace them: choose another", t.Name)
	}
	return nil
}

// checkTime refuses a table in which a run could not find its rows again.
func (j *job) checkTime(t *lake.Table) error {
	if t != nil && t.Def.Roles.Time != j.timeColumn() {
		return fmt.Errorf("the time of the table %s must be %s, and is %s", t.Name, j.timeColumn(), cmp.Or(t.Def.Roles.Time, "not set"))
	}
	return nil
}

// store writes a query's result as files of the target.
func (j *job) store(ctx context.Context, l *lake.Lake, eng *engine.Engine, request query.Request, target *lake.Table, i calendar.Interval) (stored *layout.Stored, err error) {
	result := layout.Result{
		Table: j.Definition.Into, Stored: target, Timezone: j.Definition.Timezone, Source: "job " + j.name,
		Roles: schema.Roles{Time: j.timeColumn(), User: schema.NoColumn, App: schema.NoColumn, Event: schema.NoColumn},
	}
	if j.timeColumn() == intervalColumn {
		result.Constants = []layout.Constant{{Name: intervalColumn, SQL: timestamp(i.Start)}}
	}
	summary, err := query.Use(ctx, l, eng, request, func(s *engine.Session, text string) (err error) {
		stored, err = layout.Store(ctx, l, s, text, result)
		return err
	})
	if err != nil {
		return nil, err
	}
	stored.Notes = append(summary.Notes, stored.Notes...)
	return stored, nil
}

// replaceInterval swaps the target's rows in the interval for the query's, in one commit.
func (c *Claim) replaceInterval(ctx context.Context, success *state.Success) error {
	env := c.runner.board.Env
	defer env.Lake.Lease()()
	if err := c.fence(ctx); err != nil {
		return err
	}
	request, err := c.job.request(ctx, env, c.engine, c.Interval)
	if err != nil {
		return err
	}
	for {
		if err := c.tryReplace(ctx, request, success); !errors.Is(err, errRedefined) {
			return err
		}
	}
}

// fence voids a commit that the run's last node has planned and not made. It will plan again, and find that its claim is gone.
func (c *Claim) fence(ctx context.Context) error {
	if !c.takenOver {
		return nil
	}
	_, err := c.runner.board.Lake.Commit(ctx, c.job.Definition.Into, func(t *lake.Table) (*lake.Change, error) {
		if t == nil {
			return nil, nil
		}
		return &lake.Change{Action: "take over"}, nil
	})
	return err
}

func (c *Claim) tryReplace(ctx context.Context, request query.Request, success *state.Success) error {
	j, l := c.job, c.runner.board.Lake
	before, err := l.Find(ctx, j.Definition.Into)
	if err = cmp.Or(err, checkOwner(before), j.checkTime(before)); err != nil {
		return err
	}
	stored, err := j.store(ctx, l, c.engine, request, before, c.Interval)
	if err != nil {
		return err
	}
	if err := c.checkRetained(ctx); err != nil { // rows may have gone just before the query
		l.Discard(stored.Files...)
		return err
	}
	var refused error
	after, err := l.Commit(ctx, j.Definition.Into, func(t *lake.Table) (change *lake.Change, _ error) {
		change, refused = c.planReplace(ctx, before, t, stored)
		return change, refused
	})
	if refused != nil {
		l.Discard(stored.Files...)
	}
	if err != nil {
		return err
	}
	success.Rows, success.Target = stored.Rows, after.UUID
	c.logNotes(stored.Notes)
	c.logf("%s has %d row(s) for the interval", after.Name, stored.Rows)
	return nil
}

func (c *Claim) planReplace(ctx context.Context, before, t *lake.Table, stored *layout.Stored) (*lake.Change, error) {
	j := c.job
	column := stored.Def.Columns[stored.Def.Index(j.timeColumn())]
	for _, f := range stored.Files {
		if !allIn(f, column, c.Interval) {
			return nil, fmt.Errorf("the query gives rows whose %s is null or outside the interval, and a second run would double them: filter by $start and $end", column.Name)
		}
	}
	if err := cmp.Or(c.holds(ctx), checkOwner(t)); err != nil {
		return nil, err
	}
	change := &lake.Change{
		Action: jobAction, Add: append([]*lake.File{}, stored.Files...), Properties: map[string]string{jobProperty: j.name},
		Notes: map[string]string{"job": j.name, "interval": j.label(c.Interval)},
	}
	switch {
	case t != nil && reflect.DeepEqual(t.Def, stored.Def):
	case t == nil && before == nil, t != nil && before != nil && t.UUID == before.UUID && reflect.DeepEqual(t.Def, before.Def):
		change.Def = stored.Def
	default:
		return nil, errRedefined
	}
	if t == nil {
		return change, nil
	}
	for _, f := range filesIn(t, c.Interval) {
		if allIn(f, column, c.Interval) {
			change.Remove = append(change.Remove, f)
		} else if _, err := t.Delete(ctx, c.engine, change, f, during(column.Name, c.Interval)); err != nil {
			return nil, err
		}
	}
	if change.Def == nil && len(change.Add)+len(change.Remove) == 0 {
		return nil, nil
	}
	return change, ingest.Widen(ctx, c.engine, t, change)
}

func allIn(f *lake.File, column schema.Column, span calendar.Interval) bool {
	low, high, ok := timeBounds(f, column)
	return ok && f.Stats(column.ID).Nulls == 0 && !low.Before(span.Start) && high.Before(span.End)
}
