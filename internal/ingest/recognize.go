package ingest

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// Recognize reports which records are those of somebody whom a screen suppresses, by the ids that a table derives.
func Recognize(ctx context.Context, l *lake.Lake, eng *engine.Engine, t *lake.Table, screen *privacy.Screen, strays []wrangle.Stray) ([]bool, error) {
	defer l.Lease()()
	w, err := wrangle.New(wrangle.Options{Screen: screen, Reading: wrangle.Reading{Zone: t.Def.Timezone}, Def: t.Def, Workers: 1, ScratchDir: l.ScratchDir()})
	if err != nil {
		return nil, err
	}
	defer w.Close()
	theirs, err := w.Recognize(strays, t.LastColumnID(), func(layout *wrangle.Layout) error {
		return (&rules{lake: l, engine: eng, table: t.Name, stored: t}).identify(ctx, layout)
	})
	if err != nil {
		return nil, fmt.Errorf("derive whose some records of %s are: %w", t.Name, err)
	}
	return theirs, nil
}

// identify has a layout derive whose its rows are, by those rules alone: a row that fails another is still theirs.
func (r *rules) identify(ctx context.Context, layout *wrangle.Layout) error {
	if !layout.Screen().NeedsRules(layout.Def) {
		return nil
	}
	r = &rules{lake: r.lake, engine: r.engine, table: r.table, def: layout.Def.Clone(), stored: r.stored, planned: r.planned, lenient: true, unchecked: true}
	err := r.engine.WithSession(ctx, "", func(s *engine.Session) error {
		r.def.Declared.Derive = identifying(ctx, s, r.table, r.def)
		return nil
	})
	if layout.Identify = r.judge(ctx); err != nil {
		return err
	}
	return r.bind(ctx)
}

// identifying are the derivations of whose a row is, with those that they read.
func identifying(ctx context.Context, s *engine.Session, table string, def *schema.Table) (needed []schema.Derivation) {
	for _, d := range slices.Backward(def.Declared.Derive) {
		reads := func(later schema.Derivation) bool { return Mentions(ctx, s, table, later.SQL, d.Column) }
		if slices.Contains(privacy.PersonColumns(def.Roles.User), d.Column) || slices.ContainsFunc(needed, reads) {
			needed = slices.Insert(needed, 0, d)
		}
	}
	return needed
}

// LooksUsersUp reports whether a table derives whose its rows are from the rows of a table.
func LooksUsersUp(ctx context.Context, eng *engine.Engine, t *lake.Table) (looks bool, err error) {
	if len(t.Def.Declared.Derive) == 0 {
		return false, nil
	}
	err = eng.WithSession(ctx, "", func(s *engine.Session) error {
		looks = slices.ContainsFunc(identifying(ctx, s, t.Name, t.Def), func(d schema.Derivation) bool {
			e, _ := inspect(ctx, s, t.Name, d.SQL) // a broken rule finds nobody
			return len(e.tables) > 0
		})
		return nil
	})
	return looks, err
}

// siftRejects leaves out the rejects of those on the list whom only rules tell.
func (j *job) siftRejects(ctx context.Context) error {
	if j.current == nil || !j.screen.NeedsRules(j.current.Def) {
		return nil
	}
	return j.wrangler.SiftRejects(func(strays []wrangle.Stray) ([]bool, error) {
		return Recognize(ctx, j.lake, j.engine, j.current, j.screen, strays)
	})
}
