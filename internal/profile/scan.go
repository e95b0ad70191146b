package profile

import (
	"context"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"sync"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/parallel"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// filesAtOnce bounds the open files and their footers.
const filesAtOnce = 64

// scan counts columns straight from their pages. Each column is one goroutine's at a time, so nothing is merged.
type scan struct {
	lake    *lake.Lake
	columns []schema.Column
	tallies []*tally
}

// counters keep their buffers from column to column.
var counters = sync.Pool{New: func() any { return new(columnar.Counter) }}

func newScan(l *lake.Lake, columns []schema.Column) *scan {
	s := &scan{lake: l, columns: columns}
	for range columns {
		s.tallies = append(s.tallies, newTally())
	}
	return s
}

func (s *scan) read(ctx context.Context, files []*lake.File) error {
	for some := range slices.Chunk(files, filesAtOnce) {
		if err := s.readTogether(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

func (s *scan) readTogether(ctx context.Context, files []*lake.File) error {
	opened := make([]*parquetFile, len(files))
	defer func() {
		for _, f := range opened {
			if f != nil {
				_ = f.Close() // it was only read
			}
		}
	}()
	err := parallel.Each(ctx, runtime.GOMAXPROCS(0), files, func(_ context.Context, i int, f *lake.File) (err error) {
		if opened[i], err = openFile(s.lake, f, s.columns); err != nil {
			return err
		}
		return opened[i].readDeletes(s.lake, f.Deletes)
	})
	if err != nil {
		return err
	}
	return parallel.Each(ctx, runtime.GOMAXPROCS(0), s.columns, func(_ context.Context, i int, column schema.Column) error {
		add := s.tallies[i].add
		if column.Type == schema.Double {
			add = canonicalDoubles(add)
		}
		for _, f := range opened {
			if err := f.count(column, add); err != nil {
				return err
			}
		}
		return nil
	})
}

// canonicalDoubles makes one value of both zeros, and one of all NaNs, as SQL does.
func canonicalDoubles(add func([]byte, int64)) func([]byte, int64) {
	zero, nan := make([]byte, 8), binary.LittleEndian.AppendUint64(nil, math.Float64bits(math.NaN()))
	return func(value []byte, times int64) {
		if number := math.Float64frombits(binary.LittleEndian.Uint64(value)); number == 0 {
			value = zero
		} else if math.IsNaN(number) {
			value = nan
		}
		add(value, times)
	}
}

type parquetFile struct {
	storage.Reader
	name   string
	groups []columnar.Group
	// deleted has, for each row group, its rows that are deleted.
	deleted [][]int
}

func openFile(l *lake.Lake, f *lake.File, columns []schema.Column) (*parquetFile, error) {
	r, err := l.OpenFile(f, columns)
	if err != nil {
		return nil, err
	}
	groups, err := columnar.ReadGroups(r, r.Size())
	if err != nil {
		_ = r.Close() // it was only read
		return nil, lake.Damaged(f.Name, err)
	}
	return &parquetFile{Reader: r, name: f.Name, groups: groups, deleted: make([][]int, len(groups))}, nil
}

// positionColumn is where Iceberg's position deletes have their rows.
var positionColumn = schema.Column{ID: 2147483545, Type: schema.Long}

func (f *parquetFile) readDeletes(l *lake.Lake, deletes []*lake.File) error {
	var positions []int
	for _, d := range deletes {
		opened, err := openFile(l, d, []schema.Column{positionColumn})
		if err != nil {
			return err
		}
		err = opened.count(positionColumn, func(value []byte, _ int64) {
			positions = append(positions, int(binary.LittleEndian.Uint64(value)))
		})
		if _ = opened.Close(); err != nil {
			return err
		}
	}
	slices.Sort(positions)
	first := 0
	for g, group := range f.groups {
		end, _ := slices.BinarySearch(positions, first+group.Rows)
		f.deleted[g], positions = positions[:end], positions[end:]
		for i := range f.deleted[g] {
			f.deleted[g][i] -= first
		}
		first += group.Rows
	}
	return nil
}

// count visits the values of a column's live rows. A file that lacks the column has only nulls in it.
func (f *parquetFile) count(column schema.Column, visit func(value []byte, times int64)) error {
	counter := counters.Get().(*columnar.Counter)
	defer counters.Put(counter)
	for g := range f.groups {
		chunk := f.groups[g].Values(column.ID, 0)
		if chunk == nil {
			continue
		}
		if err := counter.Count(f, chunk, column.Type, f.deleted[g], visit); err != nil {
			return lake.Damaged(f.name, err)
		}
	}
	return nil
}
