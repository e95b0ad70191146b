package erase

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"tarn/internal/derive"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

const (
	anonymizeAction = "anonymize"
	// anonymizedProperty has, as JSON, the rules whose old values are gone from everywhere.
	anonymizedProperty = "tarn.anonymized"
)

// Unfinished are those of some rules that a table, which may be nil, may still have old values for.
func Unfinished(t *lake.Table, rules []schema.Anonymization) []schema.Anonymization {
	var done []schema.Anonymization
	if t != nil {
		_ = json.Unmarshal([]byte(t.Properties[anonymizedProperty]), &done) // without it, none is
	}
	return slices.DeleteFunc(slices.Clone(rules), func(a schema.Anonymization) bool { return slices.Contains(done, a) })
}

// FinishAnonymizing follows a change of a table's rules, which has rewritten its rows. It takes the old values out of
// the rejects, the other companions and all their histories.
func (e *Eraser) FinishAnonymizing(ctx context.Context, table string) (notes []string, err error) {
	t, err := e.Lake.Table(ctx, table)
	if err != nil {
		return nil, err
	}
	rules, done := t.Def.Declared.Anonymize, ""
	if len(rules) > 0 {
		encoded, _ := json.Marshal(rules) // they are text
		done = string(encoded)
	}
	if done == t.Properties[anonymizedProperty] {
		return nil, nil
	}
	if len(Unfinished(t, rules)) > 0 {
		if notes, err = e.anonymizeCompanions(ctx, t); err != nil {
			return nil, err
		}
	}
	defer e.Lake.Lease()()
	_, err = e.Lake.Commit(ctx, table, func(now *lake.Table) (*lake.Change, error) {
		if now == nil || !slices.Equal(now.Def.Declared.Anonymize, rules) { // a later apply finishes its own
			return nil, nil
		}
		return &lake.Change{Action: anonymizeAction, Properties: map[string]string{anonymizedProperty: done}}, nil
	})
	return notes, err
}

func (e *Eraser) anonymizeCompanions(ctx context.Context, t *lake.Table) (notes []string, err error) {
	screen, err := e.Lake.Privacy().Anonymizer(ctx, t.Def)
	if err != nil {
		return nil, err
	}
	isOwn := func(other *lake.Table) bool { return ownerOf(other.Name) == t.Name }
	tables, err := e.tables(ctx)
	if err != nil || t.Sequence() == 1 && len(t.Files) == 0 && !slices.ContainsFunc(tables, func(other *lake.Table) bool { return other.Name != t.Name && isOwn(other) }) {
		return nil, err // it is new
	}
	if err := e.awaitOthers(ctx); err != nil {
		return nil, err
	}
	r := e.newRewriter(func(companion *lake.Table, columns []schema.Column) editor {
		if isRejects(companion.Name) {
			return screenRejects(screen.Fork(), columns)
		}
		return screenColumns(screen.Fork(), columns)
	})
	if tables, err = e.tables(ctx); err != nil {
		return nil, err
	}
	for _, companion := range tables {
		if companion.Name != t.Name && isOwn(companion) && hasOwnRows(companion) {
			tally, changed, err := r.rewrite(ctx, companion.Name, anonymizeAction)
			if err != nil {
				return nil, err
			} else if changed {
				notes = append(notes, fmt.Sprintf("anonymized %d row(s) of %s", tally.Edited, companion.Name))
			}
		}
	}
	dropped, err := derive.ScrubKept(ctx, e.Lake, t.Name, derive.Scrub{Attribute: func(name string) bool {
		c, _ := t.Def.Column(name)
		c.Name = name
		return screen.Treatment(c) != ""
	}}, false)
	if dropped > 0 {
		notes = append(notes, fmt.Sprintf("dropped %d kept sketch(es) that were by an anonymized column", dropped))
	}
	if err == nil {
		err = e.refresh(ctx, t.Name)
	}
	if err == nil {
		_, _, err = e.purge(ctx, isOwn)
	}
	return notes, err
}
