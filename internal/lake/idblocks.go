package lake

import (
	"encoding/binary"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/zeebo/xxh3"

	"tarn/internal/storage"
)

// A run's entries are stored in small blocks, each with a checksum, since a search reads only a few. The checksum also
// covers the block's number, whether it is the last, and the random end of the file's name, which a rename keeps.
const (
	payloadBytes = 32 * entryBytes
	sumBytes     = 4
	storedBytes  = payloadBytes + sumBytes
)

func runSalt(name string) string {
	base := strings.TrimSuffix(path.Base(name), path.Ext(name))
	return base[strings.LastIndex(base, "-")+1:]
}

func blockSum(seed uint64, number int64, last bool, payload []byte) uint32 {
	if seed += uint64(number); last {
		seed = ^seed
	}
	return uint32(xxh3.HashSeed(payload, seed))
}

// runWriter takes entries. Its writer must remember an error, as a bufio.Writer does.
type runWriter struct {
	out    io.Writer
	seed   uint64
	number int64
	block  []byte
}

func (w *runWriter) add(e idEntry) {
	if len(w.block) == payloadBytes {
		w.endBlock(false)
	}
	w.block = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(w.block, e.hash), uint64(e.time))
}

func (w *runWriter) endBlock(last bool) {
	w.block = binary.LittleEndian.AppendUint32(w.block, blockSum(w.seed, w.number, last, w.block))
	_, _ = w.out.Write(w.block)
	w.block, w.number = w.block[:0], w.number+1
}

// runReader gives a run's entries without the checksums. It is for one goroutine.
type runReader struct {
	storage.Reader
	name   string
	seed   uint64
	blocks int64
	stored []byte
}

func openRun(store storage.Store, name string) (*runReader, error) {
	file, err := store.Open(name)
	if err != nil {
		return nil, err
	}
	r := &runReader{Reader: blamingReader{file, name}, name: name, seed: xxh3.HashString(runSalt(name)), blocks: (file.Size() + storedBytes - 1) / storedBytes}
	// Its last block says that none is missing.
	if r.Size() < 0 || r.Size()%entryBytes != 0 || r.blocks == 0 {
		err = &Damage{Name: name, Cause: errChecksum}
	} else {
		err = r.readBlocks(r.blocks-1, r.blocks, func([]byte) {})
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

func (r *runReader) Size() int64 { return r.Reader.Size() - r.blocks*sumBytes }

func (r *runReader) entries() int64 { return r.Size() / entryBytes }

func (r *runReader) ReadAt(p []byte, offset int64) (n int, err error) {
	skip, end := offset%payloadBytes, min(r.blocks, (offset+int64(len(p))+payloadBytes-1)/payloadBytes)
	err = r.readBlocks(offset/payloadBytes, end, func(payload []byte) {
		n += copy(p[n:], payload[min(skip, int64(len(payload))):])
		skip = 0
	})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (r *runReader) readBlocks(first, end int64, use func(payload []byte)) error {
	size := max(0, min(end*storedBytes, r.Reader.Size())-first*storedBytes)
	if int64(cap(r.stored)) < size {
		r.stored = make([]byte, size)
	}
	rest := r.stored[:size]
	if _, err := r.Reader.ReadAt(rest, first*storedBytes); err != nil {
		return Damaged(r.name, err)
	}
	for number := first; number < end; number++ {
		length := min(len(rest), storedBytes) - sumBytes
		if length < 0 || blockSum(r.seed, number, number == r.blocks-1, rest[:length]) != binary.LittleEndian.Uint32(rest[length:]) {
			return &Damage{Name: r.name, Cause: errChecksum}
		}
		use(rest[:length])
		rest = rest[length+sumBytes:]
	}
	return nil
}

// dropDamagedRun reports whether an error came from a run of the index or its filter, which is now gone. The next write
// indexes its commits again.
func (l *Lake) dropDamagedRun(err error) bool {
	d, ok := errors.AsType[*Damage](err)
	return ok && strings.HasPrefix(d.Name, idsDir+"/") && l.disk.Remove(d.Name) == nil
}
