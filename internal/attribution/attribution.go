// Package attribution lets late rows, such as clicks, set columns of the earlier rows that they belong to.
//
// The set columns are a function of the two tables' live rows. A run finds the keys and times that have changed since
// the last, works that function out for them, and amends the rows that differ. So the order of arrival cannot matter.
package attribution

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// Runner brings a lake's tables in line with its attributions. It is safe for concurrent use, also beside other processes.
type Runner struct {
	lake   *lake.Lake
	engine *engine.Engine
	// idle has, for each attribution's name, the last inputs in which a run found nothing to do.
	idle sync.Map
}

// New returns a runner.
func New(l *lake.Lake, eng *engine.Engine) *Runner { return &Runner{lake: l, engine: eng} }

// Outcome is what one run of an attribution did.
type Outcome struct {
	Name string `json:"name"`
	To   string `json:"-"`
	// Amended counts the rows of To that it changed.
	Amended int64 `json:"amended"`
	// Waiting names the table or column that it lacks.
	Waiting string `json:"waiting,omitempty"`
}

// Run runs the attributions that read or write these tables, and those that they feed. One that fails holds up no other.
func (r *Runner) Run(ctx context.Context, tables ...string) ([]Outcome, error) {
	var changed []string
	for _, table := range tables {
		changed = append(changed, strings.ToLower(table))
	}
	return r.runAll(ctx, changed, func(a schema.Attribution) bool {
		concerned := slices.Contains(changed, a.From) || slices.Contains(changed, a.To)
		if concerned {
			changed = append(changed, a.To)
		}
		return concerned
	})
}

// RunInto runs only the attributions that write to a table.
func (r *Runner) RunInto(ctx context.Context, table string) error {
	_, err := r.runAll(ctx, []string{table}, func(a schema.Attribution) bool { return a.To == table })
	return err
}

func (r *Runner) runAll(ctx context.Context, tables []string, wanted func(schema.Attribution) bool) (outcomes []Outcome, err error) {
	all, err := r.stored(ctx)
	if err != nil {
		return nil, err
	}
	defer r.lake.Lease()()
	for _, a := range all {
		if wanted(a) {
			outcome, failure := r.run(ctx, a)
			if outcomes = append(outcomes, outcome); failure != nil {
				err = errors.Join(err, fmt.Errorf("attribution %s: %w", a.Name, query.Plain(failure)))
			}
		}
	}
	for _, table := range tables {
		if len(columnsSet(all, table)) == 0 { // it may have columns of one that is gone
			err = errors.Join(err, r.settle(ctx, table, ""))
		}
	}
	return outcomes, err
}

// Behind reports whether RunInto may find work in this table.
func (r *Runner) Behind(ctx context.Context, to *lake.Table) (bool, error) {
	all, err := r.lake.DB().Attributions(ctx)
	if err != nil || !slices.Equal(to.Def.Declared.Attributed, columnsSet(all, to.Name)) {
		return true, err
	}
	for _, a := range all {
		if a.To != to.Name {
			continue
		}
		from, err := r.lake.Find(ctx, a.From)
		if idle, _ := r.idle.Load(a.Name); err != nil || idle != inputs(a, from, to) {
			return true, err
		}
	}
	return false, nil
}

func inputs(a schema.Attribution, from, to *lake.Table) string {
	if from == nil {
		from = &lake.Table{}
	}
	return fmt.Sprint(a, from.SnapshotID, to.SnapshotID)
}

func (r *Runner) run(ctx context.Context, a schema.Attribution) (Outcome, error) {
	outcome := Outcome{Name: a.Name, To: a.To}
	if to, err := r.lake.Find(ctx, a.To); to == nil {
		outcome.Waiting = "the table " + a.To
		return outcome, err
	}
	if err := r.settle(ctx, a.To, a.Name); err != nil {
		return outcome, err
	}
	result, err := amend.Commit(ctx, r.lake, r.engine, a.To, func(to *lake.Table, s *engine.Session) (edit *amend.Edit, err error) {
		// Whoever changes or removes the definition runs it afterwards, and has not had the table's turn yet.
		all, err := r.lake.DB().Attributions(ctx)
		i := slices.IndexFunc(all, func(now schema.Attribution) bool { return now.Name == a.Name && now.To == a.To })
		if err != nil || i < 0 {
			return nil, err
		}
		from, err := r.lake.Find(ctx, all[i].From)
		if err != nil {
			return nil, err
		}
		b, err := bind(ctx, s, all[i], from, to)
		if lack, waits := errors.AsType[*lacking](err); waits {
			outcome.Waiting, err = lack.what, nil
		} else if err == nil {
			edit, err = b.plan(ctx, s, r.lake)
		}
		if edit == nil && err == nil {
			r.idle.Store(a.Name, inputs(all[i], from, to))
		}
		return edit, err
	})
	outcome.Amended = result.Rows
	return outcome, err
}

// stored lists the lake's attributions, each after those that feed it.
func (r *Runner) stored(ctx context.Context) ([]schema.Attribution, error) {
	all, err := r.lake.DB().Attributions(ctx)
	if err != nil {
		return nil, err
	}
	return inOrder(all)
}

// feeds reports whether what a sets may change what b does.
func feeds(a, b schema.Attribution) bool {
	return a.To == b.From || slices.ContainsFunc(b.Match, func(m schema.Match) bool { return a.Sets(b.To, m.To) })
}

// cycle is attributions of which each feeds the next, and the last the first.
type cycle []string

func (c cycle) Error() string {
	return fmt.Sprintf("it would feed itself (%s -> %s): a chain must end, and from and to must be two tables", strings.Join(c, " -> "), c[0])
}

func inOrder(all []schema.Attribution) (ordered []schema.Attribution, err error) {
	var visit func(a schema.Attribution, fed []string) error
	visit = func(a schema.Attribution, fed []string) error {
		if i := slices.Index(fed, a.Name); i >= 0 {
			return cycle(fed[:i+1])
		}
		if slices.ContainsFunc(ordered, func(done schema.Attribution) bool { return done.Name == a.Name }) {
			return nil
		}
		for _, before := range all {
			if feeds(before, a) {
				if err := visit(before, append([]string{a.Name}, fed...)); err != nil {
					return err
				}
			}
		}
		ordered = append(ordered, a)
		return nil
	}
	for _, a := range all {
		if err := visit(a, nil); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}

// columnsSet lists, in order, the columns of a table that attributions fill.
func columnsSet(all []schema.Attribution, table string) (names []string) {
	for _, a := range all {
		for _, d := range a.Set {
			if a.To == table {
				names = append(names, d.Column)
			}
		}
	}
	return slices.Sorted(slices.Values(names))
}
