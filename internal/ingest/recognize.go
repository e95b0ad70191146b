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
	persons, all := privacy.PersonColumns(r.def.Roles.User), r.def.Declared.Derive
	r.def.Declared.Derive = nil
	err := r.engine.WithSession(ctx, "", func(s *engine.Session) error {
		for _, d := range slices.Backward(all) {
			reads := func(later schema.Derivation) bool { return Mentions(ctx, s, r.table, later.SQL, d.Column) }
			if slices.Contains(persons, d.Column) || slices.ContainsFunc(r.def.Declared.Derive, reads) {
				r.def.Declared.Derive = slices.Insert(r.def.Declared.Derive, 0, d)
			}
		}
		return nil
	})
	if layout.Identify = r.judge(ctx); err != nil {
		return err
	}
	return r.bind(ctx)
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
