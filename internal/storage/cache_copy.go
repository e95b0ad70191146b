package storage

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// A copy is a sparse file, and beside it NAME.ranges, a list of the ranges that are complete. A record is appended
// only after its bytes are synced. It is four 64-bit numbers: offset, length, the file's size, and a hash of those that
// is seeded with the sparse file's inode. Readers share a lock on the list, which an eviction must have alone.
const (
	rangesSuffix = ".ranges"
	recordBytes  = 32
	// gapBytes is how many bytes that nobody needs are fetched to save a request.
	gapBytes = 4 << 10
)

// Copy is the local copy of a remote file, which is not evicted while it is open. It may have holes, and fills those
// that it is asked to read.
type Copy struct {
	ctx          context.Context
	cache        *Cache
	name         string
	data, ranges *os.File
	inode        uint64
	size         int64

	mu    sync.Mutex
	have  []Extent // united; nil while nothing is known of the file
	added int64
}

func (c *Cache) pin(ctx context.Context, name string) (*Copy, error) {
	path, err := c.folder.inside(name)
	if err != nil {
		return nil, err
	}
	f := &Copy{ctx: ctx, cache: c, name: name}
	var list fs.FileInfo
	if f.ranges, list, err = shareLock(path + rangesSuffix); err != nil {
		return nil, err
	}
	if time.Since(list.ModTime()) > time.Minute {
		_ = os.Chtimes(f.ranges.Name(), time.Time{}, time.Now()) // or it is evicted sooner
	}
	if f.data, err = os.OpenFile(path, os.O_RDWR|syscall.O_NONBLOCK, 0); errors.Is(err, fs.ErrNotExist) {
		if err = f.ranges.Truncate(0); err == nil {
			f.data, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o644)
		}
	}
	if err == nil {
		err = f.readRanges(list.Size())
	}
	if err != nil {
		_ = f.Close() // nothing was written
		return nil, err
	}
	return f, nil
}

// shareLock opens a list of ranges, and makes sure that it was not evicted before the lock was taken.
func shareLock(path string) (*os.File, fs.FileInfo, error) {
	for {
		// Without O_NONBLOCK, which means nothing to a file, Go would set and clear it in four more system calls.
		list, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o644)
		if errors.Is(err, fs.ErrNotExist) {
			if err = os.MkdirAll(filepath.Dir(path), 0o755); err == nil {
				continue
			}
		}
		if err != nil {
			return nil, nil, err
		}
		var info fs.FileInfo
		if err = lock(list, syscall.LOCK_SH); err == nil {
			info, err = list.Stat()
		}
		if err == nil && system(info).Nlink > 0 {
			return list, info, nil
		}
		if _ = list.Close(); err != nil && !errors.Is(err, syscall.EINTR) {
			return nil, nil, err
		}
	}
}

func lock(f *os.File, how int) error {
	if err := syscall.Flock(int(f.Fd()), how); err != nil {
		return &fs.PathError{Op: "lock", Path: f.Name(), Err: err}
	}
	return nil
}

func system(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

func (f *Copy) readRanges(length int64) error {
	records := make([]byte, length)
	n, err := f.ranges.ReadAt(records, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	info, err := f.data.Stat()
	if err != nil {
		return err
	}
	f.inode, f.size = system(info).Ino, info.Size()
	for record := range slices.Chunk(records[:n-n%recordBytes], recordBytes) {
		e := Extent{int64(binary.LittleEndian.Uint64(record)), int64(binary.LittleEndian.Uint64(record[8:]))}
		if slices.Equal(record, f.appendRecord(make([]byte, 0, recordBytes), e)) {
			f.have = append(f.have, e)
		}
	}
	f.have = united(f.have, 0)
	return nil
}

func (f *Copy) appendRecord(records []byte, e Extent) []byte {
	start := len(records)
	for _, number := range []int64{e.Offset, e.Size, f.size} {
		records = binary.LittleEndian.AppendUint64(records, uint64(number))
	}
	return binary.LittleEndian.AppendUint64(records, xxh3.HashSeed(records[start:], f.inode))
}

// record declares written extents complete.
func (f *Copy) record(extents []Extent) error {
	if err := errors.Join(f.data.Truncate(f.size), f.data.Sync()); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.have == nil {
		f.added += leastCopyBytes
	}
	var records []byte
	for _, e := range extents {
		records, f.added = f.appendRecord(records, e), f.added+e.Size
	}
	f.have = united(append(f.have, extents...), 0)
	_, err := f.ranges.Write(records)
	return err
}

// Lacking lists the parts of these extents that are not there yet.
func (f *Copy) Lacking(extents ...Extent) (lacking []Extent) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range extents {
		start := max(e.Offset, 0)
		lacking = appendLacking(lacking, f.have, Extent{start, min(e.End(), f.size) - start})
	}
	return lacking
}

// Fetch completes these extents, side by side.
func (f *Copy) Fetch(extents ...Extent) error {
	lacking := united(f.Lacking(extents...), gapBytes)
	if len(lacking) == 0 {
		return nil
	}
	if err := f.cache.checkRoom(lacking); err != nil {
		return err
	}
	fetchers, ctx := errgroup.WithContext(f.ctx)
	fetchers.SetLimit(Requests)
	for _, e := range lacking {
		for at := e.Offset; at < e.End(); at += pieceBytes {
			fetchers.Go(func() error {
				got, err := f.cache.remote.download(ctx, f.name, nil, Extent{at, min(pieceBytes, e.End()-at)}, io.NewOffsetWriter(f.data, at))
				if err == nil && got.size != f.size {
					err = fmt.Errorf("%s is damaged: it does not have %d bytes", f.cache.remote.URL(f.name), f.size)
				}
				return err
			})
		}
	}
	if err := fetchers.Wait(); err != nil {
		return err
	}
	return f.record(lacking)
}

// fetchFirst gets the first piece of a file, and with it the size.
func (f *Copy) fetchFirst() error {
	got, err := f.cache.remote.download(f.ctx, f.name, nil, Extent{0, pieceBytes}, io.NewOffsetWriter(f.data, 0))
	if err != nil {
		return err
	}
	f.size = got.size
	return f.record([]Extent{{0, min(f.size, pieceBytes)}})
}

// ReadAt implements Reader.
func (f *Copy) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.Fetch(Extent{offset, int64(len(p))}); err != nil {
		return 0, err
	}
	return f.data.ReadAt(p, offset)
}

// Size implements Reader.
func (f *Copy) Size() int64 { return f.size }

// Close lets the copy be evicted.
func (f *Copy) Close() error {
	err := errors.Join(f.data.Close(), f.ranges.Close())
	if f.have == nil {
		f.cache.evict(f.name)
	}
	f.cache.grew(f.added)
	return err
}

// Path is where another program can read what has been fetched.
func (f *Copy) Path() string { return f.data.Name() }
