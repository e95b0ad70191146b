package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/zeebo/xxh3"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/memo"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// Damage is the error for a file that is missing, or is not what was written under its name.
type Damage struct {
	Name  string // in the lake's Store
	Cause error
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s is damaged or missing: %s; `tarn verify` says what to do", d.Name, d.Problem())
}

func (d *Damage) Unwrap() error { return d.Cause }

// Problem is the cause in words.
func (d *Damage) Problem() string {
	if errors.Is(d.Cause, fs.ErrNotExist) {
		return "there is no such file"
	}
	return d.Cause.Error()
}

// Damaged blames a file from OpenFile for an error in decoding it, unless the process, the machine or the network is at fault.
func Damaged(name string, err error) error {
	_, named := errors.AsType[*Damage](err)
	if _, ofSystem := errors.AsType[readFailure](err); err == nil || named || ofSystem {
		return err
	}
	return &Damage{Name: name, Cause: err}
}

var ofFile = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/data/[^/\s]+\.parquet|ZSTD Decompression`) })

// IsOfFile reports whether an error of the engine came from reading a table's file, and not from the values in it.
func IsOfFile(failure error) bool {
	message, _, _ := strings.Cut(failure.Error(), "\nLINE ") // which quotes the query
	return ofFile().MatchString(message)
}

// A readFailure says nothing about the file. The next read may work.
type readFailure struct{ error }

func (f readFailure) Unwrap() error { return f.error }

// blame is for an error of the Store.
func blame(name string, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO) {
		return &Damage{Name: name, Cause: err}
	}
	return readFailure{err}
}

type blamingReader struct {
	storage.Reader
	name string
}

func (r blamingReader) ReadAt(p []byte, offset int64) (int, error) {
	n, err := r.Reader.ReadAt(p, offset)
	return n, blame(r.name, err)
}

var errChecksum = errors.New("its content does not match its checksum")

// A manifest or an attachment has the hash of its content in its name, after sumMark. So each file vouches for those
// that it names, from the table's metadata down.
const sumMark = "-xxh"

// The random part of a name may start as the mark does.
var sumInName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(sumMark + `([0-9a-f]{16})\.[^/]*$`) })

func contentSum(content []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(content)) }

// writeSummed writes a file of a table's metadata folder.
func (l *Lake) writeSummed(table, prefix, extension string, content []byte) (name string, err error) {
	name = fileName(table, metadataDir, prefix+uniqueName()+sumMark+contentSum(content)+extension)
	return name, storage.WriteFile(l.store, name, content)
}

// readSummed reads any file of a metadata folder. One that Tarn did not write may have no checksum.
func (l *Lake) readSummed(name string) ([]byte, error) {
	content, err := readSummed(l.store, name)
	if l.remote != nil && errors.Is(err, errChecksum) { // which may be the copy's fault
		l.Distrust(name)
		return readSummed(l.remote.bucket, name)
	}
	return content, err
}

func readSummed(store storage.Store, name string) ([]byte, error) {
	content, err := storage.ReadFile(store, name)
	if err != nil {
		return nil, blame(name, err)
	}
	if sum := sumInName().FindStringSubmatch(name); sum != nil && sum[1] != contentSum(content) {
		return nil, Damaged(name, errChecksum)
	}
	if rest, summed := bytes.CutPrefix(content, []byte(sumField)); summed {
		if sum, fields, _ := bytes.Cut(rest, []byte(`",`)); string(sum) != metadataSum(name, fields) {
			return nil, Damaged(name, errChecksum)
		}
	}
	return content, nil
}

// The catalog library chooses the name of a table's metadata, so its checksum is a first field, which others ignore.
const sumField = `{"tarn-checksum":"`

func metadataSum(name string, fields []byte) string {
	return fmt.Sprintf("%016x", xxh3.HashSeed(fields, xxh3.HashString(path.Base(name))))
}

func withSumField(name string, metadata []byte) []byte {
	fields, isJSON := bytes.CutPrefix(metadata, []byte("{"))
	if !isJSON {
		return metadata
	}
	return slices.Concat([]byte(sumField+metadataSum(name, fields)+`",`), fields)
}

// OpenFile opens a Parquet file, once its size, its footer and the page headers of these columns are known to be right.
func (l *Lake) OpenFile(f *File, columns []schema.Column) (storage.Reader, error) {
	if l.remote != nil {
		return l.openFetched(f, columns)
	}
	return l.openStored(f, columns)
}

// openStored is OpenFile past any cache.
func (l *Lake) openStored(f *File, columns []schema.Column) (storage.Reader, error) {
	store := l.store
	if l.remote != nil {
		store = l.remote.bucket
	}
	r, err := store.Open(f.Name)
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

var checkedStates = sync.OnceValue(func() *memo.Cache[fileState] { return memo.New[fileState](1 << 15) })

// pathFor is SQL for the path of a file that the engine is to read, or for the error that it is damaged. The engine
// checks the bodies of pages, but believes all else.
func (l *Lake) pathFor(f *File, columns []schema.Column) string {
	state := fileState{path: l.Path(f.Name)}
	if info, err := os.Stat(state.path); err == nil { // else the engine names it
		state.size, state.modified = info.Size(), info.ModTime().UnixNano()
		for _, c := range columns {
			state.columns = state.columns*1_000_003 + uint64(c.ID)
		}
		_, _, err := memo.Get(context.Background(), checkedStates(), state, func() (bool, int, error) {
			r, err := l.OpenFile(f, columns)
			if err != nil {
				return false, 0, err
			}
			return true, 1, r.Close()
		})
		if err != nil {
			return "error(" + engine.Literal(err.Error()) + ")"
		}
	}
	return engine.Literal(globEscapes.Replace(state.path))
}
