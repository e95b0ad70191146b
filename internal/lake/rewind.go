package lake

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// These name the commits that give rows their persons, and their attributed values. Such links are made again by
// themselves, so an undo takes back those that are in its way.
const (
	LinkAction      = "link"
	AttributeAction = "attribute"
)

// unlinkedNote lists those that an undo has taken back.
const unlinkedNote = "unlinks"

// takeBack turns files, which are by name, into what they would be without a commit. It reports false if rows of that
// commit have been changed or compacted since.
func (t *Table) takeBack(files map[string]*File, commit Snapshot) (bool, error) {
	snapshot := t.metadata.SnapshotByID(commit.ID)
	before, err := t.filesAt(t.parent(snapshot))
	if err != nil {
		return false, err
	}
	after, err := t.filesAt(snapshot)
	if err != nil {
		return false, err
	}
	for name := range after {
		if before[name] == nil {
			if files[name] == nil {
				return false, nil
			}
			delete(files, name)
		}
	}
	for name, f := range before {
		if after[name] == nil {
			files[name] = f
		}
	}
	for _, f := range files {
		if f.isDelete() && files[f.target] == nil {
			return false, nil
		}
	}
	return true, nil
}

// linksSince lists the link commits after one that no undo has taken back, newest first.
func (t *Table) linksSince(commit Snapshot) (links []Snapshot) {
	var undone []string
	for _, s := range t.History() {
		undone = append(undone, strings.Fields(s.Notes[unlinkedNote])...)
		if s.Sequence > commit.Sequence && (s.Action == LinkAction || s.Action == AttributeAction) && !slices.Contains(undone, fmt.Sprint(s.Sequence)) {
			links = append(links, s)
		}
	}
	return links
}

// rewind gives a change the files that undo a commit. It returns the files that are left then, by name.
func (t *Table) rewind(change *Change, commit Snapshot) (map[string]*File, error) {
	now, err := t.filesAt(t.metadata.CurrentSnapshot())
	if err != nil {
		return nil, err
	}
attempts:
	for _, links := range [][]Snapshot{nil, t.linksSince(commit)} {
		files := maps.Clone(now)
		for _, s := range append(slices.Clone(links), commit) {
			if ok, err := t.takeBack(files, s); err != nil {
				return nil, err
			} else if !ok {
				continue attempts
			}
		}
		for _, s := range links {
			change.Notes[unlinkedNote] = strings.TrimSpace(fmt.Sprint(change.Notes[unlinkedNote], " ", s.Sequence))
			change.Properties[restoredProperty] = fmt.Sprint(t.Sequence())
		}
		change.Add, change.Remove = beyond(files, now), beyond(now, files)
		return files, nil
	}
	return nil, fmt.Errorf("commit %d of %s cannot be undone: its rows have been changed or compacted since", commit.Sequence, t.Name)
}

// beyond lists the files that others lack.
func beyond(files, others map[string]*File) (list []*File) {
	for name, f := range files {
		if others[name] == nil {
			list = append(list, f)
		}
	}
	return list
}

// UndoneFiles are the data files that an undo of the commit would remove. It fails if its rows have changed.
func (t *Table) UndoneFiles(commit Snapshot) ([]*File, error) {
	if last, ok := t.LastUndoable(); !ok || last.ID != commit.ID {
		return nil, nil // Undo refuses it
	}
	change, err := t.inverse(commit)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(change.Remove, (*File).isDelete), nil
}

// Restored changes whenever an undo brings back files of earlier commits.
func (t *Table) Restored() string { return t.Properties[restoredProperty] }
