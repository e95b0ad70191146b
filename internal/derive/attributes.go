package derive

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"slices"

	"tarn/internal/engine"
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

// indexWanted adds the columns that audiences have used to the table's indexed ones, unless they have too many values.
// It counts the values of a column once.
func (r refresher) indexWanted(ctx context.Context) error {
	source, states, err := r.find(ctx, daily)
	if err != nil || source == nil || states[daily] == nil {
		return err
	}
	for _, c := range source.Def.Columns {
		if !isWanted(source, states[daily], c) {
			continue
		}
		var values int
		query := fmt.Sprintf("SELECT count(*) FROM (SELECT DISTINCT %s FROM (%s) WHERE %[1]s IS NOT NULL LIMIT %[3]d)",
			engine.Ident(c.Name), source.Relation(source.Files, lake.RelationOptions{Columns: []schema.Column{c}}), schema.MaxIndexedValues+1)
		err := r.engine.Query(ctx, engine.Statement{SQL: query}, func(rows *sql.Rows) error {
			rows.Next()
			return rows.Scan(&values)
		})
		if err == nil {
			err = r.decide(ctx, c, values <= schema.MaxIndexedValues)
		}
		if err != nil {
			return fmt.Errorf("index %s of %s: %w", c.Name, source.Name, err)
		}
	}
	return nil
}

func isWanted(source, sketches *lake.Table, c schema.Column) bool {
	return sketches != nil && sketches.Properties[usePrefix+c.Name] == useWanted && indexable(source.Def, c)
}

func (r refresher) decide(ctx context.Context, c schema.Column, index bool) error {
	table := r.table
	if !index {
		table += schema.SketchesSuffix
	}
	_, err := r.lake.Commit(ctx, table, func(current *lake.Table) (*lake.Change, error) {
		switch {
		case current == nil || index && !indexable(current.Def, c):
			return nil, nil
		case !index:
			return &lake.Change{Action: "note use", Properties: map[string]string{usePrefix + c.Name: useTooVarying}}, nil
		}
		def := current.Def.Clone()
		def.Indexed = append(def.Indexed, c.Name)
		return &lake.Change{Action: "index", Def: def}, nil
	})
	return err
}
