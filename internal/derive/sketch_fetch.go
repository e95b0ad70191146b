package derive

import (
	"io"
	"slices"
	"sync"

	"tarn/internal/columnar"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// A sketch file in S3 is read in three round trips: its footer, the keys of some row groups, and some pages.

// footerBytes hold the footer and the page indexes of most sketch files. Larger files get a share of their size more.
const (
	footerBytes = 64 << 10
	footerShare = 500
)

// keyColumns are checked against the seal. Reading a page of sketches checks its header.
func keyColumns() []schema.Column { return sketchesDef.Columns[:sketchColumn] }

func (r *SketchReader) readFooter(file storage.Reader, f *lake.File) ([]columnar.Group, error) {
	tail := footerBytes + f.Bytes/footerShare
	if err := storage.Prefetch(file, storage.Extent{Offset: f.Bytes - tail, Size: tail}); err != nil {
		return nil, err
	}
	checked := keyColumns()
	if r.lake.Remote() {
		checked = nil // that would fetch every row group's keys, so readIndexes checks those that it reads
	}
	if err := f.CheckSeal(file, checked); err != nil {
		return nil, err
	}
	return readGroups(file, f)
}

// readIndexes gives the indexes of the row groups with these numbers.
func (r *SketchReader) readIndexes(file storage.Reader, f *lake.File, groups []columnar.Group, numbers []int) ([]*groupIndex, error) {
	fetchKeys := sync.OnceValue(func() error {
		if err := storage.Prefetch(file, keyExtents(groups, numbers)...); err != nil || !r.lake.Remote() {
			return err
		}
		return f.CheckGroups(file, keyColumns(), numbers)
	})
	indexes := make([]*groupIndex, len(numbers))
	for i, number := range numbers {
		var err error
		indexes[i], err = cached(r.indexes, indexKey{f.Name, number}, func() (*groupIndex, int, error) {
			if err := fetchKeys(); err != nil {
				return nil, 0, err
			}
			index, err := readGroupIndex(file, groups[number])
			if err != nil {
				return nil, 0, err
			}
			return index, index.size(), nil
		})
		if err != nil {
			return nil, err
		}
	}
	return indexes, nil
}

func keyExtents(groups []columnar.Group, numbers []int) (extents []storage.Extent) {
	for _, number := range numbers {
		for column := range sketchColumn {
			for offset, size := range groups[number].Chunks[column].Extents() {
				extents = append(extents, storage.Extent{Offset: offset, Size: size})
			}
		}
	}
	return extents
}

// readSketches passes on the sketches of the rows that pass the filter.
func (f *filter) readSketches(file io.ReaderAt, groups []*groupIndex, read fileRead, use func(encoded []byte) error) error {
	rows := make([][]int, len(groups))
	var pages []storage.Extent
	for i, g := range groups {
		rows[i] = f.rows(g, read)
		for _, page := range g.pages {
			if at, _ := slices.BinarySearch(rows[i], page.FirstRow); at < len(rows[i]) && rows[i][at] < page.FirstRow+page.Rows {
				offset, size := page.Extent()
				pages = append(pages, storage.Extent{Offset: offset, Size: size})
			}
		}
	}
	err := storage.Prefetch(file, pages...)
	for i := 0; i < len(groups) && err == nil; i++ {
		err = groups[i].readSketches(file, rows[i], use)
	}
	return err
}
