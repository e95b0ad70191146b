package derive

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"tarn/internal/lake"
	"tarn/internal/schema"
)

// keeper gathers sketches for a kept table as sorted files, and adds them all in one commit.
type keeper struct {
	lake  *lake.Lake
	table string // the kept one
	zone  string
	runs  map[int32][]*lake.File // by month, like held
	held  map[int32]holdings
}

func newKeeper(l *lake.Lake, table, zone string) *keeper {
	return &keeper{lake: l, table: table + schema.KeptSketchesSuffix, zone: zone, runs: map[int32][]*lake.File{}, held: map[int32]holdings{}}
}

func (k *keeper) hold(month int32, attr string, days uint32) {
	if k.held[month] == nil {
		k.held[month] = holdings{}
	}
	k.held[month][attr] |= days
}

// writeRun writes the rows that fill gives, which ascend and have distinct keys.
func (k *keeper) writeRun(month int32, fill func(add rowSink) error) error {
	f, err := writeSketches(k.lake, k.table, month, fill)
	if err == nil && f.Rows > 0 {
		k.runs[month] = append(k.runs[month], f)
	} else if err == nil {
		k.lake.Discard(f)
	}
	return err
}

// mergeRuns leaves one run for a month.
func (k *keeper) mergeRuns(ctx context.Context, month int32) error {
	for runs := k.runs[month]; len(runs) > 1; runs = k.runs[month] {
		n := min(len(runs), maxMergedFiles)
		merged, err := mergeFiles(ctx, k.lake, k.table, runs[:n])
		if err != nil {
			return err
		}
		k.lake.Discard(runs[:n]...)
		k.runs[month] = append(runs[n:], merged)
	}
	return nil
}

// commit merges each month with what the table has of it. So a key has one row, and a repeat changes no sketch.
func (k *keeper) commit(ctx context.Context) error {
	for month := range k.runs {
		if err := k.mergeRuns(ctx, month); err != nil {
			return err
		}
	}
	runs := k.runs
	k.runs = nil // what a commit was offered, only the sweep may remove
	_, err := k.lake.Commit(ctx, k.table, func(current *lake.Table) (*lake.Change, error) {
		if len(runs) == 0 {
			return nil, nil
		}
		change := &lake.Change{Action: "keep", Properties: map[string]string{}}
		if current == nil {
			change.Def = sketchesDef.Clone()
			change.Def.Timezone = k.zone
		}
		before, err := readHoldings(current)
		if err != nil {
			return nil, err
		}
		for month, files := range runs {
			f, held := files[0], maps.Clone(k.held[month])
			if before[month] != nil {
				old := current.Partitions(month, month)
				if f, err = mergeFiles(ctx, k.lake, k.table, slices.Concat(old, files)); err != nil {
					return nil, err
				}
				change.Remove = append(change.Remove, old...)
			}
			for attr, days := range before[month] {
				held[attr] |= days
			}
			change.Add, change.Properties[holdingsProperty(month)] = append(change.Add, f), jsonText(held)
		}
		return change, nil
	})
	return err
}

// close removes the files that no commit was offered.
func (k *keeper) close() {
	for _, files := range k.runs {
		k.lake.Discard(files...)
	}
}

// mergeKept derives whole months from the kept days, so that a long range reads few sketches.
func (r refresher) mergeKept(ctx context.Context) error {
	_, states, err := r.find(ctx, keptMonthly, kept)
	source := states[kept]
	if err != nil || source == nil && states[keptMonthly] == nil {
		return err
	} else if source == nil {
		return r.lake.Drop(ctx, states[keptMonthly].Name)
	}
	target, months := mergedTarget(source), map[int32][]*lake.File{}
	for _, f := range source.Files {
		months[f.Partition] = source.Partitions(f.Partition, f.Partition)
	}
	r.crew.Nodes = 0 // merging is quick
	return r.follow(ctx, source, months, func(u Update) error {
		f, err := writeSketches(r.lake, target.Name, u.Partition, func(add rowSink) error {
			month, first := folder{emit: add}, firstDay(u.Partition)
			return cmp.Or(eachSketch(ctx, r.lake, u.Read, func(k key, encoded []byte) error {
				k.day = first
				return month.add(k, encoded)
			}), month.flush())
		})
		if err == nil {
			u.Files = []*lake.File{f}
			_, err = target.Commit(ctx, r.lake, source, []Update{u})
		}
		return err
	}, follower{target, states[keptMonthly]})
}
