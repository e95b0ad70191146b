package attribution

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// settle gives a table the columns that attributions set, and takes away those that none does any longer. The columns of
// the attribution named typed also get their types.
func (r *Runner) settle(ctx context.Context, table, typed string) error {
	turn := r.lake.Turn(table)
	defer turn.Release()
	_, err := r.lake.Commit(ctx, table, func(t *lake.Table) (*lake.Change, error) {
		all, err := r.lake.DB().Attributions(ctx)
		if t == nil || err != nil {
			return nil, err
		}
		types := map[string]schema.Type{}
		if i := slices.IndexFunc(all, func(a schema.Attribution) bool { return a.Name == typed }); i >= 0 {
			if types, err = r.typesOf(ctx, all[i]); err != nil {
				return nil, err
			}
		}
		change := &lake.Change{Action: lake.AttributeAction, Attachments: staleProgress(all, t)}
		if change.Def, err = withColumns(t, t.LastColumnID(), columnsSet(all, table), types); err != nil || reflect.DeepEqual(change.Def, t.Def) && len(change.Attachments) == 0 {
			return nil, err
		}
		return change, turn.Take(ctx)
	})
	return err
}

// typesOf gives the types of those of an attribution's expressions that suit its from.
func (r *Runner) typesOf(ctx context.Context, a schema.Attribution) (map[string]schema.Type, error) {
	from, err := r.lake.Find(ctx, a.From)
	if from == nil {
		return nil, err
	}
	types := map[string]schema.Type{}
	return types, r.engine.WithSession(ctx, "", func(s *engine.Session) error {
		for _, d := range a.Set {
			if v, err := bindValue(ctx, s, from, d); err == nil { // else the run says why
				types[d.Column] = v.kind
			}
		}
		return ctx.Err()
	})
}

// withColumns is a table's definition with exactly these attributed columns. A column that changes its type gets a new
// field id, which no file has. So it is empty without a rewrite, and its attribution starts again.
func withColumns(t *lake.Table, lastID int, names []string, types map[string]schema.Type) (*schema.Table, error) {
	def := t.Def.Clone()
	for _, name := range t.Def.Declared.Attributed {
		if i := def.Index(name); i >= 0 && !slices.Contains(names, name) {
			def.Columns = slices.Delete(def.Columns, i, i+1)
			if err := checkUnused(t, name); err != nil {
				return nil, err
			}
		}
	}
	def.Declared.Attributed = names
	for _, name := range slices.Concat(names, t.Def.Declared.Attributed) {
		declared := def.Declared.TypeOf(name)
		if !slices.Contains(names, name) && declared == schema.Unknown {
			continue
		}
		if err := checkFree(t, name); err != nil {
			return nil, fault("set", name, err)
		}
		if def.Index(name) < 0 {
			own := len(def.Columns)
			for own > 0 && slices.Contains([]string{schema.ExtraColumn, schema.SourceColumn}, def.Columns[own-1].Name) {
				own--
			}
			def.Columns = slices.Insert(def.Columns, own, schema.Column{Name: name})
		}
		c := &def.Columns[def.Index(name)]
		if kind := cmp.Or(declared, types[name], c.Type); kind != c.Type || c.ID == 0 {
			for _, other := range def.Columns {
				lastID = max(lastID, other.ID)
			}
			c.ID, c.Type = max(lastID, schema.ExtraColumnID)+1, kind
		}
	}
	if len(def.Columns) > schema.MaxColumns {
		return nil, fmt.Errorf("a table has %d columns at most", schema.MaxColumns)
	}
	if !slices.Equal(def.Columns, t.Def.Columns) {
		def.SettleIndex()
	}
	return def, nil
}

// checkFree refuses a column that is filled in another way, or that rows are filed by.
func checkFree(t *lake.Table, name string) error {
	i := t.Def.Index(name)
	switch {
	case i < 0:
		return nil
	case t.Def.Declared.Derives(name):
		return fmt.Errorf("%s derives that column: choose another name", t.Name)
	case !slices.Contains(t.Def.Declared.Attributed, name) && slices.ContainsFunc(t.Files, func(f *lake.File) bool { return hasValues(f, t.Def.Columns[i]) }):
		return fmt.Errorf("that column of %s has values of its own: choose another name", t.Name)
	}
	return checkUnused(t, name)
}

func checkUnused(t *lake.Table, name string) error {
	splits := slices.ContainsFunc(t.Def.PartitionFields(), func(f schema.PartitionField) bool { return f.Column == name })
	if splits || slices.Contains(t.Def.Roles.Named(), name) || slices.Contains(t.Def.Sort, name) {
		return errors.New("an attributed column cannot have a role, or partition or sort " + t.Name)
	}
	return nil
}

// staleProgress voids the progress that a table keeps for attributions which no longer write to it.
func staleProgress(all []schema.Attribution, t *lake.Table) map[string][]string {
	stale := map[string][]string{}
	for _, key := range t.AttachmentKeys(progressPrefix) {
		stale[key] = nil
	}
	maps.DeleteFunc(stale, func(key string, _ []string) bool {
		return slices.ContainsFunc(all, func(a schema.Attribution) bool { return a.To == t.Name && progressPrefix+a.Name == key })
	})
	return stale
}
