package erase

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/parallel"
	"tarn/internal/schema"
)

// mostWorkers bounds the files that are sorted in memory at once.
const mostWorkers = 8

// An editor marks what must change in a sheet. One goroutine uses it.
type editor func(*sheet)

// Tally counts the rows of a table that go, and those that stay with other values.
type Tally struct {
	Table   string `json:"table"`
	Removed int64  `json:"rows_removed"`
	Edited  int64  `json:"rows_edited"`
}

func (t *Tally) add(other Tally) {
	t.Removed, t.Edited = t.Removed+other.Removed, t.Edited+other.Edited
}

// rewriter passes tables through editors. Position deletes would leave the bytes where they are, so it writes whole
// files anew. It reads no file twice, however often a table is offered.
type rewriter struct {
	lake   *lake.Lake
	engine *engine.Engine
	// editors makes an editor for sheets with these columns of a table.
	editors func(t *lake.Table, columns []schema.Column) editor

	mu    sync.Mutex
	files map[fileState]*finding
}

// fileState is a file with its deletes.
type fileState struct {
	name   string
	origin lake.Origin
}

type finding struct {
	Tally
	// tainted is also set if only deleted rows would change.
	tainted bool
}

func (e *Eraser) newRewriter(editors func(*lake.Table, []schema.Column) editor) *rewriter {
	return &rewriter{lake: e.Lake, engine: e.Engine, editors: editors, files: map[fileState]*finding{}}
}

func stateOf(f *lake.File) fileState { return fileState{f.Name, lake.OriginOf(f)} }

func eachFile(ctx context.Context, files []*lake.File, do func(*lake.File) error) error {
	return parallel.Each(ctx, min(runtime.GOMAXPROCS(0), mostWorkers), files, func(_ context.Context, _ int, f *lake.File) error { return do(f) })
}

// survey finds the files that must be rewritten.
func (r *rewriter) survey(ctx context.Context, t *lake.Table) (tainted []*lake.File, tally Tally, err error) {
	tally.Table = t.Name
	err = eachFile(ctx, t.Files, func(f *lake.File) (err error) {
		r.mu.Lock()
		found := r.files[stateOf(f)]
		r.mu.Unlock()
		if found == nil {
			if found, err = r.search(t, f); err != nil {
				return err
			}
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.files[stateOf(f)] = found; found.tainted {
			tainted = append(tainted, f)
			tally.add(found.Tally)
		}
		return nil
	})
	return tainted, tally, err
}

func (r *rewriter) search(t *lake.Table, f *lake.File) (found *finding, err error) {
	columns := slices.DeleteFunc(slices.Clone(t.Def.Columns), func(c schema.Column) bool { return !isText(c) && !mayBeID(t.Def, c) })
	edit := r.editors(t, columns)
	count := func(f *lake.File) (tally Tally, err error) {
		err = t.ReadFiles([]*lake.File{f}, columns, func(batch *columnar.Batch) error {
			s := newSheet(batch, columns)
			edit(s)
			tally.add(Tally{Removed: int64(len(s.dropped)), Edited: int64(len(s.editedRows()))})
			return nil
		})
		return tally, err
	}
	found = &finding{}
	found.Tally, err = count(withDeleted(f))
	if found.tainted = found.Tally != (Tally{}); found.tainted && len(f.Deletes) > 0 && err == nil {
		found.Tally, err = count(f)
	}
	return found, err
}

// withDeleted is a file with the rows that have been deleted from it.
func withDeleted(f *lake.File) *lake.File {
	whole := *f
	whole.Deletes = nil
	return &whole
}

func isText(c schema.Column) bool { return c.Type == schema.Text || c.Type == schema.JSON }

// rewrite commits a table's tainted files anew, and reports whether it had any.
func (r *rewriter) rewrite(ctx context.Context, name, action string) (tally Tally, changed bool, err error) {
	defer r.lake.Lease()()
	turn := r.lake.Turn(name + lake.Rewrites)
	defer turn.Release()
	if err := turn.Take(ctx); err != nil {
		return tally, false, err
	}
	var def *schema.Table
	successors := map[fileState][]*lake.File{}
	plan := func(t *lake.Table) (*lake.Change, error) {
		if changed = false; t == nil {
			return nil, nil
		}
		if def != nil && !suits(def, t.Def) {
			clear(successors)
		}
		var tainted []*lake.File
		var err error
		if tainted, tally, err = r.survey(ctx, t); err != nil || len(tainted) == 0 {
			return nil, err
		}
		def, changed = t.Def, true
		due := slices.DeleteFunc(slices.Clone(tainted), func(f *lake.File) bool { return successors[stateOf(f)] != nil })
		err = eachFile(ctx, due, func(f *lake.File) error {
			files, err := r.write(ctx, t, f)
			r.mu.Lock()
			defer r.mu.Unlock()
			successors[stateOf(f)] = append([]*lake.File{}, files...)
			return err
		})
		change := &lake.Change{Action: action, Remove: tainted}
		for _, f := range tainted {
			change.Add = append(change.Add, successors[stateOf(f)]...)
		}
		return change, err
	}
	// The long part comes before the commit, which live events in this process would wait for.
	t, err := r.lake.Find(ctx, name)
	if err == nil {
		_, err = plan(t)
	}
	if err == nil && changed {
		_, err = r.lake.Commit(ctx, name, plan)
	}
	if err != nil {
		return tally, false, fmt.Errorf("rewrite %s: %w", name, err)
	}
	return tally, changed, nil
}

// suits reports whether files that were written for one definition are right for a later one.
func suits(old, now *schema.Table) bool {
	return slices.Equal(old.PartitionFields(), now.PartitionFields()) && !slices.ContainsFunc(old.Columns, func(c schema.Column) bool {
		return now.Index(c.Name) >= 0 && now.Columns[now.Index(c.Name)].ID != c.ID
	})
}

func (r *rewriter) write(ctx context.Context, t *lake.Table, f *lake.File) ([]*lake.File, error) {
	w, edit := r.lake.NewWriter(ctx, t.Name, t.Def, lake.Origin{}), r.editors(t, t.Def.Columns)
	err := t.ReadFiles([]*lake.File{f}, t.Def.Columns, func(batch *columnar.Batch) error {
		s := newSheet(batch, t.Def.Columns)
		edit(s)
		untouched, edited := s.result()
		// What is derived from a value may give it away.
		if err := ingest.Rederive(ctx, r.lake, r.engine, t, s.editedColumns(), edited); err != nil {
			return err
		}
		return errors.Join(w.Write(untouched), w.Write(edited))
	})
	if err != nil {
		w.Abort()
		return nil, err
	}
	return w.Close()
}
