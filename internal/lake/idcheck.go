package lake

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"tarn/internal/engine"
)

// CheckIDs reads the table's id index whole, and looks every id up that it claims to hold.
func (t *Table) CheckIDs(ctx context.Context, eng *engine.Engine) error {
	all, _, err := t.idRuns()
	if err != nil || len(all) == 0 {
		return err
	}
	for _, runs := range all {
		for i := range runs {
			files, err := t.lake.openRuns(runs[i : i+1])
			if err == nil {
				err = withFilter(t.lake.disk, files[0], func(mayHave func(uint64) bool) error {
					return mergeRuns(files, func(e idEntry) { mayHave(e.hash) }) // which checks each block that counts
				})
			}
			if closeAll(files); err != nil && !errors.Is(err, fs.ErrNotExist) { // else merged since the listing
				return err
			}
		}
	}
	if key := KeyOf(t.Def); len(key.ID) > 0 && !slices.ContainsFunc(key.ID, func(name string) bool { return t.Def.Index(name) < 0 }) {
		return t.compareIDs(ctx, eng, key)
	}
	return nil
}

func (t *Table) compareIDs(ctx context.Context, eng *engine.Engine, key Key) error {
	var kind string
	err := eng.WithSession(ctx, "", func(s *engine.Session) (err error) {
		kind, err = idKind(ctx, s, t.Def, key)
		return err
	})
	if err != nil {
		return err
	}
	runs, through, err := t.openChain(kind)
	if err != nil || len(runs) == 0 {
		return err
	}
	defer closeAll(runs)
	indexed := slices.DeleteFunc(slices.Clone(t.Files), func(f *File) bool { return !f.indexedBy(through) })
	set, err := t.lake.Draft(t.Name, t.Def, indexed).IDs(ctx, eng, key)
	if err != nil {
		return err
	}
	defer set.Close()
	own, err := openRun(t.lake.disk, set.name)
	if err != nil {
		return err
	}
	defer own.Close()
	lacking, err := countLacking(own, runs)
	if err == nil && lacking > 0 {
		err = &Damage{Name: path.Join(idsDir, t.Name), Cause: fmt.Errorf("it lacks %d ids of the table", lacking)}
	}
	return err
}

// countLacking counts the entries of one run that none of the others has.
func countLacking(own *runReader, runs []*runReader) (lacking int64, err error) {
	cursors := make([]idCursor, len(runs))
	for i, run := range runs {
		cursors[i].file = run
	}
	var hash uint64
	var times map[int64]bool // of that hash
	err = mergeRuns([]*runReader{own}, func(wanted idEntry) {
		if times == nil || wanted.hash != hash {
			hash, times = wanted.hash, map[int64]bool{}
			for i := range cursors {
				c := &cursors[i]
				c.seek(hash)
				for e, ok := c.peek(); ok && e.hash == hash; e, ok = c.peek() {
					times[e.time] = true
					c.pass()
				}
			}
		}
		if !times[wanted.time] {
			lacking++
		}
	})
	for i := range cursors {
		err = errors.Join(err, cursors[i].err)
	}
	return lacking, err
}
