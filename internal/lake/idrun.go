package lake

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"runtime"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"tarn/internal/parallel"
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
	file  *runReader
	block []byte // the entries that are read and not passed
	next  int64  // the entry that follows the block
	floor uint64 // no entry from next on is below it
	store [blockEntries * entryBytes]byte
	err   error
}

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
	if len(c.block) == 0 && !c.read(c.next, c.file.entries()) {
		return idEntry{}, false
	}
	return idEntry{c.hashAt(0), int64(binary.LittleEndian.Uint64(c.block[8:]))}, true
}

func (c *idCursor) pass() { c.block = c.block[entryBytes:] }

// seek passes the entries below a hash. Hashes are spread evenly, so a guess by proportion mostly finds its block.
func (c *idCursor) seek(hash uint64) {
	if hash > c.floor {
		// The first entry that is wanted lies from low to high.
		low, high, floor, ceiling := c.next, c.file.entries(), c.floor, uint64(math.MaxUint64)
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

// intersect visits the entries of both runs whose hash is in both. It reads little of the larger one, and asks
// mayBeInB before it searches b.
func intersect(a, b *runReader, mayBeInB func(hash uint64) bool, inA, inB func(idEntry)) error {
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
		case x.hash > right.floor && !mayBeInB(x.hash):
			left.pass()
		case x.hash > y.hash:
			right.seek(x.hash)
		default:
			take(left, x.hash, inA)
			take(right, x.hash, inB)
		}
	}
}

// searchRuns intersects the run of a name with others, side by side. It visits one entry at a time.
func searchRuns(ctx context.Context, store storage.Store, name string, runs []*runReader, inOwn, inOthers func(idEntry)) error {
	var visiting sync.Mutex
	alone := func(visit func(idEntry)) func(idEntry) {
		return func(e idEntry) {
			visiting.Lock()
			defer visiting.Unlock()
			visit(e)
		}
	}
	return parallel.Each(ctx, runtime.GOMAXPROCS(0), runs, func(_ context.Context, _ int, run *runReader) error {
		own, err := openRun(store, name)
		if err != nil {
			return err
		}
		defer own.Close()
		search := func(mayHave func(uint64) bool) error {
			return intersect(own, run, mayHave, alone(inOwn), alone(inOthers))
		}
		if own.entries()*blockEntries > 4*run.entries() { // reading the run through costs less than asking its filter
			return search(anyHash)
		}
		return withFilter(store, run, search)
	})
}

// writeRun makes a durable run of what fill adds, in order.
func writeRun(store storage.Store, name string, fill func(add func(idEntry)) error) error {
	return writeIndexFile(store, name, func(out *bufio.Writer) error {
		w := runWriter{out: out, seed: xxh3.HashString(runSalt(name))}
		defer w.endBlock(true)
		return fill(w.add)
	})
}

func writeIndexFile(store storage.Store, name string, fill func(*bufio.Writer) error) error {
	file, err := store.Create(name)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 256<<10)
	if err = errors.Join(fill(out), out.Flush(), file.Close()); err != nil {
		_ = store.Remove(name) // else TidyIDs does
	}
	return err
}

// mergeRuns adds the entries of some runs, in order.
func mergeRuns(files []*runReader, add func(idEntry)) error {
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
