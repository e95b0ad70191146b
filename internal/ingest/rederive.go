package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/amend"
	"tarn/internal/engine"
	"tarn/internal/identity"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// Link applies a table's links, and derives anew what reads the persons that they change. It counts those rows.
func Link(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) (int64, error) {
	return identity.Apply(ctx, l, eng, table, func(t *lake.Table, s *engine.Session, edit *amend.Edit) error {
		return rederive(ctx, l, eng, s, t, edit)
	})
}

// rederive makes an edit also set the derived columns that read what it sets. One that fails for a row is NULL there.
func rederive(ctx context.Context, l *lake.Lake, eng *engine.Engine, s *engine.Session, t *lake.Table, edit *amend.Edit) error {
	given, def := edit.Set, t.Def.Clone()
	def.Declared.Derive = nil // the rules read the others as they are stored
	for _, d := range t.Def.Declared.Derive {
		if slices.ContainsFunc(edit.Set, func(name string) bool { return Mentions(ctx, s, t.Name, d.SQL, name) }) {
			def.Declared.Derive, edit.Set = append(def.Declared.Derive, d), append(slices.Clip(edit.Set), d.Column)
		}
	}
	if len(def.Declared.Derive) == 0 {
		return nil
	}
	r := &rules{lake: l, engine: eng, table: t.Name, def: def, stored: t, lenient: true, unchecked: true}
	if err := r.bind(ctx); err != nil {
		return err
	}
	if err := s.Exec(ctx, `CREATE TEMP TABLE "tarn:given" AS `+edit.Rows); err != nil {
		return err
	}
	found, err := amend.Find(ctx, s, edit.Files, `FROM "tarn:given"`)
	if err != nil {
		return err
	}
	stored, discard, err := found.Read(ctx, t, slices.DeleteFunc(slices.Clone(r.inputs), func(c schema.Column) bool { return slices.Contains(given, c.Name) }))
	if err != nil {
		return err
	}
	defer discard()
	zone, err := schema.Zone(def.Timezone)
	if err != nil {
		return err
	}
	address := fileColumn + ", " + positionColumn
	list := []string{address}
	for _, d := range def.Declared.Derive {
		list = append(list, engine.Ident(d.Column))
	}
	derived := r.over(strings.Join(list, ", "), fmt.Sprintf(`FROM (%s) JOIN "tarn:given" USING (%s)`, stored, address))
	edit.Rows = fmt.Sprintf(`FROM "tarn:given" JOIN "tarn:derived" USING (%s)`, address)
	return s.InZone(ctx, zone, func() error { return s.Exec(ctx, `CREATE TEMP TABLE "tarn:derived" AS `+derived) })
}
