package storage

import (
	"context"
	"errors"
	"io/fs"
)

// Create implements Store. The file stays in the cache, since what was written last is often read first.
func (c *Cache) Create(name string) (Writer, error) { return c.create(name, false) }

// CreateAhead is Create for a new, unique name. Its Close only starts the upload, so that a core does not wait for
// the network. This cache can read the file at once, but it is durable only after Await.
func (c *Cache) CreateAhead(name string) (Writer, error) { return c.create(name, true) }

func (c *Cache) create(name string, ahead bool) (Writer, error) {
	f, err := c.pin(context.Background(), name)
	if err != nil {
		return nil, err
	}
	if f.have != nil {
		return nil, errors.Join(&fs.PathError{Op: "create", Path: c.remote.URL(name), Err: fs.ErrExist}, f.Close())
	}
	f.size = 0
	return &cacheWriter{copy: f, ahead: ahead}, nil
}

type cacheWriter struct {
	copy  *Copy
	ahead bool
	err   error
}

func (w *cacheWriter) Write(p []byte) (int, error) {
	n, err := w.copy.data.Write(p)
	w.copy.size, w.err = w.copy.size+int64(n), errors.Join(w.err, err)
	return n, err
}

func (w *cacheWriter) Sync() error { return w.copy.data.Sync() }

func (w *cacheWriter) Close() error {
	f, err := w.copy, w.err
	if err == nil && !w.ahead {
		err = f.upload()
	}
	if err == nil {
		err = f.record([]Extent{{0, f.size}})
	}
	if err != nil {
		return errors.Join(err, f.cache.drop(f.name), f.Close())
	} else if !w.ahead {
		return f.Close()
	}
	f.cache.send(f)
	return nil
}

func (f *Copy) upload() error { return f.cache.remote.upload(f.ctx, f.name, f.data, f.size, false) }

type sent struct {
	done chan struct{}
	err  error
}

// send uploads a copy and closes it. A failure is kept for Await.
func (c *Cache) send(f *Copy) {
	s := &sent{done: make(chan struct{})}
	c.sending.Store(f.name, s)
	c.slots <- struct{}{}
	go func() {
		if s.err = errors.Join(f.upload(), f.Close()); s.err == nil {
			c.sending.Delete(f.name)
		}
		<-c.slots
		close(s.done)
	}()
}

// Await returns once a file from CreateAhead is in S3. For any other it does nothing.
func (c *Cache) Await(name string) error {
	s, ok := c.sending.Load(name)
	if !ok {
		return nil
	}
	<-s.(*sent).done
	return s.(*sent).err
}
