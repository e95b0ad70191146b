package lake

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"tarn/internal/columnar"
	"tarn/internal/engine"
	"tarn/internal/memo"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

const (
	needsBytes = 32 << 20
	// smallFileBytes is the size up to which a second request costs more than the whole file.
	smallFileBytes = 32 << 10
	// A footer's size is guessed from these, a little too high.
	footerChunkBytes = 150
	guessedGroupRows = 100_000
	// slackBytes follow each fetched chunk, since the check of its page headers reads ahead.
	slackBytes = 4 << 10
)

// A fetchRequest is what one scan of the engine reads. It travels inside the scan's SQL.
type fetchRequest struct {
	Files   []fetchedFile
	Columns []schema.Column
	// Whole is set if the engine is not kept to these columns.
	Whole bool
	// Within and FirstRows are as in RelationOptions.
	Within    Filter
	FirstRows int64
}

type fetchedFile struct {
	Name             string
	Bytes, TailBytes int64
	// Divisible is set if it may have several row groups.
	Divisible bool
}

func (f *File) fetched() fetchedFile {
	groups := 1 + max(f.Rows/guessedGroupRows, f.Bytes/(8<<20))
	return fetchedFile{f.Name, f.Bytes, slackBytes + (groups+1)*int64(len(f.stats().columns))*footerChunkBytes, groups > 1}
}

func (f fetchedFile) file() *File { return &File{Name: f.Name, Bytes: f.Bytes} }

func fieldIDs(columns []schema.Column) (ids []int) {
	for _, c := range columns {
		ids = append(ids, c.ID)
	}
	return ids
}

// placeholder stands in SQL for the paths of files of which only these columns are read.
func (r *remote) placeholder(files []*File, request fetchRequest) string {
	if len(files) == 1 && path.Dir(files[0].Name) == storage.ScratchDir { // a temporary file stays in the folder
		return engine.Literal(globEscapes.Replace(filepath.Join(r.bucket.ScratchDir, path.Base(files[0].Name))))
	}
	for _, f := range files {
		request.Files = append(request.Files, f.fetched())
	}
	registerFilters()
	var encoded bytes.Buffer
	_ = gob.NewEncoder(&encoded).Encode(request) // these types always encode
	return r.supply.Placeholder(encoded.Bytes())
}

var registerFilters = sync.OnceFunc(func() {
	for _, kind := range []Filter{And{}, Or{}, Compare{}, IsNull{}} {
		gob.Register(kind)
	}
})

// provide fetches what a placeholder asks for, and keeps it in the cache until release.
func (l *Lake) provide(ctx context.Context, encoded []byte) (paths string, release func(), err error) {
	var request fetchRequest
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&request); err != nil {
		return "", nil, err
	}
	copies := make([]*storage.Copy, len(request.Files))
	release = func() {
		for _, c := range copies {
			if c != nil {
				_ = c.Close() // its bytes are synced
			}
		}
	}
	fetchers, ctx := errgroup.WithContext(ctx)
	fetchers.SetLimit(storage.Requests)
	for i, f := range request.Files {
		fetchers.Go(func() (err error) {
			copies[i], err = l.fetchSound(f.Name, func() (*storage.Copy, error) { return l.remote.fetchExcerpt(ctx, f, &request) })
			return err
		})
	}
	if err := fetchers.Wait(); err != nil {
		release()
		return "", nil, err
	}
	literals := make([]string, len(copies))
	for i, c := range copies {
		literals[i] = engine.Literal(globEscapes.Replace(c.Path()))
	}
	return strings.Join(literals, ", "), release, nil
}

// fetchSound fetches a file anew if it seems damaged, since the fault may be the copy's.
func (l *Lake) fetchSound(name string, fetch func() (*storage.Copy, error)) (*storage.Copy, error) {
	file, err := fetch()
	if isDamage(err) {
		l.Distrust(name)
		return fetch()
	}
	return file, err
}

// Distrust removes what the cache has of a file, unless that is being read.
func (l *Lake) Distrust(name string) {
	if l.remote != nil {
		l.remote.cache.Evict(name)
	}
}

// needKey is a file and some of its columns, whose value is the extents that they take, or the file's row groups.
type needKey struct {
	name          string
	columns       uint64
	whole, groups bool
}

// fetch opens a file with its footer and all chunks of these columns, and checks them against its seal.
func (r *remote) fetch(ctx context.Context, f fetchedFile, request *fetchRequest) (*storage.Copy, error) {
	file, err := r.cache.OpenPart(ctx, f.Name, f.Bytes)
	if err != nil {
		return nil, blame(f.Name, err)
	}
	// A copy that is complete needs no plan, but one that is evicted later must not be fetched whole for that.
	key := needKey{name: f.Name, whole: request.Whole || f.Bytes <= smallFileBytes || file.Lacking(storage.Extent{Size: f.Bytes}) == nil}
	for _, c := range request.Columns {
		key.columns = xxh3.HashSeed(nil, key.columns+uint64(c.ID))
	}
	extents, reused, err := memo.Get(ctx, r.needs, key, func() ([]storage.Extent, int, error) {
		extents, err := []storage.Extent{{Size: f.Bytes}}, error(nil)
		if !key.whole {
			extents, err = r.extents(ctx, f, file, request)
		}
		if err == nil {
			err = f.fetchChecked(file, extents, request.Columns)
		}
		return extents, 256 + 16*len(extents), err
	})
	if reused && err == nil {
		err = blame(f.Name, file.Fetch(extents...))
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (f fetchedFile) fetchChecked(file *storage.Copy, extents []storage.Extent, columns []schema.Column) error {
	if err := file.Fetch(extents...); err != nil {
		return blame(f.Name, err)
	}
	return Damaged(f.Name, f.file().CheckSeal(blamingReader{file, f.Name}, columns))
}

// fetchGroups is fetchChecked for the row groups with some numbers.
func (f fetchedFile) fetchGroups(file *storage.Copy, groups []columnar.Group, needed []int, columns []schema.Column) error {
	var chunks []storage.Extent
	for _, i := range needed {
		chunks = append(chunks, chunkExtents(&groups[i], fieldIDs(columns), slackBytes)...)
	}
	if err := file.Fetch(chunks...); err != nil {
		return blame(f.Name, err)
	}
	return Damaged(f.Name, f.file().CheckGroups(blamingReader{file, f.Name}, columns, needed))
}

// extents are those that a reader of these columns needs. In any doubt that is the whole file.
func (r *remote) extents(ctx context.Context, f fetchedFile, file *storage.Copy, request *fetchRequest) ([]storage.Extent, error) {
	groups, err := r.groupsOf(ctx, f, file)
	if err != nil {
		return nil, err
	}
	tail := columnar.TailStart(groups) // without any, that is the whole file
	extents := []storage.Extent{{Offset: tail, Size: f.Bytes - tail}}
	ids := fieldIDs(request.Columns)
	for _, group := range groups {
		extents = append(extents, chunkExtents(&group, ids, slackBytes)...)
	}
	return extents, nil
}

// groupsOf fetches a file's footer. It gives no groups for one that only the engine can read.
func (r *remote) groupsOf(ctx context.Context, f fetchedFile, file *storage.Copy) ([]columnar.Group, error) {
	groups, _, err := memo.Get(ctx, r.needs, needKey{name: f.Name, groups: true}, func() ([]columnar.Group, int, error) {
		if err := f.fetchChecked(file, []storage.Extent{{Offset: f.Bytes - f.TailBytes, Size: f.TailBytes}}, nil); err != nil {
			return nil, 0, err
		}
		groups, err := columnar.ReadGroups(file, f.Bytes)
		if err != nil || len(groups) == 0 {
			return nil, memo.Unkept, nil
		}
		// The bounds keep the footer's bytes alive, which take about as much again.
		return groups, 2 * len(groups) * len(groups[0].Chunks) * int(unsafe.Sizeof(columnar.Chunk{})), nil
	})
	return groups, err
}

// chunkExtents are where a row group has these columns.
func chunkExtents(group *columnar.Group, ids []int, slack int64) (extents []storage.Extent) {
	for i := range group.Chunks {
		if chunk := &group.Chunks[i]; slices.Contains(ids, chunk.FieldID) {
			for offset, size := range chunk.Extents() {
				extents = append(extents, storage.Extent{Offset: offset, Size: size + slack})
			}
		}
	}
	return extents
}

// openFetched is OpenFile for a lake in S3.
func (l *Lake) openFetched(f *File, columns []schema.Column) (storage.Reader, error) {
	r, err := l.fetchSound(f.Name, func() (*storage.Copy, error) {
		return l.remote.fetch(context.Background(), f.fetched(), &fetchRequest{Columns: columns})
	})
	if err != nil {
		return nil, err
	}
	return blamingReader{r, f.Name}, nil
}

// openRows is OpenFile for a reader of the rows at some ascending positions. From S3 it fetches only their row groups.
func (l *Lake) openRows(ctx context.Context, f *File, columns []schema.Column, positions []int64) (storage.Reader, error) {
	if l.remote == nil || !f.fetched().Divisible {
		return l.OpenFile(f, columns)
	}
	r, err := l.fetchSound(f.Name, func() (*storage.Copy, error) { return l.remote.fetchRows(ctx, f.fetched(), columns, positions) })
	if err != nil {
		return nil, err
	}
	return blamingReader{r, f.Name}, nil
}

func (r *remote) fetchRows(ctx context.Context, f fetchedFile, columns []schema.Column, positions []int64) (*storage.Copy, error) {
	file, err := r.cache.OpenPart(ctx, f.Name, f.Bytes)
	if err != nil {
		return nil, blame(f.Name, err)
	}
	groups, err := r.groupsOf(ctx, f, file)
	var needed []int
	var end int64
	for i := range groups {
		end += int64(groups[i].Rows)
		if inside, _ := slices.BinarySearch(positions, end); inside > 0 {
			needed, positions = append(needed, i), positions[inside:]
		}
	}
	if err == nil {
		err = f.fetchGroups(file, groups, needed, columns)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// OpenLazily opens a file of which little will be read. It fetches and checks nothing; see storage.Prefetch.
func (l *Lake) OpenLazily(ctx context.Context, f *File) (storage.Reader, error) {
	if l.remote == nil {
		return l.store.Open(f.Name)
	}
	return l.remote.cache.OpenPart(ctx, f.Name, f.Bytes)
}
