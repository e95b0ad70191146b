package lake

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
)

// Keys of a snapshot's summary.
const (
	actionKey  = "tarn.action"
	addedKey   = "tarn.rows-added"
	removedKey = "tarn.rows-removed"
	notePrefix = "tarn.note."
	// restoreKey holds, for an undoable commit, the old values of the properties that it changed.
	restoreKey = "tarn.restore"

	// These two count the rows of all data files, and of all delete files.
	recordsKey = "total-records"
	deletesKey = "total-position-deletes"

	undoneNote = "undoes"
)

// Snapshot is one commit in a table's history.
type Snapshot struct {
	ID          int64             `json:"snapshot_id"`
	Sequence    int64             `json:"sequence"`
	Time        time.Time         `json:"time"`
	Action      string            `json:"action"`
	RowsAdded   int64             `json:"rows_added"`
	RowsRemoved int64             `json:"rows_removed"`
	Undone      bool              `json:"undone"`
	Notes       map[string]string `json:"notes,omitempty"`

	restore string
}

func summarize(current *Table, change *Change, removed map[string]bool) (*table.Summary, error) {
	var added, dropped, records, deletes int64
	count := func(f *File, gain, loss *int64) {
		if f.isDelete() {
			gain = loss
		}
		*gain += f.Rows
	}
	for _, f := range change.Add {
		if f.isDelete() {
			deletes += f.Rows
		}
		if f.isDelete() && slices.ContainsFunc(change.Add, func(own *File) bool { return own.Name == f.target }) {
			added -= f.Rows // those rows never were in the table
			continue
		}
		if rewritten := f.Sequence == 0 && f.Origin().Last > 0; rewritten && f.isDelete() {
			added -= f.Rows // the deletes that it merges count as rows that come back
		} else if rewritten {
			dropped -= f.Rows // they were only rewritten
		} else {
			count(f, &added, &dropped)
		}
		if !f.isDelete() {
			records += f.Rows
		}
	}
	for _, f := range change.Remove {
		if f.isDelete() && removed[f.target] {
			continue
		}
		count(&File{Rows: f.LiveRows(), target: f.target}, &dropped, &added)
	}
	for _, f := range current.Files {
		if !removed[f.Name] {
			records += f.Rows
		}
		for _, d := range f.Deletes {
			if !removed[d.Name] {
				deletes += d.Rows
			}
		}
	}
	s := &table.Summary{Operation: table.OpAppend, Properties: iceberg.Properties{
		actionKey: change.Action, addedKey: fmt.Sprint(added), removedKey: fmt.Sprint(dropped), recordsKey: fmt.Sprint(records), deletesKey: fmt.Sprint(deletes),
	}}
	if len(removed) > 0 || slices.ContainsFunc(change.Add, (*File).isDelete) {
		s.Operation = table.OpOverwrite
	}
	for key, note := range change.Notes {
		s.Properties[notePrefix+key] = note
	}
	if !change.Undoable {
		return s, nil
	}
	restore := map[string]string{}
	for key := range change.properties() {
		restore[key] = current.Properties[key]
	}
	if old := current.Properties[definitionProperty]; change.Def != nil && old != "" {
		restore[definitionProperty] = old
	}
	encoded, err := json.Marshal(restore)
	s.Properties[restoreKey] = string(encoded)
	return s, err
}

// History lists the commits that the table still keeps, newest first.
func (t *Table) History() []Snapshot {
	var history []Snapshot
	undone := map[string]bool{}
	for s := t.metadata.CurrentSnapshot(); s != nil; s = t.parent(s) {
		entry := Snapshot{
			ID: s.SnapshotID, Sequence: s.SequenceNumber, Time: timeOf(s),
			Undone: undone[fmt.Sprint(s.SequenceNumber)], Notes: map[string]string{},
		}
		if s.Summary != nil {
			summary := s.Summary.Properties
			entry.Action, entry.restore = summary.Get(actionKey, string(s.Summary.Operation)), summary[restoreKey]
			entry.RowsAdded, _ = strconv.ParseInt(summary[addedKey], 10, 64) // other engines do not say
			entry.RowsRemoved, _ = strconv.ParseInt(summary[removedKey], 10, 64)
			for key, note := range summary {
				if key, ok := strings.CutPrefix(key, notePrefix); ok {
					entry.Notes[key] = note
				}
			}
		}
		undone[entry.Notes[undoneNote]] = true
		history = append(history, entry)
	}
	return history
}

func (t *Table) parent(s *table.Snapshot) *table.Snapshot {
	if s.ParentSnapshotID == nil {
		return nil
	}
	return t.metadata.SnapshotByID(*s.ParentSnapshotID)
}
