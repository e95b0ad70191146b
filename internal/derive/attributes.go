package derive

import (
	"context"
	"log/slog"
	"slices"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// usePrefix and a column's name are a property of the daily sketch table, with one of the two values below.
const (
	usePrefix     = "tarn.used."
	useWanted     = "wanted"
	useTooVarying = "too-many-values"
)

// indexable reports whether Tarn may add a column to those that a table indexes.
func indexable(def *schema.Table, c schema.Column) bool {
	others := []string{def.Roles.User, def.Roles.App, def.Roles.Event, schema.SourceColumn, schema.ExtraColumn}
	return !def.IndexChosen && len(def.Indexed) < schema.MaxIndexedByUse && (c.Type == schema.Text || c.Type == schema.Bool) &&
		def.Index(c.Name) >= 0 && !slices.Contains(others, c.Name) && !slices.Contains(def.Indexed, c.Name)
}

// NoteUse says that an audience selected by the values of these columns, so that upkeep may index them. Pass any
// column: it commits once for one that could be indexed and is not, and otherwise only looks at memory. It cannot fail.
func (s *Sketches) NoteUse(ctx context.Context, columns ...schema.Column) {
	plan := func(state *lake.Table) (change *lake.Change, _ error) {
		for _, c := range columns {
			if state != nil && s.stored != nil && indexable(s.stored.Def, c) && state.Properties[usePrefix+c.Name] == "" {
				if change == nil {
					change = &lake.Change{Action: "note use", Properties: map[string]string{}}
				}
				change.Properties[usePrefix+c.Name] = useWanted
			}
		}
		return change, nil
	}
	if change, _ := plan(s.states[daily]); change != nil {
		if _, err := s.reader.lake.Commit(ctx, s.states[daily].Name, plan); err != nil {
			slog.Debug("could not note the use of an attribute", "error", err) // the next audience tries again
		}
	}
}
