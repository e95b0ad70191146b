package ingest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/klauspost/compress/gzip"

	"tarn/internal/lake"
	"tarn/internal/source"
)

const (
	ledgerKey = "ledger"
	// maxSegments is how many files a ledger may have before a commit writes it anew as one.
	maxSegments = 16
)

// entry says that some content of a path is in the table.
type entry struct {
	Path string `json:"path"`
	source.Identity
	Size  int64  `json:"size"`
	Stamp string `json:"stamp,omitempty"`
	// Lines is how many to skip if the file grows. Open says that the last of them had no end.
	Lines int64 `json:"lines"`
	Open  bool  `json:"open,omitempty"`
	// Held says that the content ends with an unfinished record, which is not among the lines and not in the table.
	Held bool `json:"held,omitempty"`
	// Date is one of the file's that tells whether days or months come first.
	Date string `json:"date,omitempty"`
	// Reading is a hash of the settings that the file was read with.
	Reading string `json:"reading"`
	// Appended says that the table also has rows of other content of this path.
	Appended bool `json:"appended,omitempty"`
	// Continues is the hash of another path's content that this starts with, and whose rows it relies on.
	Continues string `json:"continues,omitempty"`
	// Clashed says that its load set rows aside for their known ids, which an upsert would take.
	Clashed bool `json:"clashed,omitempty"`
	// Replaces voids the path's earlier entries.
	Replaces bool `json:"replaces,omitempty"`
}

// key tells content that is in the table whole from the same with a record held back.
func (e entry) key() string {
	if e.Held {
		return e.Hash + " held"
	}
	return e.Hash
}

// ledger is the files that a table has loaded. A commit carries it together with their rows.
type ledger struct {
	segments []string
	byPath   map[string][]entry
	byHash   map[string]entry
	sizes    map[int64]bool
}

// readLedger reads a table's ledger, unless it is the same as known. Both may be nil.
func readLedger(t *lake.Table, known *ledger) (*ledger, error) {
	if known != nil && slices.Equal(known.segments, t.Attachments(ledgerKey)) {
		return known, nil
	}
	l := &ledger{segments: t.Attachments(ledgerKey), byPath: map[string][]entry{}, byHash: map[string]entry{}, sizes: map[int64]bool{}}
	for _, name := range l.segments {
		entries, err := readSegment(t, name)
		if err != nil {
			return nil, fmt.Errorf("read %s, a ledger of the files in %s: %w", name, t.Name, err)
		}
		for _, e := range entries {
			if e.Replaces {
				delete(l.byPath, e.Path)
			}
			l.byPath[e.Path] = append(l.byPath[e.Path], e)
		}
	}
	for _, entries := range l.byPath {
		for _, e := range entries {
			l.byHash[e.key()], l.sizes[e.Size] = e, true
		}
	}
	return l, nil
}

func readSegment(t *lake.Table, name string) (entries []entry, err error) {
	content, err := t.ReadAttachment(name)
	if err != nil {
		return nil, err
	}
	text, err := gzip.NewReader(bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	return entries, json.NewDecoder(text).Decode(&entries)
}

// startOf is the entry, of any path, that has taken the most of some content.
func (l *ledger) startOf(content source.Identity) (entry, bool) {
	if e, ok := l.byHash[content.Hash]; ok {
		return e, true
	}
	e, ok := l.byHash[entry{Identity: content, Held: true}.key()]
	return e, ok
}

// last is the latest entry of a path, or the zero entry.
func (l *ledger) last(path string) entry {
	if entries := l.byPath[path]; len(entries) > 0 {
		return entries[len(entries)-1]
	}
	return entry{}
}

// continued reports whether another path goes on from an entry's content.
func (l *ledger) continued(start entry) bool {
	for _, entries := range l.byPath {
		if slices.ContainsFunc(entries, func(e entry) bool { return e.Continues == start.Hash }) {
			return true
		}
	}
	return false
}

// beforeRotation is the last entry of the path that this one adds a suffix to, as app.log for app.log.1.gz.
func (l *ledger) beforeRotation(path string) entry {
	for end := len(path) - 1; end > 0 && path[end] != '/'; end-- {
		if path[end] == '.' || path[end] == '-' {
			if e := l.last(path[:end]); e.Path != "" {
				return e
			}
		}
	}
	return entry{}
}

// record makes the change add entries to the table's ledger.
func (l *ledger) record(store *lake.Lake, table string, change *lake.Change, entries []entry) error {
	segments := slices.Clone(l.segments)
	if len(segments) >= maxSegments {
		var all []entry
		for _, old := range l.byPath {
			all = append(all, old...)
		}
		segments, entries = nil, append(all, entries...)
	}
	var content bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&content, gzip.BestSpeed) // the level is valid
	if err := json.NewEncoder(packer).Encode(entries); err != nil {
		return err
	}
	if err := packer.Close(); err != nil {
		return err
	}
	name, err := store.Attach(table, ".ledger.json.gz", content.Bytes())
	change.Attachments = map[string][]string{ledgerKey: append(segments, name)}
	return err
}
