package derive

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"unsafe"

	"tarn/internal/columnar"
	"tarn/internal/lake"
)

var decoders = sync.Pool{New: func() any { return new(columnar.Decoder) }}

func readGroups(file io.ReaderAt, f *lake.File) ([]columnar.Group, error) {
	groups, err := columnar.ReadGroups(file, f.Bytes)
	if err == nil && len(groups) > 0 && len(groups[0].Chunks) != len(sketchesDef.Columns) {
		return nil, fmt.Errorf("it has %d columns", len(groups[0].Chunks))
	}
	return groups, err
}

// groupIndex is the keys of one row group of a sketch file, and where their sketches are.
type groupIndex struct {
	labels [sketchColumn]labelColumn // all but the date's
	days   []int32
	pages  []columnar.Page
}

// labelColumn has for each row an index into values, the first of which is null.
type labelColumn struct {
	values []label
	codes  []int32
}

func (c *labelColumn) at(row int) label { return c.values[c.codes[row]] }

func (g *groupIndex) key(row int) key {
	c := &g.labels
	return key{app: c[appColumn].at(row), event: c[eventColumn].at(row), attr: c[attrColumn].at(row), value: c[valueColumn].at(row), day: g.days[row]}
}

// sameSeries reports whether two rows differ at most in their day.
func (g *groupIndex) sameSeries(a, b int) bool {
	for column := valueColumn; column >= appColumn; column-- {
		if codes := g.labels[column].codes; codes[a] != codes[b] {
			return false
		}
	}
	return true
}

func (g *groupIndex) size() int {
	size := 4*len(g.days) + len(g.pages)*int(unsafe.Sizeof(columnar.Page{}))
	for _, c := range g.labels {
		size += 4*len(c.codes) + labelBytes*len(c.values)
	}
	return size
}

// readSketches passes on the sketches of these rows, which ascend.
func (g *groupIndex) readSketches(file io.ReaderAt, rows []int, use func(encoded []byte) error) error {
	d := decoders.Get().(*columnar.Decoder)
	defer decoders.Put(d)
	for _, page := range g.pages {
		n, _ := slices.BinarySearch(rows, page.FirstRow+page.Rows)
		if n == 0 {
			continue
		}
		values, err := d.Binaries(file, page)
		if err != nil {
			return err
		}
		for _, row := range rows[:n] {
			if err := use(values[row-page.FirstRow]); err != nil {
				return err
			}
		}
		rows = rows[n:]
	}
	return nil
}

// keyReader reads the keys of row groups. It is all scratch memory.
type keyReader struct {
	columnar.GroupReader
	keys *columnar.Batch
}

var keyReaders = sync.Pool{New: func() any {
	r := &keyReader{keys: columnar.NewBatch(keyColumns())}
	for i := range r.keys.Vectors {
		r.keys.Vectors[i].Texts.Exact = true
	}
	return r
}}

func readGroupIndex(file io.ReaderAt, group columnar.Group) (_ *groupIndex, err error) {
	r := keyReaders.Get().(*keyReader)
	defer keyReaders.Put(r)
	r.keys.Reset()
	if err := r.Read(file, &group, keyColumns(), r.keys); err != nil {
		return nil, err
	}
	g, dates := &groupIndex{days: make([]int32, group.Rows)}, r.keys.Vectors[dateColumn].Numbers
	if len(dates) != group.Rows {
		return nil, errors.New("a row has no date")
	}
	for row, day := range dates {
		g.days[row] = int32(day)
	}
	var scratch []int32
	for column := appColumn; column <= valueColumn; column++ {
		v := &r.keys.Vectors[column]
		g.labels[column] = labelColumn{values: labels(v), codes: make([]int32, group.Rows)}
		for row, code := range rowCodes(v, group.Rows, &scratch) {
			g.labels[column].codes[row] = code + 1
		}
	}
	g.pages, err = group.Chunks[sketchColumn].Pages(file)
	return g, err
}

// sketchRow is a row of a sketch table.
type sketchRow struct {
	key
	encoded []byte
}

// cursor reads the rows of a sketch file in order.
type cursor struct {
	file    io.ReaderAt
	decoder columnar.Decoder
	groups  []columnar.Group // those to come, as with pages and values
	index   *groupIndex
	pages   []columnar.Page
	values  [][]byte
	number  int

	row sketchRow // valid until the next advance
}

// advance reports whether there is another row.
func (c *cursor) advance() (_ bool, err error) {
	for len(c.values) == 0 && err == nil {
		switch {
		case len(c.pages) > 0:
			c.values, err = c.decoder.Binaries(c.file, c.pages[0])
			c.number, c.pages = c.pages[0].FirstRow, c.pages[1:]
		case len(c.groups) > 0:
			if c.index, err = readGroupIndex(c.file, c.groups[0]); err == nil {
				c.pages, c.groups = c.index.pages, c.groups[1:]
			}
		default:
			return false, nil
		}
	}
	if err != nil {
		return false, err
	}
	c.row = sketchRow{key: c.index.key(c.number), encoded: c.values[0]}
	c.number, c.values = c.number+1, c.values[1:]
	return true, nil
}
