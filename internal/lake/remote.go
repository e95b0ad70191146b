package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"tarn/internal/engine"
	"tarn/internal/lake/catalog"
	"tarn/internal/memo"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

const (
	// ArchiveDir is the folder of the archive, beside the tables.
	ArchiveDir = "archive"
	// StreamDir, SpillDir and ServersDir stay in the folder: the disk stream, what no remote one took, and the servers' reports.
	StreamDir, SpillDir, ServersDir = "stream", "spill", "servers"

	cacheDir          = "cache"
	defaultCacheBytes = 10e9
)

// CacheSettings are those of the local copies of files in S3.
type CacheSettings struct {
	Size schema.Size `yaml:"size" help:"How much of the files in S3 a node keeps on its disk. The default is 10GB."`
}

// remote is the part of a lake that is in S3.
type remote struct {
	bucket *storage.S3
	cache  *storage.Cache
	supply *engine.Supply
	needs  *memo.Cache[needKey]
	lakeID string
}

func (l *Lake) connectStorage(ctx context.Context) error {
	if l.services.Storage == "" {
		return nil
	}
	bucket, err := storage.OpenS3(ctx, l.services.Storage)
	if err != nil {
		return fmt.Errorf("storage: %w", err)
	}
	folder, err := storage.NewDisk(l.Path(cacheDir))
	if err != nil {
		return err
	}
	bucket.ScratchDir = l.ScratchDir()
	cache := storage.NewCache(bucket, folder, cmp.Or(int64(l.services.Cache.Size), defaultCacheBytes))
	l.store, l.remote = cache, &remote{bucket: bucket, cache: cache, needs: memo.New[needKey](needsBytes)}
	return nil
}

func (r *remote) close() {
	if r != nil && r.supply != nil {
		r.supply.Close()
	}
}

// ClearCache removes this folder's copies of files in S3, except those that are being read.
func (l *Lake) ClearCache() error {
	if l.remote == nil {
		return nil
	}
	return l.remote.cache.Clear()
}

// Remote reports whether the tables and the archive are in S3.
func (l *Lake) Remote() bool { return l.remote != nil }

// Bucket is the lake's storage without the cache, or nil if that is its folder.
func (l *Lake) Bucket() *storage.S3 {
	if l.remote == nil {
		return nil
	}
	return l.remote.bucket
}

// Root identifies the lake: the URL of its storage, or else the path of its folder.
func (l *Lake) Root() string { return l.Where("") }

// Where is the URL or the path at which people and other programs find a file of the Store.
func (l *Lake) Where(name string) string {
	if l.remote != nil {
		return l.remote.bucket.URL(name)
	}
	return l.Path(name)
}

// engineDir is the local folder in which the engine finds the tables' files.
func (l *Lake) engineDir() string {
	if l.remote != nil {
		return cacheDir + "/" + tablesDir
	}
	return tablesDir
}

// SideBySide is how many files are worth reading at once, given how many are on a disk.
func (l *Lake) SideBySide(onDisk int) int {
	if l.remote != nil {
		return max(onDisk, storage.Requests)
	}
	return onDisk
}

// AwaitUploads returns once new files are in the storage. A commit does that itself; this is for files that go another way.
func (l *Lake) AwaitUploads(files ...*File) (err error) {
	for i := 0; l.remote != nil && i < len(files) && err == nil; i++ {
		err = l.remote.cache.Await(files[i].Name)
	}
	return err
}

// exists asks the storage itself, and never the cache.
func (l *Lake) exists(ctx context.Context, name string) (err error) {
	if l.remote != nil {
		if err = l.remote.cache.Await(name); err == nil {
			_, err = l.remote.bucket.Size(ctx, name)
		}
		return err
	}
	r, err := l.store.Open(name)
	if err != nil {
		return err
	}
	return r.Close()
}

// fetchMetadata gets a table's metadata, manifest list and manifests in one round trip, where each would else have
// to wait for the one that names it.
func (l *Lake) fetchMetadata(ctx context.Context, table string, pointer catalog.Pointer) {
	if l.remote == nil {
		return
	}
	names := l.db.Manifests(ctx, table)
	if pointer.Metadata == nil {
		names = append(names, nameAt(pointer.Location))
	}
	l.prefetch(ctx, names)
}

// prefetch brings small files from S3 into the cache, side by side.
func (l *Lake) prefetch(ctx context.Context, names []string) {
	if l.remote == nil {
		return
	}
	var fetchers errgroup.Group
	fetchers.SetLimit(2 * storage.Requests) // some wait for the disk
	for _, name := range names {
		fetchers.Go(func() error {
			r, err := l.remote.cache.OpenWhole(ctx, name)
			if err != nil {
				return err
			}
			return r.Close()
		})
	}
	_ = fetchers.Wait() // reading them tells
}

func (l *Lake) hintManifests(ctx context.Context, t *Table) {
	if l.remote != nil && t != nil {
		l.db.SetManifests(ctx, t.Name, t.manifestFiles())
	}
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }
