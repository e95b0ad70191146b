package lake

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"tarn/internal/storage"
)

// A run is a file of entries in the order of their hashes. An entry is the hash of a row's id and the row's time in
// microseconds, each 8 bytes, little-endian.
const (
	entryBytes   = 16
	blockEntries = 256
)

type idEntry struct {
	hash uint64
	time int64
}

// idCursor moves forward through a run. After an error it is at the end.
type idCursor struct {
	file  storage.Reader
	block []byte // the entries that are read and not passed
	next  int64  // the entry that follows the block
	floor uint64 // no entry from next on is below it
	store [blockEntries * entryBytes]byte
	err   error
}

func (c *idCursor) entries() int64 { return c.file.Size() / entryBytes }

func (c *idCursor) hashAt(i int) uint64 { return binary.LittleEndian.Uint64(c.block[i*entryBytes:]) }

func (c *idCursor) read(from, end int64) bool {
	end = min(end, from+blockEntries)
	if c.block = nil; c.err != nil || from >= end {
		return false
	}
	block := c.store[:(end-from)*entryBytes]
	if _, c.err = c.file.ReadAt(block, from*entryBytes); c.err != nil {
		return false
	}
	c.block, c.next = block, end
	c.floor = c.hashAt(int(end-from) - 1)
	return true
}

func (c *idCursor) peek() (idEntry, bool) {
	if len(c.block) == 0 && !c.read(c.next, c.entries()) {
		return idEntry{}, false
	}
	return idEntry{c.hashAt(0), int64(binary.LittleEndian.Uint64(c.block[8:]))}, true
}

func (c *idCursor) pass() { c.block = c.block[entryBytes:] }

// seek passes the entries below a hash. Hashes are spread evenly, so a guess by proportion mostly finds its block.
func (c *idCursor) seek(hash uint64) {
	if hash > c.floor {
		// The first entry that is wanted lies from low to high.
		low, high, floor, ceiling := c.next, c.entries(), c.floor, uint64(math.MaxUint64)
		for tries := 0; ; tries++ {
			share := float64(hash-floor) / (float64(ceiling-floor) + 1)
			if tries > 4 {
				share = 0.5 // many rows have one id
			}
			from := max(low, low+int64(share*float64(high-low))-blockEntries/2)
			if !c.read(from, high) {
				c.next, c.floor = low, floor
				return
			}
			if c.floor < hash {
				low, floor = c.next, c.floor
				continue
			}
			if c.hashAt(0) < hash || from == low {
				break
			}
			high, ceiling = from, c.hashAt(0)
		}
	}
	for len(c.block) > 0 && c.hashAt(0) < hash {
		c.pass()
	}
}

// intersect visits the entries of both runs whose hash is in both. It reads little of the larger one.
func intersect(a, b storage.Reader, inA, inB func(idEntry)) error {
	left, right := &idCursor{file: a}, &idCursor{file: b}
	take := func(c *idCursor, hash uint64, visit func(idEntry)) {
		for e, ok := c.peek(); ok && e.hash == hash; e, ok = c.peek() {
			visit(e)
			c.pass()
		}
	}
	for {
		x, more := left.peek()
		y, moreToo := right.peek()
		switch {
		case !more || !moreToo:
			return errors.Join(left.err, right.err)
		case x.hash < y.hash:
			left.seek(y.hash)
		case x.hash > y.hash:
			right.seek(x.hash)
		default:
			take(left, x.hash, inA)
			take(right, x.hash, inB)
		}
	}
}

// writeRun makes a durable run of what fill adds, in order.
func writeRun(store storage.Store, name string, fill func(add func(idEntry)) error) error {
	file, err := store.Create(name)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 256<<10)
	w := runWriter{out: out, seed: xxh3.HashString(runSalt(name))}
	err = fill(w.add)
	w.endBlock(true)
	if err = errors.Join(err, out.Flush(), file.Close()); err != nil {
		_ = store.Remove(name) // else TidyIDs does
	}
	return err
}

// mergeRuns adds the entries of some runs, in order.
func mergeRuns(files []storage.Reader, add func(idEntry)) error {
	var cursors []*idCursor
	for _, file := range files {
		cursors = append(cursors, &idCursor{file: file})
	}
	for {
		var least *idCursor
		var entry idEntry
		for _, c := range cursors {
			if e, ok := c.peek(); ok && (least == nil || e.hash < entry.hash) {
				least, entry = c, e
			}
		}
		if least == nil {
			break
		}
		add(entry)
		least.pass()
	}
	if i := slices.IndexFunc(cursors, func(c *idCursor) bool { return c.err != nil }); i >= 0 {
		return cursors[i].err
	}
	return nil
}

func closeAll[T io.Closer](files []T) {
	for _, file := range files {
		_ = file.Close() // they were only read
	}
}
