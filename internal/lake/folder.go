package lake

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"tarn/internal/storage"
)

// OwnFolder reports whether each node may have a folder of its own, which no other process tidies.
func (l *Lake) OwnFolder() bool { return l.Shared() && l.Remote() }

// TidyFolder is TidyIDs for every table that this folder has an index of. It removes those of dropped tables.
func (l *Lake) TidyFolder(ctx context.Context) error {
	entries, err := l.disk.List(idsDir)
	var names []string
	for _, entry := range entries {
		if !strings.HasSuffix(entry.Name, idDraft) { // which may be of a table's first load
			names = append(names, path.Base(path.Dir(entry.Name)))
		}
	}
	for _, name := range slices.Compact(names) {
		t, failure := l.Find(ctx, name)
		if t != nil {
			failure = t.TidyIDs(ctx)
		} else if failure == nil {
			failure = l.DropIDs(name)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// SweepFolder does in this folder what another node's SweepNow, which began at some time, has done in its own.
func (l *Lake) SweepFolder(ctx context.Context, began time.Time) error {
	scratch, scratchErr := l.disk.List(storage.ScratchDir)
	ids, err := l.disk.List(idsDir)
	var due []string
	for _, entry := range append(scratch, slices.DeleteFunc(ids, func(e storage.Entry) bool { return !strings.HasSuffix(e.Name, idDraft) })...) {
		if entry.Modified.Before(began) {
			due = append(due, entry.Name)
		}
	}
	return errors.Join(scratchErr, err, l.removeAll(due), l.TidyFolder(ctx), l.ClearCache())
}
