package lake

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// The id index narrows a search for ids down to a few files. It may hold more than the table does, such as rows that
// were deleted since, so its answers are suspects that a query must confirm. It is a cache: whoever finds a commit
// missing from it adds that from the table.

// Key names the columns that identify a row. A row with a null in ID has no id. App may be empty.
type Key struct {
	App string
	ID  []string
}

// Values are SQL for the parts of the key.
func (k Key) Values() (values []string) {
	for _, name := range append([]string{k.App}, k.ID...) {
		if name != "" {
			values = append(values, engine.Ident(name)+"::VARCHAR")
		}
	}
	return values
}

// Present is the SQL condition for a row that has an id.
func (k Key) Present() string {
	var parts []string
	for _, name := range k.ID {
		parts = append(parts, engine.Ident(name)+" IS NOT NULL")
	}
	return strings.Join(parts, " AND ")
}

// Draft is a table of files that no commit has added yet, for reading them.
func (l *Lake) Draft(name string, def *schema.Table, files []*File) *Table {
	files = slices.SortedStableFunc(slices.Values(files), func(a, b *File) int { return cmp.Compare(a.Partition, b.Partition) })
	return &Table{Name: name, Def: def, Files: files, lake: l}
}

// Sequence is the number of the table's last commit. It is 0 for a nil table.
func (t *Table) Sequence() int64 {
	if t == nil {
		return 0
	}
	return t.metadata.LastSequenceNumber()
}

// IDSet is the ids of a draft. Close it.
type IDSet struct {
	draft   *Table
	key     Key
	kind    string // the same for sets whose entries are comparable
	name    string
	repeats spans
	// first and last are the commits that the set completes the index for, once the draft is committed.
	first, last int64
}

// IDs reads the ids of all the files.
func (t *Table) IDs(ctx context.Context, eng *engine.Engine, key Key) (*IDSet, error) {
	s := &IDSet{draft: t, key: key, name: idDraftName(t.Name), repeats: spans{}}
	when := "0::BIGINT"
	if t.Def.Roles.Time != "" {
		when = "epoch_us(" + engine.Ident(t.Def.Roles.Time) + ")"
	}
	query := fmt.Sprintf("SELECT %s, %s FROM (%s) WHERE %s ORDER BY 1",
		key.hash(), when, t.Relation(t.Files, RelationOptions{Columns: t.ColumnsIn(key.hash(), when)}), key.Present())
	return s, eng.WithSession(ctx, "", func(session *engine.Session) (err error) {
		if s.kind, err = idKind(ctx, session, t.Def, key); err != nil {
			return err
		}
		return writeRun(t.lake.disk, s.name, func(add func(idEntry)) error {
			return session.Query(ctx, query, func(rows *sql.Rows) error { return s.scan(rows, add) })
		})
	})
}

func (s *IDSet) scan(rows *sql.Rows, add func(idEntry)) error {
	var previous idEntry
	var hash, micros any // any other target costs reflection
	for first := true; rows.Next(); first = false {
		if err := rows.Scan(&hash, &micros); err != nil {
			return err
		}
		var e idEntry
		e.hash, _ = hash.(uint64)
		e.time, _ = micros.(int64)
		if !first && e.hash == previous.hash {
			s.repeats.add(previous)
			s.repeats.add(e)
		}
		add(e)
		previous = e
	}
	return nil
}

func shortHash(parts ...any) string {
	return fmt.Sprintf("%016x", xxh3.HashString(fmt.Sprintln(parts...)))
}

// Close removes the set, unless it has joined the index.
func (s *IDSet) Close() { _ = s.draft.lake.disk.Remove(s.name) }

// Suspects lists the files that may hold an id which is in the set twice, or in both the set and the table: those of
// the table, which may be nil, and those of the draft. It may pass over rows that were committed before since.
func (s *IDSet) Suspects(ctx context.Context, eng *engine.Engine, t *Table, since time.Time) (stored, drafted []*File, err error) {
	if s.first, s.last = 1, t.Sequence()+1; t == nil {
		return nil, s.repeats.files(s.draft), nil
	}
	runs, err := s.catchUp(ctx, eng, t, since)
	if err != nil {
		return nil, nil, err
	}
	defer closeAll(runs)
	known := spans{}
	if err := searchRuns(ctx, t.lake.disk, s.name, runs, s.repeats.add, known.add); t.lake.dropDamagedRun(err) {
		return s.Suspects(ctx, eng, t, since)
	} else if err != nil {
		return nil, nil, fmt.Errorf("read the id index of %s: %w", t.Name, err)
	}
	return known.files(t), s.repeats.files(s.draft), nil
}

// catchUp opens runs that together hold the table's ids.
func (s *IDSet) catchUp(ctx context.Context, eng *engine.Engine, t *Table, since time.Time) ([]*runReader, error) {
	for {
		all, _, err := t.idRuns()
		if err != nil {
			return nil, err
		}
		runs, through, missing := t.planSearch(all[s.kind], since)
		if s.first = through + 1; len(missing) > 0 {
			if err := s.addMissing(ctx, eng, t, missing); err != nil {
				return nil, err
			}
			continue
		}
		files, err := t.lake.openRuns(slices.DeleteFunc(runs, func(r idRun) bool { return r.Modified.Before(since) }))
		if !t.lake.dropDamagedRun(err) && !errors.Is(err, fs.ErrNotExist) { // else merged since the listing
			return files, err
		}
	}
}

func (s *IDSet) addMissing(ctx context.Context, eng *engine.Engine, t *Table, files []*File) error {
	set, err := t.lake.Draft(t.Name, s.draft.Def, files).IDs(ctx, eng, s.key)
	if err != nil {
		return err
	}
	defer set.Close()
	set.first, set.last = s.first, t.Sequence()
	return set.Keep(t)
}

// Keep adds the set to the index, once its draft is committed on top of the state that Suspects was last given.
// It only saves the next search some work.
func (s *IDSet) Keep(committed *Table) error {
	return committed.lake.disk.Rename(s.name, committed.idRunName(s.name, s.kind, min(s.first, s.last), s.last))
}

// spans bound the times of some rows, by minute.
type spans map[int64][2]int64

func (s spans) add(e idEntry) {
	minute := e.time / time.Minute.Microseconds()
	span, ok := s[minute]
	if !ok {
		span = [2]int64{e.time, e.time}
	}
	s[minute] = [2]int64{min(span[0], e.time), max(span[1], e.time)}
}

// files lists those that may hold the rows.
func (s spans) files(t *Table) []*File {
	if t.Def.Roles.Time == "" && len(s) > 0 {
		return t.Files
	}
	wanted := map[*File]bool{}
	for _, span := range s {
		column := t.Def.Columns[t.Def.Index(t.Def.Roles.Time)]
		for _, f := range t.Prune(And{Compare{column, GreaterEqual, Value{Int: span[0]}}, Compare{column, LessEqual, Value{Int: span[1]}}}) {
			wanted[f] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(t.Files), func(f *File) bool { return !wanted[f] })
}
