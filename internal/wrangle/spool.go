package wrangle

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync"

	"tarn/internal/privacy"
	"tarn/internal/storage"
)

// Rows that belong to no partition of the table are spooled under these.
const (
	rejectedRows  int32 = math.MinInt32 + iota
	failedRows          // the table's rules have set them aside
	undecidedRows       // their day and month may be the other way round
)

const (
	// A worker's buffer starts small enough for the CPU's cache, and grows while rows are scattered over so many
	// partitions that their extents would be tiny.
	firstBufferBytes = 2 << 20
	allBuffersBytes  = 128 << 20
	goodExtentBytes  = 64 << 10
	maxExtentBytes   = 1 << 20
)

// spool keeps rows on disk, by partition.
type spool struct {
	file    *storage.Scratch
	mu      sync.Mutex
	extents map[int32][]storage.Extent
}

// spoolBuffer collects one worker's rows.
type spoolBuffer struct {
	screen *privacy.Screen // nil if it has nothing to do
	spool  *spool
	rows   []byte
	runs   []run
	limit  int // the size at which it is flushed
	most   int // the largest limit
	out    []byte
}

// run is adjacent rows of one partition.
type run struct {
	partition  int32
	start, end uint32
}

// keep files the row that starts at start and ends the buffer.
func (b *spoolBuffer) keep(start int, partition int32) error {
	if last := len(b.runs) - 1; last >= 0 && b.runs[last].partition == partition && len(b.rows)-int(b.runs[last].start) < maxExtentBytes {
		b.runs[last].end = uint32(len(b.rows))
	} else {
		b.runs = append(b.runs, run{partition, uint32(start), uint32(len(b.rows))})
	}
	if len(b.rows) < b.limit {
		return nil
	}
	return b.flush()
}

func (b *spoolBuffer) flush() error {
	slices.SortFunc(b.runs, func(x, y run) int {
		if x.partition != y.partition {
			return cmp.Compare(x.partition, y.partition)
		}
		return cmp.Compare(x.start, y.start)
	})
	extents := 0
	for runs := b.runs; len(runs) > 0; {
		// One write carries many small extents.
		var written []run
		for b.out = b.out[:0]; len(runs) > 0 && len(b.out) < maxExtentBytes; runs = runs[1:] {
			r := runs[0]
			if len(written) == 0 || written[len(written)-1].partition != r.partition {
				written = append(written, run{partition: r.partition, start: uint32(len(b.out))})
			}
			b.out = append(b.out, b.rows[r.start:r.end]...)
			written[len(written)-1].end = uint32(len(b.out))
		}
		if err := b.spool.write(b.out, written); err != nil {
			return err
		}
		extents += len(written)
	}
	if len(b.rows) < extents*goodExtentBytes {
		b.limit = min(2*b.limit, b.most)
	}
	b.rows, b.runs = b.rows[:0], b.runs[:0]
	return nil
}

func (s *spool) write(rows []byte, runs []run) error {
	whole, err := s.file.Append(rows)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range runs {
		s.extents[r.partition] = append(s.extents[r.partition], storage.Extent{Offset: whole.Offset + int64(r.start), Size: int64(r.end - r.start)})
	}
	return nil
}

// Piece is as many rows of one partition as can be sorted at once. It becomes one file.
type Piece struct {
	Partition int32
	Bytes     int64
	extents   []storage.Extent
}

// pieces cuts a partition into even pieces of about limit bytes at most.
func (s *spool) pieces(partition int32, limit int64) (pieces []Piece) {
	var total int64
	for _, e := range s.extents[partition] {
		total += e.Size
	}
	even := total/(total/limit+1) + 1
	for _, e := range s.extents[partition] {
		if len(pieces) == 0 || pieces[len(pieces)-1].Bytes >= even {
			pieces = append(pieces, Piece{Partition: partition})
		}
		last := &pieces[len(pieces)-1]
		last.Bytes, last.extents = last.Bytes+e.Size, append(last.extents, e)
	}
	return pieces
}

func (s *spool) partitions() []int32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.extents)), func(p int32) bool { return p <= undecidedRows })
}

// read returns a piece's rows, in buffer if it is large enough, with padding in their capacity.
func (s *spool) read(p Piece, buffer []byte) ([]byte, error) {
	if need := int(p.Bytes) + padding; cap(buffer) < need {
		buffer = make([]byte, need+need/8)
	}
	rest := buffer[:p.Bytes]
	for _, e := range p.extents {
		if _, err := s.file.ReadAt(rest[:e.Size], e.Offset); err != nil {
			return nil, err
		}
		rest = rest[e.Size:]
	}
	return buffer[:p.Bytes], nil
}
