package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"tarn/internal/lake/catalog"
)

// A Wreck is a table whose current metadata or manifests are damaged, and what can be made of it.
type Wreck struct {
	*Damage
	// Hopeless says that no metadata is left. Back says that the last commit is lost.
	Hopeless, Back bool
	// Lost counts the rows of the data files that cannot be told from leftovers any more. Unsure says the same of deletes.
	Lost   int64
	Unsure bool

	damaged string // the metadata file that the catalog names
	state   *Table // without files
	files   map[string]*File
	// deleted has the positions in the data files whose deletes must be written anew.
	deleted map[string][]int64
}

// Harmless reports whether mending loses only the table's history.
func (w *Wreck) Harmless() bool { return !w.Hopeless && !w.Back && w.Lost == 0 && !w.Unsure }

// Inspect reads a table from its files, whatever this process has seen of it. It gives the table, or its wreck, or
// for an unknown table neither.
func (l *Lake) Inspect(ctx context.Context, name string) (*Table, *Wreck, error) {
	current, err := l.catalog.Current(ctx, name)
	if err != nil || current.Location == "" {
		return nil, nil, err
	}
	t, err := l.readTable(name, current, nil)
	damage, damaged := errors.AsType[*Damage](err)
	if !damaged {
		return t, nil, err
	}
	previous, err := l.catalog.Previous(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	best := &Wreck{Hopeless: true}
	for i, pointer := range []catalog.Pointer{current, {Location: previous}} {
		w, err := l.piece(ctx, name, pointer)
		if err != nil {
			return nil, nil, err
		}
		whole := w != nil && w.Lost == 0 && !w.Unsure
		if whole || w != nil && best.Hopeless {
			best, w.Back = w, i > 0
		}
		if whole || previous == "" {
			break
		}
	}
	best.Damage, best.damaged = damage, current.Location
	return nil, best, nil
}

// piece puts a state together from the manifests that can be read. Files that none of them lists fill the gap, if they
// hold exactly as many rows as the snapshot lacks. It gives nil if the metadata itself is damaged.
func (l *Lake) piece(ctx context.Context, name string, pointer catalog.Pointer) (*Wreck, error) {
	t, err := l.readHead(name, pointer)
	if err != nil || t.metadata.CurrentSnapshot() == nil {
		return nil, unlessDamage(err)
	}
	w, snapshot := &Wreck{state: t, files: map[string]*File{}, deleted: map[string][]int64{}}, t.metadata.CurrentSnapshot()
	list, err := l.readManifestList(snapshot.ManifestList)
	complete := err == nil
	for i := 0; i < len(list) && unlessDamage(err) == nil; i++ {
		var m *manifest
		if m, err = t.readManifest(list[i], true); err != nil {
			complete = false
			continue
		}
		for _, f := range m.files {
			w.files[f.Name] = f
		}
	}
	if err := unlessDamage(err); err != nil {
		return nil, err
	}
	total := func(key string) (count int64) {
		if snapshot.Summary != nil {
			count, _ = strconv.ParseInt(snapshot.Summary.Properties[key], 10, 64)
		}
		return count
	}
	stored, err := l.store.List(fileName(name, dataDir, ""))
	if err != nil {
		return nil, err
	}
	strays := w.dropMissing(stored)
	if !complete {
		if err := w.adopt(ctx, strays, total(recordsKey)); err != nil {
			return nil, err
		}
	}
	maps.DeleteFunc(w.files, func(_ string, f *File) bool { return f.isDelete() && w.files[f.target] == nil })
	rows, deletes := w.count()
	w.Lost = max(0, total(recordsKey)-rows)
	w.Unsure = !complete && w.Lost == 0 && deletes != total(deletesKey)
	return w, nil
}

func (w *Wreck) count() (rows, deletes int64) {
	for _, f := range w.files {
		if f.isDelete() {
			deletes += f.Rows
		} else {
			rows += f.Rows
		}
	}
	for _, positions := range w.deleted {
		deletes += int64(len(positions))
	}
	return rows, deletes
}

// Mend commits what is left of a table, without its history. It drops a hopeless one.
func (l *Lake) Mend(ctx context.Context, name string, w *Wreck) error {
	if current, err := l.catalog.Current(ctx, name); err != nil || current.Location != w.damaged {
		return cmp.Or(err, fmt.Errorf("the table %s has changed meanwhile: run `tarn verify` again", name))
	}
	// The number of a lost commit is used again.
	if err := l.DropIDs(name); err != nil {
		return err
	}
	if l.cache.Delete(name); w.Hopeless {
		return l.Drop(ctx, name)
	}
	t := w.state
	change := &Change{
		Action: PurgeAction, Add: slices.Collect(maps.Values(w.files)), Properties: map[string]string{restoredProperty: uniqueName()},
	}
	for target, positions := range w.deleted {
		deletes, err := t.WriteDeletes(w.files[target], positions)
		if err != nil {
			return err
		}
		change.Add = append(change.Add, deletes)
	}
	if w.Back {
		if err := l.catalog.Register(ctx, name, t.pointer.Location, w.damaged); err != nil {
			return err
		}
	}
	return l.tryCommit(context.WithoutCancel(ctx), name, t, change, newSnapshotID())
}
