package lake

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// appBits are the bits of an entry's hash that depend on the app. So an id's entries lie together, whatever their apps.
const appBits = 1<<16 - 1

// KeyOf is the key of a table's rows. Its ID is empty if the table has no id role.
func KeyOf(def *schema.Table) Key { return Key{App: def.Roles.App, ID: def.Roles.IDs()} }

// hash is SQL for the hash of a row's entry.
func (k Key) hash() string {
	id := "hash(" + strings.Join(Key{ID: k.ID}.Values(), ", ") + ")"
	if k.App == "" {
		return id
	}
	return fmt.Sprintf("xor(%s, hash(%s::VARCHAR) & %d::UBIGINT)", id, engine.Ident(k.App), appBits)
}

// idKind is the same for the runs whose entries are comparable.
func idKind(ctx context.Context, s *engine.Session, def *schema.Table, key Key) (string, error) {
	// Another version of the engine may hash in another way.
	var version string
	err := s.Query(ctx, "SELECT version()", func(rows *sql.Rows) error {
		rows.Next()
		return rows.Scan(&version)
	})
	return shortHash(version, key, def.Roles.Time), err
}

// FilesWithIDs lists the files that may hold some ids, in any app. The query has a column for each of the id's, in the
// order of the role. It writes nothing: the files that the index lacks are all listed.
func (t *Table) FilesWithIDs(ctx context.Context, s *engine.Session, query string) ([]*File, error) {
	key := KeyOf(t.Def)
	if len(key.ID) == 0 {
		return t.Files, nil
	}
	kind, err := idKind(ctx, s, t.Def, key)
	if err != nil {
		return nil, err
	}
	runs, through, err := t.openChain(kind)
	if isDamage(err) {
		return t.Files, nil
	} else if err != nil || len(runs) == 0 {
		return t.Files, err
	}
	defer closeAll(runs)
	var names []string
	for _, name := range key.ID {
		names = append(names, engine.Ident(name))
	}
	found := spans{}
	query = fmt.Sprintf("SELECT DISTINCT %s | %d::UBIGINT FROM (%s) ids(%s) ORDER BY 1", Key{ID: key.ID}.hash(), appBits, query, strings.Join(names, ", "))
	err = s.Query(ctx, query, func(rows *sql.Rows) error { return lookUp(rows, runs, found.add) })
	if isDamage(err) {
		return t.Files, nil
	} else if err != nil {
		return nil, fmt.Errorf("look ids up in %s: %w", t.Name, err)
	}
	suspects := map[*File]bool{}
	for _, f := range found.files(t) {
		suspects[f] = true
	}
	return slices.DeleteFunc(slices.Clone(t.Files), func(f *File) bool { return !suspects[f] && f.indexedBy(through) }), nil
}

// indexedBy reports whether the runs up to a commit have the file's ids.
func (f *File) indexedBy(through int64) bool {
	return f.Sequence <= through || f.Origin().Last <= through
}

// openChain opens the runs that hold the ids of the commits up to through.
func (t *Table) openChain(kind string) (files []*runReader, through int64, err error) {
	for {
		all, _, err := t.idRuns()
		runs, _ := chain(all[kind])
		if err != nil || len(runs) == 0 {
			return nil, 0, err
		}
		through = runs[len(runs)-1].last
		if files, err = t.lake.openRuns(runs); !errors.Is(err, fs.ErrNotExist) { // else merged since the listing
			return files, through, err
		}
	}
}

// lookUp visits the entries of some ids, each given by its highest hash, in order.
func lookUp(highest *sql.Rows, runs []*runReader, visit func(idEntry)) (err error) {
	cursors := make([]idCursor, len(runs))
	for i, run := range runs {
		cursors[i].file = run
	}
	for err == nil && highest.Next() {
		var high uint64
		err = highest.Scan(&high)
		for i := range cursors {
			c := &cursors[i]
			c.seek(high &^ appBits)
			for e, ok := c.peek(); ok && e.hash <= high; e, ok = c.peek() {
				visit(e)
				c.pass()
			}
			err = errors.Join(err, c.err)
		}
	}
	return err
}

// IndexIDs adds to the id index what it lacks of the table.
func (t *Table) IndexIDs(ctx context.Context, eng *engine.Engine) error {
	set := &IDSet{draft: t, key: KeyOf(t.Def)}
	if len(set.key.ID) == 0 {
		return nil
	}
	err := eng.WithSession(ctx, "", func(s *engine.Session) (err error) {
		set.kind, err = idKind(ctx, s, t.Def, set.key)
		return err
	})
	if err != nil {
		return err
	}
	runs, err := set.catchUp(ctx, eng, t, time.Time{})
	closeAll(runs)
	return err
}
