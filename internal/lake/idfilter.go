package lake

import (
	"bufio"
	"encoding/binary"
	"errors"
	"math/bits"
	"path"
	"strings"

	"github.com/zeebo/xxh3"

	"tarn/internal/storage"
)

// A large run has a Bloom filter beside it, an eighth of its size. Most ids are new, so a search needs only the filters
// in memory. A filter's blocks follow the order of the hashes, and have checksums as a run's do.
const (
	filterSuffix       = ".filter"
	filterBlockBytes   = 64
	filterBitsBytes    = filterBlockBytes - sumBytes
	filterBlockEntries = 32
	// filterProbes lets about one new id in 500 through.
	filterProbes = 8
	// leastFilteredBytes leaves out the runs that are soon merged.
	leastFilteredBytes = 16 << 20
)

func filterName(run string) string { return strings.TrimSuffix(run, idSuffix) + filterSuffix }

// idFilter is for one goroutine. After an error it lets every hash through.
type idFilter struct {
	file           storage.Reader
	name           string
	seed           uint64
	blocks, number int64
	block          [filterBlockBytes]byte // the one with that number
	err            error
}

func filterOf(run *runReader) *idFilter {
	name := filterName(run.name)
	return &idFilter{name: name, seed: xxh3.HashString(runSalt(name)), blocks: 1 + run.entries()/filterBlockEntries}
}

func (f *idFilter) blockOf(hash uint64) int64 {
	number, _ := bits.Mul64(hash, uint64(f.blocks))
	return int64(number)
}

// probe gives the next bit of a hash, and the state for the one after.
func (f *idFilter) probe(state uint64) (at *byte, mask byte, next uint64) {
	next = state * 0x9e3779b97f4a7c15
	bit, _ := bits.Mul64(next, 8*filterBitsBytes)
	return &f.block[bit/8], 1 << (bit % 8), next
}

func (f *idFilter) sum() uint32 {
	return blockSum(f.seed, f.number, f.number == f.blocks-1, f.block[:filterBitsBytes])
}

// writeFilter gives a run its filter.
func writeFilter(store storage.Local, name string) error {
	run, err := openRun(store, name)
	if err != nil {
		return err
	}
	defer run.Close()
	f, draft := filterOf(run), path.Join(path.Dir(name), uniqueName()+idDraft)
	err = writeIndexFile(store, draft, func(out *bufio.Writer) error {
		advance := func(to int64) {
			for ; f.number < to; f.number++ {
				binary.LittleEndian.PutUint32(f.block[filterBitsBytes:], f.sum())
				_, _ = out.Write(f.block[:]) // it remembers an error
				clear(f.block[:])
			}
		}
		defer advance(f.blocks)
		return mergeRuns([]*runReader{run}, func(e idEntry) {
			advance(f.blockOf(e.hash))
			for i, state := 0, e.hash; i < filterProbes; i++ {
				at, mask, next := f.probe(state)
				*at, state = *at|mask, next
			}
		})
	})
	if err != nil {
		return err
	}
	return store.Rename(draft, f.name)
}

// withFilter gives use a test that is true for at least the run's hashes. It is always true if the run has no filter.
func withFilter(store storage.Store, run *runReader, use func(mayHave func(hash uint64) bool) error) (err error) {
	f := filterOf(run)
	if f.file, err = store.Open(f.name); isMissing(err) {
		return use(anyHash)
	} else if err != nil {
		return err
	}
	defer f.file.Close()
	f.file, f.number = blamingReader{f.file, f.name}, -1
	err = use(f.mayHave)
	return errors.Join(err, f.err)
}

func anyHash(uint64) bool { return true }

func (f *idFilter) mayHave(hash uint64) bool {
	if number := f.blockOf(hash); number != f.number && f.err == nil {
		f.number = number
		_, err := f.file.ReadAt(f.block[:], number*filterBlockBytes)
		if err == nil && f.sum() != binary.LittleEndian.Uint32(f.block[filterBitsBytes:]) {
			err = errChecksum
		}
		if err != nil {
			f.err = Damaged(f.name, err)
		}
	}
	for i, state := 0, hash; i < filterProbes && f.err == nil; i++ {
		at, mask, next := f.probe(state)
		if state = next; *at&mask == 0 {
			return false
		}
	}
	return true
}
