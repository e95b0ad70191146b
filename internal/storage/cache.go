package storage

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
)

// Cache is a Store on S3 that keeps what it reads and writes in a local folder, which processes may share.
// A name must never get another content.
type Cache struct {
	remote *S3
	folder *Disk
	limit  int64
}

// NewCache returns a cache of about limit bytes in folder. Copies that are open may take it beyond that.
func NewCache(remote *S3, folder *Disk, limit int64) *Cache {
	return &Cache{remote: remote, folder: folder, limit: limit}
}

// Path is where the copy of a name is. Only what was fetched into an open Copy may be read there.
func (c *Cache) Path(name string) string { return c.folder.Path(name) }

// List implements Store.
func (c *Cache) List(dir string) ([]Entry, error) { return c.remote.List(dir) }

// Remove implements Store. A reader that has the file open may fail.
func (c *Cache) Remove(name string) error {
	if err := c.remote.Remove(name); err != nil {
		return err
	}
	return c.drop(name)
}

// Open implements Store. It fetches the whole file.
func (c *Cache) Open(name string) (Reader, error) { return c.OpenWhole(context.Background(), name) }

// OpenWhole is Open for a caller that may give up.
func (c *Cache) OpenWhole(ctx context.Context, name string) (Reader, error) {
	f, err := c.pin(ctx, name)
	if err != nil {
		return nil, err
	}
	if f.have == nil {
		err = f.fetchFirst()
	}
	if err == nil {
		err = f.Fetch(Extent{0, f.size})
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// OpenPart opens a file whose size is known, and fetches nothing yet. Its requests stop with ctx.
func (c *Cache) OpenPart(ctx context.Context, name string, size int64) (*Copy, error) {
	f, err := c.pin(ctx, name)
	if err != nil {
		return nil, err
	}
	if f.size != size {
		f.size, f.have = size, nil
	}
	return f, nil
}

// Create implements Store. The file stays in the cache, since what was written last is often read first.
func (c *Cache) Create(name string) (Writer, error) {
	f, err := c.pin(context.Background(), name)
	if err != nil {
		return nil, err
	}
	if f.have != nil {
		return nil, errors.Join(&fs.PathError{Op: "create", Path: c.remote.URL(name), Err: fs.ErrExist}, f.Close())
	}
	f.size = 0
	return &cacheWriter{copy: f}, nil
}

type cacheWriter struct {
	copy *Copy
	err  error
}

func (w *cacheWriter) Write(p []byte) (int, error) {
	n, err := w.copy.data.Write(p)
	w.copy.size, w.err = w.copy.size+int64(n), errors.Join(w.err, err)
	return n, err
}

func (w *cacheWriter) Sync() error { return w.copy.data.Sync() }

func (w *cacheWriter) Close() error {
	f, err := w.copy, w.err
	if err == nil {
		err = f.cache.remote.upload(f.ctx, f.name, f.data, f.size, false)
	}
	if err != nil {
		return errors.Join(err, f.cache.drop(f.name), f.Close())
	}
	_ = f.record([]Extent{{0, f.size}}) // or it is fetched when it is needed
	return f.Close()
}

// drop removes a copy, whoever has it open. Its ranges go first, so that they never describe another copy.
func (c *Cache) drop(name string) error {
	path, err := c.folder.inside(name)
	if err != nil {
		return err
	}
	for _, err := range []error{os.Truncate(path+rangesSuffix, 0), os.Remove(path), os.Remove(path + rangesSuffix)} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Prefetch tells a reader which parts are about to be read, so that a cached file gets them side by side.
func Prefetch(r io.ReaderAt, extents ...Extent) error {
	if f, cached := r.(interface{ Fetch(...Extent) error }); cached {
		return f.Fetch(extents...)
	}
	return nil
}
