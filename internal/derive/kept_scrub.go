package derive

import (
	"context"
	"maps"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/privacy"
	"tarn/internal/schema"
	"tarn/internal/sketch"
)

// IsDerived reports whether a table can be made again from another.
func IsDerived(t *lake.Table) bool { return t.Properties[definitionProperty] != "" }

// RefreshExisting is Refresh for the derived tables that there are, so that none holds what its source has lost.
func RefreshExisting(ctx context.Context, l *lake.Lake, eng *engine.Engine, table string) error {
	defer l.Lease()()
	r := refresher{lake: l, engine: eng, table: table, days: AllDays}
	source, states, err := r.find(ctx, daily, monthly, sampled)
	switch {
	case err != nil:
	case states[sampled] != nil && (source == nil || source.Def.Roles.User == ""):
		err = l.Drop(ctx, states[sampled].Name)
	case states[sampled] != nil:
		err = r.sample(ctx, 0)
	}
	if err == nil && (states[daily] != nil || states[monthly] != nil) {
		err = r.sketches(ctx)
	}
	if err != nil {
		return err
	}
	return r.mergeKept(ctx)
}

// Scrub says what kept sketches must lose. They have no rows to be made from again.
type Scrub struct {
	// People, if set, lose their hashes, and the sketches by a value that names them.
	People *privacy.Mentions
	// Attribute, if set, picks sketches that go whole.
	Attribute func(string) bool
}

// ScrubKept rewrites the months of a table's kept sketches that hold any of that, and counts the sketches concerned.
func ScrubKept(ctx context.Context, l *lake.Lake, table string, s Scrub, dryRun bool) (changed int64, err error) {
	defer l.Lease()()
	name := table + schema.KeptSketchesSuffix
	_, err = l.Commit(ctx, name, func(t *lake.Table) (*lake.Change, error) {
		months, err := readHoldings(t)
		if changed = 0; err != nil {
			return nil, err
		}
		change := &lake.Change{Action: "scrub", Properties: map[string]string{}}
		for month, held := range months {
			files := t.Partitions(month, month)
			count, err := s.pass(ctx, l, files, func(key, []byte) error { return nil })
			if changed += count; err != nil {
				return nil, err
			} else if count == 0 || dryRun {
				continue
			}
			f, err := writeSketches(l, name, month, func(add rowSink) error {
				_, err := s.pass(ctx, l, files, add)
				return err
			})
			if err != nil {
				return nil, err
			}
			maps.DeleteFunc(held, func(attr string, _ uint32) bool { return attr != everyone && s.Attribute != nil && s.Attribute(attr) })
			if change.Remove, change.Properties[holdingsProperty(month)] = append(change.Remove, files...), ""; f.Rows > 0 {
				change.Add, change.Properties[holdingsProperty(month)] = append(change.Add, f), jsonText(held)
			}
		}
		if len(change.Remove) == 0 {
			return nil, nil
		}
		return change, nil
	})
	return changed, err
}

func (s Scrub) pass(ctx context.Context, l *lake.Lake, files []*lake.File, add rowSink) (count int64, err error) {
	err = eachSketch(ctx, l, files, func(k key, encoded []byte) error {
		left, changed, err := s.apply(k, encoded)
		if changed {
			count++
		}
		if left == nil {
			return err
		}
		return add(k, left)
	})
	return count, err
}

// apply gives what is left of a sketch, or nil.
func (s Scrub) apply(k key, encoded []byte) (left []byte, changed bool, err error) {
	if k.attr != null && (s.Attribute != nil && s.Attribute(k.attr.text()) || k.value != null && s.People.MentionedIn([]byte(k.value.text()))) {
		return nil, true, nil
	} else if s.People == nil {
		return encoded, false, nil
	}
	before, err := sketch.Decode(encoded)
	if err != nil {
		return nil, false, err
	}
	after := sketch.Sketch{Theta: before.Theta, Hashes: slices.DeleteFunc(slices.Clone(before.Hashes), s.People.HasHash)}
	if s.People.HasHash(after.Theta) && len(after.Hashes) > 0 { // theta is the smallest hash that was left out
		after = after.Trim(len(after.Hashes) - 1)
	}
	switch {
	case after.Theta == before.Theta && len(after.Hashes) == len(before.Hashes):
		return encoded, false, nil
	case len(after.Hashes) == 0 && after.Exact(): // its key alone would tell of them
		return nil, true, nil
	}
	return after.Append(nil), true, nil
}
