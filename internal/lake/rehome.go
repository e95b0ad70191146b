package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go/table"
)

const (
	rehomeAction   = "relocate"
	rehomeAttempts = 20
)

// TakeRoot mends the metadata of a lake whose folder was copied or moved. Tarn itself does not need that, but other
// engines would read the old folder. Where there is nothing to do, it costs one look-up in the database.
func (l *Lake) TakeRoot(ctx context.Context) error {
	if l.db == nil || l.Remote() {
		return nil
	}
	settled, err := l.db.Settled(ctx)
	if err != nil || settled == l.Root() || sameFolder(settled, l.Root()) {
		return err
	}
	names, err := l.Tables(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, damaged := l.Find(ctx, name); damaged == nil { // whoever reads a damaged table is told
			err = cmp.Or(err, l.Rehome(ctx, name))
		}
	}
	if err != nil {
		return err
	}
	return l.db.SetSettled(ctx, l.Root())
}

func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// Rehome mends one table, if it names any other root than the lake's.
func (l *Lake) Rehome(ctx context.Context, name string) error {
	if t, err := l.Find(ctx, name); err != nil || t == nil || t.atHome() {
		return err
	}
	defer l.Lease()()
	turn := l.Turn(strings.ToLower(name) + Rewrites)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return err
	}
	r := &relocation{to: l}
	for attempt := 1; ; attempt++ {
		t, err := l.Find(ctx, name)
		if err != nil || t == nil || t.atHome() {
			return err
		}
		// A snapshot of its own makes the commits that were planned on the old files plan again.
		r.from = t
		summary, err := summarize(t, &Change{Action: rehomeAction}, nil)
		if err != nil {
			return err
		}
		fence := *t.metadata.CurrentSnapshot()
		fence.SnapshotID, fence.ParentSnapshotID, fence.SequenceNumber = newSnapshotID(), &t.SnapshotID, t.metadata.LastSequenceNumber()+1
		fence.TimestampMs, fence.Summary = max(time.Now().UnixMilli(), fence.TimestampMs), summary
		err = l.replay(ctx, r, append(inOrder(t.metadata.Snapshots()), fence), t.pointer.Location)
		if err == nil {
			return nil
		} else if !errors.Is(err, table.ErrCommitFailed) || attempt == rehomeAttempts {
			return fmt.Errorf("point the table %s at %s: %w", name, l.Root(), err)
		}
	}
}

func (t *Table) atHome() bool {
	home := t.lake.location(fileName(t.Name, "", "")) + "/"
	away := func(location string) bool { return !strings.HasPrefix(location, home) }
	return !slices.ContainsFunc(t.metadata.Snapshots(), func(s table.Snapshot) bool { return away(s.ManifestList) }) &&
		!slices.ContainsFunc(t.manifests, func(m *manifest) bool {
			return away(m.FilePath()) || slices.ContainsFunc(m.files, func(f *File) bool { return away(f.entry.location) })
		})
}
