package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"tarn/internal/storage"
)

// filesAtOnce bounds the memory too: a reader of S3 holds 8 MiB.
const filesAtOnce = 12

// A carrier copies files from one store to another, and reads each back.
type carrier struct {
	from, to storage.Store
	// link lets two folders of one disk share the files, which nothing changes in place.
	link  bool
	tally *Tally
}

// mirror copies files of a folder. Those that the target has already are compared, and replaced if they differ.
func (c carrier) mirror(ctx context.Context, dir string, names []string) error {
	present, err := namesIn(c.to, dir)
	if err != nil {
		return err
	}
	have := setOf(present)
	copiers, ctx := errgroup.WithContext(ctx)
	copiers.SetLimit(filesAtOnce)
	for _, name := range names {
		copiers.Go(func() error {
			if ctx.Err() != nil || !have[name] && c.linked(name) {
				return ctx.Err()
			}
			r, err := c.from.Open(name)
			if err != nil {
				return err
			}
			defer r.Close()
			return c.carry(ctx, name, r, have[name])
		})
	}
	return copiers.Wait()
}

func (c carrier) linked(name string) bool {
	from, fromDisk := c.from.(*storage.Disk)
	to, toDisk := c.to.(*storage.Disk)
	if !c.link || !fromDisk || !toDisk || to.MakeDir(path.Dir(name)) != nil || os.Link(from.Path(name), to.Path(name)) != nil {
		return false
	}
	info, err := os.Stat(to.Path(name))
	if err != nil || to.Harden(name, info.Size()) != nil {
		_ = to.Remove(name) // or the copy fails
		return false
	}
	c.tally.add(info.Size())
	return true
}

// carry copies a file as far as it has grown.
func (c carrier) carry(ctx context.Context, name string, content io.ReaderAt, present bool) error {
	if present {
		want, size, err := pour(ctx, io.Discard, content)
		if err != nil {
			return err
		}
		if c.check(ctx, name, want) == nil {
			c.tally.add(size)
			if disk, ok := c.to.(storage.Local); ok { // its writer may have died before it synced
				return disk.Harden(name, size)
			}
			return nil
		}
		if err := errors.Join(ctx.Err(), c.to.Remove(name)); err != nil {
			return err
		}
	}
	w, err := c.to.Create(name)
	if err != nil {
		return err
	}
	sum, size, err := pour(ctx, w, content)
	if unmade := w.Close(); unmade != nil {
		err = errors.Join(err, unmade)
	} else if err != nil { // a part of a backup's database would pass for a whole backup
		err = errors.Join(err, c.to.Remove(name))
	}
	if err != nil {
		return fmt.Errorf("copy %s: %w", name, err)
	}
	c.tally.add(size)
	return c.check(ctx, name, sum)
}

func (c carrier) check(ctx context.Context, name string, want xxh3.Uint128) error {
	r, err := c.to.Open(name)
	if err != nil {
		return fmt.Errorf("read the copy back: %v", err) //nolint:errorlint // a missing file means one of the source
	}
	defer r.Close()
	got, _, err := pour(ctx, io.Discard, r)
	if err == nil && got != want {
		err = fmt.Errorf("the copy of %s has other bytes when it is read back", name)
	}
	return err
}

// pour writes a file to w, and sums it up.
func pour(ctx context.Context, w io.Writer, content io.ReaderAt) (sum xxh3.Uint128, size int64, err error) {
	hash, r := xxh3.New(), io.NewSectionReader(content, 0, math.MaxInt64)
	for err == nil {
		var n int64
		n, err = io.CopyN(io.MultiWriter(w, hash), r, 8<<20)
		size, err = size+n, cmp.Or(ctx.Err(), err)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return hash.Sum128(), size, err
}

func namesIn(store storage.Store, dir string) (names []string, err error) {
	entries, err := store.List(dir)
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names, err
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// keepOnly removes what an earlier attempt has left in a folder of the target.
func keepOnly(store storage.Store, dir string, names []string) error {
	present, err := namesIn(store, dir)
	wanted := setOf(names)
	for _, name := range present {
		if !wanted[name] && err == nil {
			err = storage.Withdraw(store, name)
		}
	}
	return err
}
