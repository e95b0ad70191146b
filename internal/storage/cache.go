package storage

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
)

// Cache is a Store on S3 that keeps what it reads and writes in a local folder, which processes may share.
// A name must never get another content.
type Cache struct {
	remote *S3
	folder *Disk
	limit  int64

	sending sync.Map // name to the *sent of a file from CreateAhead
	slots   chan struct{}
}

// NewCache returns a cache of about limit bytes in folder. Copies that are open may take it beyond that.
func NewCache(remote *S3, folder *Disk, limit int64) *Cache {
	return &Cache{remote: remote, folder: folder, limit: limit, slots: make(chan struct{}, Requests)}
}

// Path is where the copy of a name is. Only what was fetched into an open Copy may be read there.
func (c *Cache) Path(name string) string { return c.folder.Path(name) }

// List implements Store.
func (c *Cache) List(dir string) ([]Entry, error) { return c.remote.List(dir) }

// Remove implements Store. A reader that has the file open may fail.
func (c *Cache) Remove(name string) error {
	_ = c.Await(name) // it goes either way
	c.sending.Delete(name)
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

// Content is bytes of a known number.
type Content struct {
	io.Reader
	Size int64
}

// OpenMade opens a file that exists only in the cache, and makes it if it is not there. It must always come out the same.
func (c *Cache) OpenMade(ctx context.Context, name string, produce func() (Content, error)) (*Copy, error) {
	f, err := c.pin(ctx, name)
	if err != nil || f.have != nil {
		return f, err
	}
	content, err := produce()
	if err == nil {
		f.size = content.Size
		_, err = io.CopyN(io.NewOffsetWriter(f.data, 0), content, f.size)
	}
	if err == nil {
		err = f.record([]Extent{{0, f.size}})
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// drop removes a copy, whoever has it open. Its ranges go first, so that they never describe another copy.
func (c *Cache) drop(name string) error {
	path, err := c.folder.inside(name)
	if err != nil {
		return err
	}
	for _, err := range []error{os.Truncate(path+rangesSuffix, 0), os.Remove(path), os.Remove(path + rangesSuffix)} {
		if ignoreMissing(err) != nil {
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
