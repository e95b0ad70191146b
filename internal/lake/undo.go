package lake

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"tarn/internal/schema"
)

// LastUndoable is the commit that Undo would take back.
func (t *Table) LastUndoable() (Snapshot, bool) {
	for _, s := range t.History() {
		if s.restore != "" && !s.Undone {
			return s, true
		}
	}
	return Snapshot{}, false
}

// Undo takes back the table's last undoable commit, which must be the given one. It does so by a commit of its own,
// so rows that arrived in other ways since then stay.
func (l *Lake) Undo(ctx context.Context, name string, id int64) (*Table, error) {
	return l.Commit(ctx, name, func(t *Table) (*Change, error) {
		if t != nil {
			if last, ok := t.LastUndoable(); ok && last.ID == id {
				return t.inverse(last)
			}
		}
		return nil, fmt.Errorf("the table %s has changed meanwhile: see `tarn table history %[1]s`", name)
	})
}

func (t *Table) inverse(commit Snapshot) (*Change, error) {
	change := &Change{Action: "undo", Notes: map[string]string{undoneNote: fmt.Sprint(commit.Sequence)}}
	if err := json.Unmarshal([]byte(commit.restore), &change.Properties); err != nil {
		return nil, err
	}
	if commit.RowsRemoved > 0 {
		change.Properties[restoredProperty] = fmt.Sprint(t.Sequence())
	}
	snapshot := t.metadata.SnapshotByID(commit.ID)
	parent := t.parent(snapshot)
	if parent == nil && snapshot.ParentSnapshotID != nil {
		return nil, fmt.Errorf("commit %d of %s is too old to undo: a table keeps its last %d", commit.Sequence, t.Name, keptSnapshots)
	}
	left, err := t.rewind(change, commit)
	if err != nil {
		return nil, err
	}
	before, err := t.filesAt(parent)
	if err != nil {
		return nil, err
	}
	later := beyond(left, before)
	definition, redefined := change.Properties[definitionProperty]
	delete(change.Properties, definitionProperty)
	if !redefined {
		return change, nil
	}
	schemas := t.metadata.Schemas()
	fields := schemas[slices.IndexFunc(schemas, func(s *iceberg.Schema) bool { return s.ID == *parent.SchemaID })]
	def, err := decodeDefinition(fields, definition)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(def.Declared, t.Def.Declared) {
		// What was declared since then stays, and with it the columns. Only the commit's misfits go.
		change.Def = t.Def.Clone()
		for i := range change.Def.Columns {
			c := &change.Def.Columns[i]
			if !slices.ContainsFunc(later, func(f *File) bool { return !f.isDelete() }) {
				old, _ := def.Column(c.Name) // a column that the commit added had none
				c.Misfits = old.Misfits
			}
		}
		return change, t.checkReadable(change.Add, def, commit)
	}
	if len(later) > 0 { // their rows may use the columns that the commit added, so those stay
		return change, t.checkReadable(change.Add, def, commit)
	}
	change.Def = def
	return change, nil
}

// checkReadable refuses to bring back files whose columns have since been widened.
func (t *Table) checkReadable(files []*File, old *schema.Table, commit Snapshot) error {
	for _, c := range old.Columns {
		if i := t.Def.Index(c.Name); i >= 0 && t.Def.Columns[i].ID == c.ID {
			continue
		}
		if slices.ContainsFunc(files, func(f *File) bool { return f.Stats(c.ID).Nulls < f.Rows }) {
			return fmt.Errorf("commit %d of %s cannot be undone: it widened the column %s, and later rows rely on that", commit.Sequence, t.Name, c.Name)
		}
	}
	return nil
}

// filesAt holds a snapshot's data and delete files by name.
func (t *Table) filesAt(s *table.Snapshot) (map[string]*File, error) {
	byName := map[string]*File{}
	if s == nil {
		return byName, nil
	}
	manifests, err := t.readManifests(s.ManifestList, t)
	if err != nil {
		return nil, err
	}
	files, err := liveFiles(manifests, t.Def.Partition)
	for _, f := range files {
		byName[f.Name] = f
		for _, d := range f.Deletes {
			byName[d.Name] = d
		}
	}
	return byName, err
}
