package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"tarn/internal/schema"
)

const (
	keptSnapshots  = 100
	commitAttempts = 200
	commitPause    = 20 * time.Millisecond
)

// Change is what one commit does to a table.
type Change struct {
	// Action names the commit in the table's history, such as "load".
	Action string
	// Undoable offers the commit to Undo.
	Undoable bool
	// Def is the table's new definition, with field ids. It is needed for a new table; nil keeps the old one.
	Def *schema.Table
	// Add and Remove hold data files and delete files. A data file takes its deletes with it.
	Add, Remove []*File
	// Properties are set on the table. An empty value removes one.
	Properties map[string]string
	// Attachments are set as properties too, and keep the files that they name; see Attach.
	Attachments map[string][]string
	// Notes are kept with the snapshot, for the table's history.
	Notes map[string]string
}

// ErrOutdated is for a plan that has waited and finds that the table has changed meanwhile. Commit calls it again.
var ErrOutdated = errors.New("the table has changed")

// Commit is the only way in which a table changes. It calls plan with the table's current state, which is nil for a
// table that does not exist, and commits the change if the table still has that state. If not, it calls plan again,
// so plan must check anew all that it relies on: positions, the files it removes, and their deletes. A nil change
// commits nothing. Commit returns the state after the change, or a later one.
//
// After an error the change may have happened all the same, so its files must be left to the sweep.
func (l *Lake) Commit(ctx context.Context, name string, plan func(*Table) (*Change, error)) (*Table, error) {
	turn, _ := l.commits.LoadOrStore(name, &sync.Mutex{})
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	current, err := l.Find(ctx, name)
	for attempt := 1; err == nil; attempt++ {
		change, err := plan(current)
		if errors.Is(err, ErrOutdated) {
			if current, err = l.Find(ctx, name); err != nil {
				return nil, err
			}
			continue
		}
		if change == nil || err != nil {
			return current, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		// From here on the outcome must be known, so an interrupt waits.
		ctx := context.WithoutCancel(ctx)
		id := newSnapshotID()
		failure := l.tryCommit(ctx, name, current, change, id)
		next, err := l.Find(ctx, name)
		switch {
		case err != nil:
			return nil, cmp.Or(failure, err)
		case failure == nil || next != nil && next.metadata.SnapshotByID(id) != nil:
			l.hintManifests(ctx, next)
			return next, nil
		case sameState(current, next) || attempt >= commitAttempts:
			// The catalog's errors do not tell a conflict from a fault, but the table's state does.
			return nil, fmt.Errorf("commit to %s: %w", name, failure)
		}
		time.Sleep(rand.N(commitPause))
		if current, err = l.Find(ctx, name); err != nil {
			return nil, err
		}
	}
	return nil, err
}

func newSnapshotID() int64 { return rand.Int64N(1<<63-1) + 1 }

func sameState(a, b *Table) bool {
	return a == b || a != nil && b != nil && a.pointer == b.pointer
}

// tryCommit always adds a snapshot, even for properties alone, so that one requirement fences every kind of change.
func (l *Lake) tryCommit(ctx context.Context, name string, current *Table, change *Change, id int64) error {
	if l.db == nil {
		return fmt.Errorf("there is no lake in %s", l.Path(""))
	}
	base, requirements, updates, err := l.startCommit(name, current, change)
	if err != nil {
		return err
	}
	staged, updates, err := stage(base, updates, change.Add)
	if err != nil {
		return err
	}
	w := snapshotWriter{lake: l, table: name, id: id, sequence: base.LastSequenceNumber() + 1, metadata: staged}
	if current == nil {
		current = &Table{}
	} else if base.CurrentSnapshot() != nil {
		w.parent = &current.SnapshotID
	}
	w.mergeAll, w.purge = change.Action == SettleAction, change.Action == PurgeAction
	removed, err := l.checkFiles(ctx, current, change)
	if err != nil {
		return err
	}
	list, err := w.write(current.manifests, change.Add, removed)
	if err != nil {
		return err
	}
	summary, err := summarize(current, change, removed)
	if err != nil {
		return err
	}
	updates = append(updates,
		table.NewAddSnapshotUpdate(&table.Snapshot{
			SnapshotID: id, ParentSnapshotID: w.parent, SequenceNumber: w.sequence, ManifestList: list, Summary: summary,
			TimestampMs: max(time.Now().UnixMilli(), base.LastUpdatedMillis()), SchemaID: &staged.CurrentSchema().ID,
		}),
		table.NewSetSnapshotRefUpdate(table.MainBranch, id, table.BranchRef, 0, 0, 0))
	expired := current.expired(base, change)
	if w.purge {
		expired = snapshotIDs(base)
	}
	if len(expired) > 0 {
		updates = append(updates, table.NewRemoveSnapshotsUpdate(expired, false))
	}
	if err := l.fence(ctx, name); err != nil {
		return err
	}
	return l.catalog.Commit(ctx, name, requirements, updates)
}

// startCommit gives the metadata that a commit builds on, what it requires, and all its updates but the snapshot.
func (l *Lake) startCommit(name string, current *Table, change *Change) (base table.Metadata, requirements []table.Requirement, updates []table.Update, err error) {
	set, unset := iceberg.Properties{}, []string{}
	if current == nil {
		requirements = []table.Requirement{table.AssertCreate()}
		updates = []table.Update{table.NewAssignUUIDUpdate(uuid.New())}
		maps.Copy(set, newTableProperties)
		if base, err = table.NewMetadata(iceberg.NewSchema(0), nil, table.UnsortedSortOrder, "", nil); err != nil {
			return nil, nil, nil, err
		}
	} else {
		base = current.metadata
		requirements = []table.Requirement{table.AssertTableUUID(base.TableUUID()), table.AssertRefSnapshotID(table.MainBranch, &current.SnapshotID)}
	}
	if change.Def != nil {
		definition, err := define(current, change.Def, l.catalog.WritesMetadata())
		if err != nil {
			return nil, nil, nil, err
		}
		updates = append(updates, definition...)
	}
	for key, value := range change.properties() {
		if value == "" {
			unset = append(unset, key)
		} else {
			set[key] = value
		}
	}
	// Setting the location each time lets a moved lake take root.
	return base, requirements, append(updates,
		table.NewSetLocationUpdate(l.tableLocation(name)), table.NewSetPropertiesUpdate(set), table.NewRemovePropertiesUpdate(unset)), nil
}

var newTableProperties = iceberg.Properties{
	"write.parquet.compression-codec":      "zstd",
	"write.metadata.previous-versions-max": "10",
	// Spark's vectorized reader knows Parquet's delta encodings only in recent versions of Iceberg.
	"read.parquet.vectorization.enabled": "false",
}

// checkFiles refuses a change that would lose or double rows, and returns the names of all files that it removes.
func (l *Lake) checkFiles(ctx context.Context, current *Table, change *Change) (map[string]bool, error) {
	live := map[string]*File{}
	for _, f := range current.Files {
		live[f.Name] = f
		for _, d := range f.Deletes {
			live[d.Name] = d
		}
	}
	removed := map[string]bool{}
	for _, f := range change.Remove {
		now := live[f.Name]
		if now == nil || OriginOf(now) != OriginOf(f) {
			return nil, fmt.Errorf("the file %s has changed since it was read", f.Name)
		}
		removed[f.Name] = true
		for _, d := range now.Deletes {
			removed[d.Name] = true
		}
	}
	for _, f := range change.Add {
		if live[f.Name] != nil {
			return nil, fmt.Errorf("the file %s is in the table already", f.Name)
		}
		live[f.Name] = f
	}
	for _, f := range change.Add {
		if f.isDelete() && (live[f.target] == nil || removed[f.target]) {
			return nil, fmt.Errorf("the file %s, which rows are deleted from, is no longer in the table", f.target)
		}
	}
	// A process that slept through its lease may have lost files to a sweep.
	checks, ctx := errgroup.WithContext(ctx)
	checks.SetLimit(l.SideBySide(1))
	for _, f := range change.Add {
		checks.Go(func() error { return l.exists(ctx, f.Name) })
	}
	return removed, checks.Wait()
}

func expiredSnapshots(metadata table.Metadata) (ids []int64) {
	snapshots := inOrder(metadata.Snapshots())
	for _, s := range snapshots[:max(0, len(snapshots)+1-keptSnapshots)] {
		ids = append(ids, s.SnapshotID)
	}
	return ids
}
