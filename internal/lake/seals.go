package lake

import (
	"fmt"
	"os"
	"path"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// OpenFile opens a Parquet file, once its size, its footer and the page headers of these columns are known to be right.
func (l *Lake) OpenFile(f *File, columns []schema.Column) (storage.Reader, error) {
	if l.remote != nil {
		return l.openFetched(f, columns)
	}
	return l.openStored(f, columns)
}

// openStored is OpenFile past any cache.
func (l *Lake) openStored(f *File, columns []schema.Column) (storage.Reader, error) {
	open := l.store.Open
	if l.remote != nil {
		open = l.remote.bucket.OpenCopy
	}
	r, err := open(f.Name)
	if err != nil {
		return nil, blame(f.Name, err)
	}
	r = blamingReader{r, f.Name}
	if err := f.CheckSeal(r, columns); err != nil {
		_ = r.Close() // it was only read
		return nil, Damaged(f.Name, err)
	}
	return r, nil
}

// CheckSeal is the check of OpenFile, for a reader that remembers what it has checked.
func (f *File) CheckSeal(r storage.Reader, columns []schema.Column) error {
	seal, err := f.readSeal(r)
	if err != nil {
		return err
	}
	return seal.Check(r, r.Size(), fieldIDs(columns))
}

// CheckGroups is CheckSeal for some row groups, so that no others are fetched.
func (f *File) CheckGroups(r storage.Reader, columns []schema.Column, groups []int) error {
	seal, err := f.readSeal(r)
	if err != nil {
		return err
	}
	return seal.CheckGroups(r, r.Size(), fieldIDs(columns), groups)
}

func (f *File) readSeal(r storage.Reader) (columnar.Seal, error) {
	if r.Size() != f.Bytes {
		return columnar.Seal{}, fmt.Errorf("it has %d bytes, and should have %d", r.Size(), f.Bytes)
	}
	return columnar.ReadSeal(r, r.Size(), path.Base(f.Name))
}

// A fileState is a local file as it was when it was checked.
type fileState struct {
	path           string
	size, modified int64
	// columns is a hash of the field ids that were checked.
	columns uint64
}

// checkedStates expire, since most of a server's files are soon merged away.
var checkedStates = expirable.NewLRU[fileState, bool](1<<15, nil, 5*time.Minute)

// pathFor is SQL for the path of a file that the engine is to read, or for the error that it is damaged. The engine
// checks the bodies of pages, but believes all else.
func (l *Lake) pathFor(f *File, columns []schema.Column) string {
	state := fileState{path: l.Path(f.Name)}
	if info, err := os.Stat(state.path); err == nil { // else the engine names it
		state.size, state.modified = info.Size(), info.ModTime().UnixNano()
		for _, c := range columns {
			state.columns = state.columns*1_000_003 + uint64(c.ID)
		}
		if _, checked := checkedStates.Get(state); !checked {
			r, err := l.OpenFile(f, columns)
			if err != nil {
				return "error(" + engine.Literal(err.Error()) + ")"
			}
			_ = r.Close() // it was only read
			checkedStates.Add(state, true)
		}
	}
	return engine.Literal(globEscapes.Replace(state.path))
}
