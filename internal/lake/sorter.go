package lake

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sort"

	"tarn/internal/columnar"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

const (
	// sortBytes is how much a sorter holds before it spills.
	sortBytes = 48 << 20
	// keyBytes is about what it takes to sort a row, beyond the row itself.
	keyBytes = 64
	// runsAtOnce is how many runs are merged at once. A block of each must fit in half the memory.
	runsAtOnce = 24
)

// sorter orders any number of rows in bounded memory. What does not fit is spilled as sorted runs of small row groups.
type sorter struct {
	columns    []schema.Column
	parts      []keyPart
	scratchDir string
	limit      int

	held, spare *columnar.Batch
	keys        sortKeys
	gatherer    columnar.Gatherer
	reader      columnar.GroupReader

	rows    int64
	lastKey []byte // the greatest so far
	scratch *storage.Scratch
	runs    [][]block
	spilled columnar.Summary // the rows and bytes of all runs
}

// block is a row group of a run.
type block struct {
	firstKey []byte
	file     io.ReaderAt
	group    columnar.Group
}

func (s *sorter) size() int { return s.held.Bytes() + keyBytes*s.held.Rows }

func (s *sorter) add(batch *columnar.Batch) error {
	if s.held.Rows > 0 && s.size()+batch.Bytes() > s.limit {
		if err := s.spillHeld(); err != nil {
			return err
		}
	}
	s.held.Append(batch)
	s.rows += int64(batch.Rows)
	return nil
}

// sortHeld lists the rows in memory in order, and readies the gatherer for them.
func (s *sorter) sortHeld() []int32 {
	s.keys.fill(s.held, s.parts)
	s.gatherer.Use(s.held)
	order := s.keys.sorted()
	if n := len(order); n > 0 && bytes.Compare(s.keys.at(order[n-1]), s.lastKey) > 0 {
		s.lastKey = bytes.Clone(s.keys.at(order[n-1]))
	}
	return order
}

func (s *sorter) spillHeld() error {
	defer s.held.Reset()
	return s.spill(func(emit func([]int32) error) error { return emit(s.sortHeld()) })
}

// spill makes a run of the rows that produce emits.
func (s *sorter) spill(produce func(emit func(rows []int32) error) error) (err error) {
	if s.scratch == nil {
		if s.scratch, err = storage.NewScratch(s.scratchDir); err != nil {
			return err
		}
	}
	w := columnar.NewWriter(s.scratch, &schema.Table{Columns: s.columns})
	var run []block
	err = produce(func(rows []int32) error {
		for some := range slices.Chunk(rows, 1+s.limit/(2*runsAtOnce)/(s.size()/s.held.Rows)) {
			s.spare.Reset()
			s.gatherer.Gather(s.spare, some)
			run = append(run, block{firstKey: bytes.Clone(s.keys.at(some[0]))})
			if err := w.Write(s.spare); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	summary, err := w.Close()
	if err != nil {
		return err
	}
	file := io.NewSectionReader(s.scratch, s.scratch.Size()-summary.Bytes, summary.Bytes)
	groups, err := columnar.ReadGroups(file, summary.Bytes)
	for i, group := range groups {
		run[i].file, run[i].group = file, group
	}
	s.runs, s.spilled.Rows, s.spilled.Bytes = append(s.runs, run), s.spilled.Rows+summary.Rows, s.spilled.Bytes+summary.Bytes
	return err
}

// finish emits all rows in order, as stretches of rows that the gatherer and the keys know during the call.
func (s *sorter) finish(ctx context.Context, emit func(rows []int32) error) error {
	if len(s.runs) == 0 {
		return emit(s.sortHeld())
	}
	err := s.spillHeld()
	for err == nil && len(s.runs) > runsAtOnce {
		n := min(runsAtOnce, len(s.runs)-runsAtOnce+1)
		runs := s.runs[:n]
		s.runs = s.runs[n:]
		err = s.spill(func(emit func([]int32) error) error { return s.merge(ctx, runs, emit) })
	}
	if err != nil {
		return err
	}
	return s.merge(ctx, s.runs, emit)
}

// merge reads blocks by their first keys until memory is full. No unread row comes before the next block's first, so
// the rows up to that one are done. Those that stay are from one block of each run at most.
func (s *sorter) merge(ctx context.Context, runs [][]block, emit func(rows []int32) error) error {
	blocks := slices.Concat(runs...)
	slices.SortStableFunc(blocks, func(a, b block) int { return bytes.Compare(a.firstKey, b.firstKey) })
	for len(blocks) > 0 {
		for full := false; !full && len(blocks) > 0; full, blocks = s.size() >= s.limit, blocks[1:] {
			if err := s.reader.Read(blocks[0].file, &blocks[0].group, s.columns, s.held); err != nil {
				return err
			}
		}
		order := s.sortHeld()
		done := sort.Search(len(order), func(i int) bool {
			return len(blocks) > 0 && bytes.Compare(s.keys.at(order[i]), blocks[0].firstKey) > 0
		})
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := emit(order[:done]); err != nil {
			return err
		}
		s.spare.Reset()
		s.gatherer.Gather(s.spare, order[done:])
		s.held.Reset()
		s.held.Append(s.spare)
	}
	return nil
}

func (s *sorter) close() {
	if s.scratch != nil {
		_ = s.scratch.Close() // its bytes no longer matter
		s.scratch = nil
	}
}
