package lake

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/storage"
)

// Sweep removes the files that no kept snapshot refers to, once they have waited out the grace period and every
// lease. It returns how many it removed.
func (l *Lake) Sweep(ctx context.Context, now time.Time) (int, error) {
	// Listing comes first, so that a file that is committed meanwhile is either unlisted or referenced.
	entries, err := l.listOwn(ctx)
	if err != nil {
		return 0, err
	}
	names, err := l.tablesOf(ctx, entries)
	if err != nil {
		return 0, err
	}
	referenced := map[string]bool{}
	// A damaged table keeps all its files. What earlier sweeps found of them stays on record, for its repair.
	damaged, damage := map[string]bool{}, error(nil)
	for _, name := range names {
		t, err := l.Find(ctx, name)
		if err == nil && t != nil {
			err = t.references(ctx, referenced)
		}
		if unlessDamage(err) != nil {
			return 0, err
		} else if err != nil {
			damaged[fileName(name, "", "")], damage = true, errors.Join(damage, err)
		}
	}
	var known map[string]bool
	if damage != nil {
		if known, err = l.db.Unreferenced(ctx); err != nil {
			return 0, err
		}
	}
	ofDamaged := func(name string) bool { return damaged[path.Dir(path.Dir(name))] }
	var unreferenced []string
	for _, entry := range entries {
		if !referenced[entry.Name] && (known[entry.Name] || !ofDamaged(entry.Name)) {
			unreferenced = append(unreferenced, entry.Name)
		}
	}
	due, err := l.db.Condemn(ctx, unreferenced, isMetadata, now)
	if err != nil {
		return 0, err
	}
	due = slices.DeleteFunc(due, ofDamaged)
	return len(due), errors.Join(damage, l.removeAll(due))
}

// isMetadata picks what every commit leaves behind, and no query reads once it has its table.
func isMetadata(name string) bool {
	return strings.HasSuffix(name, ".metadata.json") || strings.HasSuffix(name, ".avro")
}

// listOwn lists the files of all tables, from a storage that is still this lake's.
func (l *Lake) listOwn(ctx context.Context) ([]storage.Entry, error) {
	if err := l.checkClaim(ctx, storage.Patience); err != nil {
		return nil, err
	}
	entries, err := l.store.List(tablesDir)
	if l.remote != nil { // where another lake's prefix may lie below this one's
		entries = slices.DeleteFunc(entries, func(e storage.Entry) bool {
			return strings.Count(e.Name, "/") != 3 || !slices.Contains([]string{dataDir, metadataDir}, path.Base(path.Dir(e.Name)))
		})
	}
	return entries, err
}

func (l *Lake) removeBelow(store storage.Store, dir string) error {
	entries, err := store.List(dir)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return errors.Join(err, l.removeAll(names))
}

// removeAll takes the names of the tables' files, and of the folder's own.
func (l *Lake) removeAll(names []string) error {
	removers, failed := errgroup.WithContext(context.Background())
	removers.SetLimit(max(1, l.SideBySide(1)/2))
	for i := 0; i < len(names) && failed.Err() == nil; i++ {
		var store storage.Store = l.disk
		if strings.HasPrefix(names[i], tablesDir+"/") {
			store = l.store
		}
		removers.Go(func() error { return storage.Withdraw(store, names[i]) })
	}
	return removers.Wait()
}

// Drop removes a table and its files for good, even if it is too damaged to read. An unknown table is no error.
func (l *Lake) Drop(ctx context.Context, name string) error {
	names, err := l.Tables(ctx)
	if err != nil || !slices.Contains(names, name) {
		return err
	}
	// Only files that the table refers to go now: others may belong to a load that is about to make it anew.
	referenced := map[string]bool{}
	if t, err := l.Find(ctx, name); err == nil && t != nil {
		_ = t.references(ctx, referenced) // the sweep takes what this misses
	}
	if err := l.db.SetDropped(ctx, name, time.Now()); err != nil {
		return err
	}
	if err := l.catalog.Drop(ctx, name); err != nil {
		return err
	}
	l.cache.Delete(name)
	// A REST server may keep its metadata elsewhere.
	maps.DeleteFunc(referenced, func(file string, _ bool) bool { return !strings.HasPrefix(file, fileName(name, "", "")+"/") })
	return errors.Join(l.removeAll(slices.Collect(maps.Keys(referenced))), l.DropIDs(name))
}
