package derive

import (
	"context"
	"maps"
	"slices"

	"tarn/internal/engine"
	"tarn/internal/lake"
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
	// Hashes are those of users, in order.
	Hashes []uint64
	// Attribute and Value, if set, pick the sketches that go whole.
	Attribute, Value func(string) bool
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

func (s Scrub) pass(ctx context.Context, l *lake.Lake, files []*lake.File, add rowSink) (changed int64, err error) {
	err = eachSketch(ctx, l, files, func(k key, encoded []byte) error {
		if k.attr != null && (s.Attribute != nil && s.Attribute(k.attr.text()) || s.Value != nil && k.value != null && s.Value(k.value.text())) {
			changed++
			return nil
		}
		before, err := sketch.Decode(encoded)
		if err != nil {
			return err
		}
		after := before.Except(sketch.Of(s.Hashes))
		if slices.Contains(s.Hashes, after.Theta) && len(after.Hashes) > 0 { // theta is the smallest hash that was left out
			after = after.Trim(len(after.Hashes) - 1)
		}
		if after.Theta == before.Theta && len(after.Hashes) == len(before.Hashes) {
			return add(k, encoded)
		}
		if changed++; len(after.Hashes) == 0 && after.Exact() { // its key alone would tell of them
			return nil
		}
		return add(k, after.Append(nil))
	})
	return changed, err
}
