package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// leastCopyBytes is what even the smallest copy counts for, which bounds their number.
	leastCopyBytes = 64 << 10
	// The cache is measured whenever it has grown by one of these shares of its limit, and cut back by one.
	shares = 16
	// tallyName is a file to which processes append a byte for each tallyBytes that they add.
	tallyName  = "tally"
	tallyBytes = 16 << 10
	// spareBytes of the disk are left for the stream.
	spareBytes = 512 << 20
)

// ErrNoRoom says that the disk cannot hold what a reader needs at once.
var ErrNoRoom = errors.New("the disk has no room for what must be fetched from S3: read fewer days or columns at once, or give --lake a larger disk")

// grew trims the cache if that is due. Failures only put that off.
func (c *Cache) grew(bytes int64) {
	if bytes == 0 {
		return
	}
	tally, err := os.OpenFile(c.Path(tallyName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return
	}
	defer tally.Close()
	_, _ = tally.Write(make([]byte, (bytes+tallyBytes-1)/tallyBytes))
	if info, err := tally.Stat(); err == nil && info.Size()*tallyBytes > c.limit/shares && tally.Truncate(0) == nil {
		_ = c.trim(c.limit - c.limit/shares)
	}
}

// checkRoom gives up all copies that are not in use before it fails.
func (c *Cache) checkRoom(extents []Extent) error {
	fits := func() bool {
		var disk syscall.Statfs_t
		if syscall.Statfs(c.Path(""), &disk) != nil {
			return true
		}
		free := int64(disk.Bavail)*int64(disk.Bsize) - spareBytes //nolint:unconvert // the types differ between systems
		for _, e := range extents {
			free -= e.Size
		}
		return free >= 0
	}
	if fits() || c.Clear() == nil && fits() {
		return nil
	}
	return &fs.PathError{Op: "fill", Path: c.Path(""), Err: ErrNoRoom}
}

// Clear removes all copies that are not in use.
func (c *Cache) Clear() error { return c.trim(0) }

// trim evicts the copies that were used longest ago, until the others fit.
func (c *Cache) trim(limit int64) error {
	type copied struct {
		name  string
		bytes int64
		used  time.Time
	}
	copies, total := map[string]copied{}, int64(0)
	err := fs.WalkDir(os.DirFS(c.Path("")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || name == tallyName {
			return ignoreMissing(err)
		}
		info, err := entry.Info()
		if err != nil {
			return ignoreMissing(err)
		}
		name, isList := strings.CutSuffix(name, rangesSuffix)
		own, bytes := copies[name], system(info).Blocks*512
		if isList {
			own.used, bytes = info.ModTime(), leastCopyBytes
		}
		copies[name], total = copied{name, own.bytes + bytes, own.used}, total+bytes
		return nil
	})
	if err != nil {
		return fmt.Errorf("trim the cache: %w", err)
	}
	oldest := make([]copied, 0, len(copies))
	for _, own := range copies {
		oldest = append(oldest, own)
	}
	slices.SortFunc(oldest, func(a, b copied) int { return a.used.Compare(b.used) })
	for i := 0; i < len(oldest) && total > limit; i++ {
		if c.evict(oldest[i].name) {
			total -= oldest[i].bytes
		}
	}
	return nil
}

// Evict removes the copy of a name, and those whose names start with it, unless they are in use.
func (c *Cache) Evict(name string) {
	dir, base := path.Split(name)
	entries, _ := os.ReadDir(c.Path(dir)) // without it there are none
	for _, entry := range entries {
		if own, isList := strings.CutSuffix(entry.Name(), rangesSuffix); isList && strings.HasPrefix(own, base) {
			c.evict(dir + own)
		}
	}
}

// evict removes a copy unless it is in use.
func (c *Cache) evict(name string) bool {
	list, err := os.OpenFile(c.Path(name)+rangesSuffix, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return false
	}
	defer list.Close()
	if lock(list, syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return false
	}
	info, err := list.Stat()
	return err == nil && system(info).Nlink > 0 && c.drop(name) == nil
}
