// Package transfer copies a whole lake to another place: to move it, to back it up, and to restore it.
package transfer

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// The parts of a lake that are neither its database nor a cache.
const (
	tablesDir   = "tables"
	webhooksDir = "webhooks"
)

var (
	logDirs    = []string{lake.StreamDir, lake.SpillDir}
	folderDirs = append(slices.Clip(logDirs), webhooksDir)
	ownDirs    = append(slices.Clip(folderDirs), tablesDir, lake.ArchiveDir)
)

// archiveAttempts is how often the archive is listed, since a server joins and expires its files at any time.
const archiveAttempts = 10

// Tally counts what has been copied so far. It may be read at any time.
type Tally struct{ Files, Bytes atomic.Int64 }

func (t *Tally) add(size int64) {
	t.Files.Add(1)
	t.Bytes.Add(size)
}

// Result says what a copy holds.
type Result struct {
	// Location is where its tables are.
	Location string `json:"location"`
	// Tables and Rows leave out companions, such as sketches and rejects.
	Tables int   `json:"tables"`
	Rows   int64 `json:"rows"`
	Files  int64 `json:"files"`
	Bytes  int64 `json:"bytes"`
	// Kept is where a move has left the lake as it was.
	Kept string `json:"kept,omitempty"`
}

// A job copies one lake into one that is arriving. The source may be in use, and a job that was stopped may be repeated.
type job struct {
	from, to *lake.Lake
	link     bool
	tally    *Tally
	// handOver, if there is one, runs when the copy is whole, before anybody can use it.
	handOver func() error

	tables []*lake.Table
}

// plainStore passes the cache by, which would answer in the place of a copy that is read back.
func plainStore(l *lake.Lake) storage.Store {
	if l.Remote() {
		return l.Bucket()
	}
	return l.Local()
}

// run keeps an order in which every position that it copies lies within what it has of the stream: the stream's files
// are opened first, so that no trimming takes them, and read last.
func (j *job) run(ctx context.Context) (Result, error) {
	defer j.from.Lease()()
	stored := carrier{plainStore(j.from), plainStore(j.to), j.link, j.tally}
	local := carrier{j.from.Local(), j.to.Local(), false, j.tally}
	segments := heldFiles{}
	defer segments.close()
	err := segments.open(local.from)
	if err == nil {
		err = mirrorAll(ctx, local, webhooksDir, ".position", nil)
	}
	if err == nil {
		j.tables, err = j.from.CopyState(ctx, j.to)
	}
	if err != nil {
		return Result{}, err
	}
	shared := j.from.Root() == j.to.Root()
	if shared {
		err = segments.open(local.from)
	} else {
		err = mirrorAll(ctx, stored, lake.ArchiveDir, ".jsonl.zst", func() error { return segments.open(local.from) })
	}
	if err == nil {
		err = segments.copy(ctx, local)
	}
	if err != nil {
		return Result{}, err
	}
	err = j.to.Adopt(ctx, j.tables, func(t *lake.Table) error {
		if shared {
			return nil
		}
		names, err := t.PortableFiles(ctx)
		if err != nil {
			return err
		}
		return stored.mirror(ctx, path.Join(tablesDir, t.Name), names)
	})
	if err == nil && !shared {
		_, err = j.to.SweepNow(ctx, func() {}) // what earlier attempts have left
	}
	return j.result(), err
}

func (j *job) result() Result {
	r := Result{Location: j.to.Root(), Files: j.tally.Files.Load(), Bytes: j.tally.Bytes.Load()}
	for _, t := range j.tables {
		if _, companion := schema.Owner(t.Name); !companion && !schema.IsProbe(t.Name) {
			r.Tables, r.Rows = r.Tables+1, r.Rows+t.Rows()
		}
	}
	return r
}

// mirrorAll copies the files of a folder that have an ending. It calls listed, unless that is nil, before it copies any.
func mirrorAll(ctx context.Context, c carrier, dir, ending string, listed func() error) error {
	for attempt := 1; ; attempt++ {
		// One listing may miss both a file that is being replaced and its successor.
		first, firstErr := namesIn(c.from, dir)
		second, secondErr := namesIn(c.from, dir)
		err := errors.Join(firstErr, secondErr)
		if err == nil && listed != nil && attempt == 1 {
			err = listed()
		}
		if err != nil {
			return err
		}
		names := slices.Compact(slices.Sorted(slices.Values(append(first, second...))))
		names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ending) })
		files, bytes := c.tally.Files.Load(), c.tally.Bytes.Load()
		if err = c.mirror(ctx, dir, names); err == nil {
			return keepOnly(c.to, dir, names)
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, storage.ErrChanged) || attempt == archiveAttempts {
			return err
		}
		c.tally.Files.Store(files)
		c.tally.Bytes.Store(bytes)
	}
}

// heldFiles are the open segments of the stream and the spill, which can be read even once they are trimmed.
type heldFiles map[string]storage.Reader

func (h heldFiles) open(store storage.Store) error {
	for _, dir := range logDirs {
		names, err := namesIn(store, dir)
		if err != nil {
			return err
		}
		// Trimming takes the oldest first, so from the newest on no gap can open.
		for _, name := range slices.Backward(names) {
			if h[name] != nil || path.Ext(name) != ".log" {
				continue
			}
			if r, err := store.Open(name); err == nil {
				h[name] = r
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func (h heldFiles) copy(ctx context.Context, c carrier) error {
	for _, dir := range logDirs {
		if err := keepOnly(c.to, dir, nil); err != nil {
			return err
		}
	}
	for name, r := range h {
		if err := c.carry(ctx, name, r, false); err != nil {
			return err
		}
	}
	return nil
}

func (h heldFiles) close() {
	for _, r := range h {
		_ = r.Close() // it was only read
	}
}
