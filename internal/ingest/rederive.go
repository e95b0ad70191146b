package ingest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/amend"
	"tarn/internal/columnar"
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

// derivationsAfter are those that read some columns, also through each other.
func derivationsAfter(ctx context.Context, s *engine.Session, t *lake.Table, changed []string) (found []schema.Derivation) {
	for _, d := range t.Def.Declared.Derive {
		if slices.ContainsFunc(changed, func(name string) bool { return Mentions(ctx, s, t.Name, d.SQL, name) }) {
			found, changed = append(found, d), append(slices.Clip(changed), d.Column)
		}
	}
	return found
}

// onlyDeriving gives rules that read a table's other derived columns as they are stored.
func onlyDeriving(ctx context.Context, l *lake.Lake, eng *engine.Engine, t *lake.Table, derivations ...schema.Derivation) (*rules, error) {
	def := t.Def.Clone()
	def.Declared.Derive = derivations
	r := &rules{lake: l, engine: eng, table: t.Name, def: def, stored: t, lenient: true, unchecked: true}
	return r, r.bind(ctx)
}

// Rederive derives anew, in a batch of a table's columns, what reads those that have changed. A value that fails is NULL.
// A row keeps its time, user and id.
func Rederive(ctx context.Context, l *lake.Lake, eng *engine.Engine, t *lake.Table, changed []string, batch *columnar.Batch) error {
	if batch.Rows == 0 || len(t.Def.Declared.Derive) == 0 {
		return nil
	}
	kept := append(t.Def.Roles.IDs(), t.Def.Roles.Time, t.Def.Roles.User)
	return eng.WithSession(ctx, "", func(s *engine.Session) error {
		for _, d := range derivationsAfter(ctx, s, t, changed) {
			if slices.Contains(kept, d.Column) {
				continue
			}
			r, err := onlyDeriving(ctx, l, eng, t, d) // a verdict is about the whole row
			if err != nil {
				return err
			}
			verdict, err := r.judge(ctx)(batch)
			if err != nil {
				return err
			}
			column := t.Def.Index(d.Column)
			if values := verdict.Aligned(column); values.Type == batch.Vectors[column].Type { // else the table has no values there
				batch.Vectors[column] = *values
			}
		}
		return nil
	})
}

// rederive makes an edit also set the derived columns that read what it sets. One that fails for a row is NULL there.
func rederive(ctx context.Context, l *lake.Lake, eng *engine.Engine, s *engine.Session, t *lake.Table, edit *amend.Edit) error {
	derivations := derivationsAfter(ctx, s, t, edit.Set)
	if len(derivations) == 0 {
		return nil
	}
	r, err := onlyDeriving(ctx, l, eng, t, derivations...)
	if err != nil {
		return err
	}
	given, def := edit.Set, r.def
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
		list, edit.Set = append(list, engine.Ident(d.Column)), append(slices.Clip(edit.Set), d.Column)
	}
	derived := r.over(strings.Join(list, ", "), fmt.Sprintf(`FROM (%s) JOIN "tarn:given" USING (%s)`, stored, address))
	edit.Rows = fmt.Sprintf(`FROM "tarn:given" JOIN "tarn:derived" USING (%s)`, address)
	return s.InZone(ctx, zone, func() error { return s.Exec(ctx, `CREATE TEMP TABLE "tarn:derived" AS `+derived) })
}
