package lake

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/iceberg-go/table"

	"tarn/internal/storage"
)

// PurgeAction names the commit that leaves a table without a past.
const PurgeAction = "purge"

// HasPast reports whether the table's history may hold anything that its files do not.
func (t *Table) HasPast() bool {
	history := t.History()
	if len(history) == 0 {
		return false
	}
	oldest := history[len(history)-1]
	return oldest.Sequence > 1 && oldest.Action != PurgeAction || slices.ContainsFunc(t.metadata.Snapshots(), func(s table.Snapshot) bool {
		return s.Summary == nil || s.Summary.Operation != table.OpAppend
	})
}

// Purge expires all of a table's snapshots, and writes the manifests anew that still list removed files with their
// bounds. It also voids the id index. SweepNow then removes the files.
func (l *Lake) Purge(ctx context.Context, name string) error {
	_, err := l.Commit(ctx, name, func(t *Table) (*Change, error) {
		if t == nil {
			return nil, nil
		}
		return &Change{Action: PurgeAction, Properties: map[string]string{restoredProperty: fmt.Sprint(t.Sequence())}}, nil
	})
	return err
}

func snapshotIDs(metadata table.Metadata) (ids []int64) {
	for _, s := range metadata.Snapshots() {
		ids = append(ids, s.SnapshotID)
	}
	return ids
}

// SweepNow is Sweep without the grace period: it waits for the work that is under way instead. It also takes the old
// metadata and id indexes of purged tables, and what dead processes have left in the scratch folder. The caller must
// hold no lease.
func (l *Lake) SweepNow(ctx context.Context, slow func()) (removed int, err error) {
	began := time.Now()
	entries, err := l.listOwn(ctx)
	if err != nil {
		return 0, err
	}
	runs, err := l.disk.List(idsDir)
	if err != nil {
		return 0, err
	}
	entries = append(entries, runs...)
	// Whoever wrote a listed file then has committed it or given it up.
	if err := l.AwaitLeases(ctx, slow); err != nil {
		return 0, err
	}
	needed, err := l.neededNow(ctx, entries)
	if err != nil {
		return 0, err
	}
	// And nobody reads a state that is older than those just seen.
	if err := l.AwaitLeases(ctx, slow); err != nil {
		return 0, err
	}
	scratch, err := l.disk.List(storage.ScratchDir)
	if err != nil {
		return 0, err
	}
	var due []string
	for _, entry := range append(entries, slices.DeleteFunc(scratch, func(e storage.Entry) bool { return !e.Modified.Before(began) })...) {
		if !needed[entry.Name] {
			due = append(due, entry.Name)
		}
	}
	return len(due), l.removeAll(due)
}

func (l *Lake) neededNow(ctx context.Context, entries []storage.Entry) (map[string]bool, error) {
	defer l.Lease()()
	names, err := l.tablesOf(ctx, entries)
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for _, name := range names {
		t, err := l.Find(ctx, name)
		if err != nil {
			return nil, err
		} else if t == nil {
			continue
		}
		runs, _, err := t.idRuns()
		if err == nil {
			err = t.references(ctx, needed)
		}
		if err != nil {
			return nil, err
		}
		for _, own := range runs {
			for _, run := range own {
				needed[run.Name] = true
			}
		}
		if slices.ContainsFunc(t.History(), func(s Snapshot) bool { return s.Action == PurgeAction }) {
			for previous := range t.metadata.PreviousFiles() {
				delete(needed, nameAt(previous.MetadataFile))
			}
		}
	}
	return needed, nil
}
