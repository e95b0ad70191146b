package attribution

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Change is what applying its definition does to an attribution.
type Change struct {
	schema.Attribution
	// Action is Create, Alter or Keep.
	Action string `json:"action"`
	// Dropped are the columns that it no longer sets, as TABLE.COLUMN.
	Dropped []string `json:"dropped,omitempty"`
	Amended int64    `json:"amended"`
	Waiting string   `json:"waiting,omitempty"`

	formerTo string
}

// The actions of a Change.
const (
	Create = "create"
	Alter  = "change"
	Keep   = "keep"
)

// Tables gives a table as a definitions file will leave it, with the files that it has, or nil.
type Tables func(ctx context.Context, name string) (*lake.Table, error)

// Plan checks the attributions of a definitions file, and the stored ones against its tables.
func (r *Runner) Plan(ctx context.Context, file *schema.Definitions, tables Tables) ([]Change, error) {
	stored, err := r.lake.DB().Attributions(ctx)
	if err != nil {
		return nil, err
	}
	changes, all := []Change{}, slices.Clone(stored)
	for _, e := range file.Attributions {
		change := Change{Attribution: e.Attribution, Action: Create}
		if i := slices.IndexFunc(all, func(a schema.Attribution) bool { return a.Name == e.Name }); i < 0 {
			all = append(all, e.Attribution)
		} else {
			change, all[i] = altered(all[i], e.Attribution), e.Attribution
		}
		changes = append(changes, change)
	}
	ordered, err := inOrder(all)
	if loop, ok := errors.AsType[cycle](err); ok {
		for _, e := range slices.Backward(file.Attributions) {
			if slices.Contains(loop, e.Name) {
				return nil, e.Locate(err)
			}
		}
	}
	c := checker{lake: r.lake, tables: tables, all: ordered, drafts: map[string]*lake.Table{}}
	for _, a := range ordered {
		i := slices.IndexFunc(file.Attributions, func(e schema.AttributionEntry) bool { return e.Name == a.Name })
		concerned := slices.ContainsFunc(file.Tables, func(e schema.TableEntry) bool { return e.Name == a.From || e.Name == a.To })
		if i < 0 && !concerned && len(file.Attributions) == 0 {
			continue
		}
		err := r.engine.WithSession(ctx, "", func(s *engine.Session) error { return c.check(ctx, s, a) })
		_, waits := errors.AsType[*lacking](err)
		switch {
		case err != nil && i >= 0:
			return nil, file.Attributions[i].Locate(err)
		case err != nil && concerned && !waits:
			return nil, fmt.Errorf("the attribution %s would no longer work: %w", a.Name, err)
		}
	}
	if err != nil || len(changes) == 0 {
		return changes, err
	}
	return changes, r.engine.WithSession(ctx, "", func(s *engine.Session) error { return checkReaders(ctx, s, stored, all) })
}

func altered(old, a schema.Attribution) Change {
	change := Change{Attribution: a, Action: Alter, formerTo: old.To}
	if reflect.DeepEqual(old, a) {
		change.Action = Keep
	}
	for _, d := range old.Set {
		if !a.Sets(old.To, d.Column) {
			change.Dropped = append(change.Dropped, old.To+"."+d.Column)
		}
	}
	return change
}

// checkReaders refuses to take away a column that another attribution reads.
func checkReaders(ctx context.Context, s *engine.Session, before, after []schema.Attribution) error {
	for _, old := range before {
		for _, d := range old.Set {
			if slices.Contains(columnsSet(after, old.To), d.Column) {
				continue
			}
			for _, a := range after {
				reads := slices.ContainsFunc(a.Match, func(m schema.Match) bool {
					return a.From == old.To && schema.ColumnName(m.From) == d.Column || a.To == old.To && schema.ColumnName(m.To) == d.Column
				})
				for _, setting := range a.Set {
					reads = reads || a.From == old.To && ingest.Mentions(ctx, s, a.From, setting.SQL, d.Column)
				}
				if reads {
					return fmt.Errorf("the attribution %s reads the column %s of %s, which %s would no longer set: change or remove it first", a.Name, d.Column, old.To, old.Name)
				}
			}
		}
	}
	return nil
}

// Store stores what Plan gave. It gives the tables that are to be Run.
func (r *Runner) Store(ctx context.Context, changes []Change) (tables []string, err error) {
	var all []schema.Attribution
	for _, c := range changes {
		// The table must know its attributed columns before its first rows come.
		if t, err := r.lake.Find(ctx, c.To); err != nil {
			return nil, err
		} else if t == nil {
			if _, err := (&ingest.Applier{Lake: r.lake, Engine: r.engine}).Apply(ctx, schema.TableEntry{Name: c.To}); err != nil {
				return nil, err
			}
		}
		all, tables = append(all, c.Attribution), append(tables, c.To, cmp.Or(c.formerTo, c.To))
	}
	if len(all) == 0 {
		return nil, nil
	}
	return tables, r.lake.DB().SaveAttributions(ctx, all)
}

// Removable gives an attribution that no other depends on.
func (r *Runner) Removable(ctx context.Context, name string) (a schema.Attribution, err error) {
	all, err := r.lake.DB().Attributions(ctx)
	if err != nil {
		return a, err
	}
	var names []string
	for _, a := range all {
		names = append(names, a.Name)
	}
	i := slices.Index(names, schema.ColumnName(name))
	if i < 0 {
		return a, schema.NotFound("attribution", name, names)
	}
	return all[i], r.engine.WithSession(ctx, "", func(s *engine.Session) error {
		return checkReaders(ctx, s, all, slices.Delete(slices.Clone(all), i, i+1))
	})
}

// Remove forgets an attribution, and drops the columns that it sets.
func (r *Runner) Remove(ctx context.Context, a schema.Attribution) error {
	if err := r.lake.DB().DeleteAttribution(ctx, a.Name); err != nil {
		return err
	}
	defer r.lake.Lease()()
	return r.settle(ctx, a.To, "")
}
