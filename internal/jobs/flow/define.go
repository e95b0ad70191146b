package flow

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/state"
)

// Change is what applying its definition does to a job.
type Change struct {
	schema.Job
	Action string   `json:"action"`
	Notes  []string `json:"notes,omitempty"`

	stored state.Job
}

// The actions of a Change.
const (
	Create = "create"
	Alter  = "change"
	Keep   = "keep"
)

// Definer checks the jobs of one definitions file.
type Definer struct {
	Env
	Engine *engine.Engine
	// Table gives a table as the same file will leave it, or nil.
	Table func(ctx context.Context, name string) (*lake.Table, error)
	// Sourced lists the tables that sources load, which may not exist yet.
	Sourced []string
	// Attributed has, by table, the columns that attributions of the same file set.
	Attributed map[string][]string
	// Timezone is for the jobs that name none.
	Timezone string

	jobs    []*job
	entries map[string]schema.JobEntry
	changes map[string]*Change
	results map[*job]*lake.Table
}

// Plan says what the entries would change. An error about one has its line.
func (d *Definer) Plan(ctx context.Context, entries []schema.JobEntry) ([]*Change, error) {
	changes := []*Change{}
	stored, err := d.Lake.DB().Jobs(ctx)
	if err != nil || len(entries) == 0 {
		return changes, err
	}
	d.entries, d.changes, d.results = map[string]schema.JobEntry{}, map[string]*Change{}, map[*job]*lake.Table{}
	old := map[string]*job{}
	for _, e := range entries {
		j, err := compile(state.Job{Definition: e.Job})
		if err != nil {
			return nil, e.Locate(err)
		}
		changes = append(changes, &Change{Action: Create})
		d.jobs, d.entries[e.Name], d.changes[e.Name] = append(d.jobs, j), e, changes[len(changes)-1]
	}
	for _, s := range stored {
		j, err := compile(s)
		if err != nil {
			return nil, err
		}
		if old[j.name] = j; d.changes[j.name] == nil {
			d.jobs = append(d.jobs, j)
		}
	}
	own := d.jobs[:len(entries)]
	if err := d.each(ctx, own, d.resolvePaths, d.checkProgram, d.readSQL, d.checkNames, d.resolveNeeds); err != nil {
		return nil, err
	}
	link(d.jobs)
	ordered, cycle := upstreamFirst(d.jobs)
	if cycle != nil {
		return nil, d.locateCycle(cycle)
	}
	settle := func(_ context.Context, j *job) error { return d.settle(j, old[j.name]) }
	return changes, d.each(ctx, ordered, d.resolveZone, d.checkDestination, d.bind, settle)
}

// each takes the file's own among these jobs through one step after the other.
func (d *Definer) each(ctx context.Context, jobs []*job, steps ...func(context.Context, *job) error) error {
	for _, step := range steps {
		for _, j := range jobs {
			if e, own := d.entries[j.name]; own {
				if err := step(ctx, j); err != nil {
					return e.Locate(err)
				}
			}
		}
	}
	return nil
}

func (d *Definer) note(j *job, format string, args ...any) {
	if c := d.changes[j.name]; c != nil {
		c.Notes = append(c.Notes, fmt.Sprintf("job %s: ", j.name)+fmt.Sprintf(format, args...))
	}
}

func (d *Definer) locateCycle(cycle []*job) error {
	var names []string
	for _, j := range cycle {
		names = append(names, j.name)
	}
	err := fault("needs", "", fmt.Errorf("these jobs need each other in a cycle: %s", strings.Join(names, " -> ")))
	for _, name := range names {
		if e, own := d.entries[name]; own {
			return e.Locate(err)
		}
	}
	return err
}

// checkNames sees to it that a need can mean only one thing, and that no rows but the job's own are replaced.
func (d *Definer) checkNames(ctx context.Context, j *job) error {
	into := j.Definition.Into
	for _, other := range d.jobs {
		switch {
		case other == j:
		case into != "" && other.Definition.Into == into:
			return fault("into", "", fmt.Errorf("the job %s writes to %s too, and each would replace the other's rows", other.name, into))
		case other.name == into || other.Definition.Into == j.name:
			return fmt.Errorf("its name or table is the table or name of the job %s", other.name)
		}
	}
	namesake, err := d.Table(ctx, j.name)
	if err != nil {
		return err
	} else if j.name != into && namesake != nil && namesake.Properties[jobProperty] != j.name {
		return errors.New("a table has that name: give the job another")
	}
	if into == "" {
		return nil
	} else if slices.Contains(d.Sourced, into) {
		return fault("into", "", fmt.Errorf("a source loads %s, and a run would replace its rows", into))
	}
	stored, storedErr := d.Lake.Find(ctx, into)
	planned, plannedErr := d.Table(ctx, into)
	if err := cmp.Or(storedErr, plannedErr, checkOwner(stored), j.checkTime(planned)); err != nil {
		return fault("into", "", err)
	}
	return nil
}

func (d *Definer) resolveNeeds(ctx context.Context, j *job) error {
	def := &j.Definition
	if def.Export != "" {
		if err := d.checkKnown(ctx, "table", def.Export); err != nil {
			return fault("export", "", err)
		}
		j.Reads = []string{def.Export}
	}
	for _, need := range def.Needs {
		if isMarker(need) {
			continue
		} else if err := d.checkKnown(ctx, "table or job", need); err != nil {
			return fault("needs", need, err)
		}
	}
	stated := def.Needs != nil
	def.Needs = append([]string{}, def.Needs...)
	for _, name := range j.Reads {
		t, err := d.Table(ctx, name)
		if err != nil {
			return err
		}
		maker := makerOf(d.jobs, name)
		// A look-up table is in every interval, so each change of it would run them all again.
		lookUp := maker == nil && t != nil && t.Def.Roles.Time == "" && len(t.Files) > 0
		switch {
		case maker == j && name == def.Into:
			d.note(j, "it reads its own table, but its intervals run in any order: none waits for the one before, or runs again after it")
		case maker == j || lookUp || maker == nil && t == nil && !slices.Contains(d.Sourced, name):
		case slices.ContainsFunc(def.Needs, func(need string) bool { return need == name || maker != nil && makerOf(d.jobs, need) == maker }):
		case stated:
			d.note(j, "it reads %s, which is not among its needs: it neither waits for that, nor runs again when that changes", name)
		default:
			def.Needs = append(def.Needs, name)
		}
	}
	return nil
}

func (d *Definer) checkKnown(ctx context.Context, kind, name string) error {
	if t, err := d.Table(ctx, name); err != nil || t != nil || makerOf(d.jobs, name) != nil || slices.Contains(d.Sourced, name) {
		return err
	}
	known, err := d.Lake.Tables(ctx)
	for _, j := range d.jobs {
		known = append(known, j.name)
	}
	return cmp.Or(err, fmt.Errorf("%w (a table that is yet to come can be declared under tables)", schema.NotFound(kind, name, slices.DeleteFunc(known, schema.IsProbe))))
}

// resolveZone gives a job without a zone that of what it needs.
func (d *Definer) resolveZone(ctx context.Context, j *job) (err error) {
	var zones []string
	for _, up := range j.upstream {
		zones = append(zones, up.Definition.Timezone)
	}
	for _, name := range j.tables {
		t, err := d.Table(ctx, name)
		if err != nil {
			return err
		} else if t != nil && (t.Def.Roles.Time != "" || t.Def.Timezone != "") {
			zones = append(zones, cmp.Or(t.Def.Timezone, "UTC"))
		}
	}
	def := &j.Definition
	def.Timezone, zones = cmp.Or(def.Timezone, d.Timezone), slices.Compact(slices.Sorted(slices.Values(zones)))
	if def.Timezone == "" && len(zones) > 1 {
		return fmt.Errorf("its needs are in the zones %s: give it a timezone", strings.Join(zones, " and "))
	}
	def.Timezone = cmp.Or(def.Timezone, strings.Join(zones, ""), "UTC")
	zoned, err := compile(j.Job)
	if err == nil {
		j.calendar, j.recipe = zoned.calendar, zoned.recipe
	}
	return err
}

// settle says which intervals run by themselves, and what becomes of those that have.
func (d *Definer) settle(j, old *job) error {
	def, now, c := j.Definition, d.Now(), d.changes[j.name]
	j.ID, j.Enabled, j.Since = rand.Text(), now, j.calendar.At(now).Start
	if def.From != "" {
		intervals, err := Range{From: def.From}.intervals(&board{Env: d.Env}, j)
		if err != nil {
			return fault("from", "", errors.New(strings.TrimPrefix(err.Error(), "from: ")))
		}
		j.Since = intervals[0].Start
	} else if def.Schedule == "" { // a cron job first runs when its line next says so
		j.Since = j.calendar.Before(now).Start
	}
	if old != nil {
		was := old.Definition
		c.Action = Alter
		switch {
		case was.Interval != def.Interval || was.Schedule != def.Schedule || was.Timezone != def.Timezone:
			d.note(j, "its intervals are cut anew, so its history is forgotten; what it has written stays")
		case old.recipe != j.recipe:
			d.note(j, "intervals that are done stay as they are: `tarn job run %s --from DAY --to DAY` runs them anew", j.name)
			fallthrough
		default:
			if j.ID, j.Enabled = old.ID, old.Enabled; was.From == def.From {
				j.Since = old.Since
			}
		}
		if reflect.DeepEqual(was, def) {
			c.Action = Keep
		}
	}
	c.Job, c.stored = def, j.Job
	return nil
}

// Store stores all changes or none.
func Store(ctx context.Context, env Env, changes []*Change) error {
	if changes = slices.DeleteFunc(slices.Clone(changes), func(c *Change) bool { return c.Action == Keep }); len(changes) == 0 {
		return nil
	}
	return env.Lake.DB().ChangeJobs(ctx, func(change *state.JobChange) error {
		all, err := env.Lake.DB().Jobs(ctx)
		if err != nil {
			return err
		}
		for _, c := range changes {
			if i := slices.IndexFunc(all, func(j state.Job) bool { return j.Definition.Name == c.Name }); i >= 0 {
				if c.stored.Disabled, c.stored.Alerted = all[i].Disabled, all[i].Alerted; all[i].ID != c.stored.ID {
					err = change.RemoveJob(ctx, &all[i])
				}
				all = slices.Delete(all, i, i+1)
			}
			if err = cmp.Or(err, change.SaveJob(ctx, &c.stored)); err != nil {
				return err
			}
			all = append(all, c.stored)
		}
		b := newBoard(env)
		if err := b.setJobs(all); err != nil {
			return err
		}
		if _, cycle := upstreamFirst(b.jobs); cycle != nil {
			return errors.New("another `tarn apply` has changed the jobs meanwhile: try again")
		}
		return nil
	})
}
