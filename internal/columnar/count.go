package columnar

import (
	"bytes"
	"io"
	"slices"

	"tarn/internal/schema"
)

// Counter reads how often values occur in chunks, without building rows: a dictionary's entry is visited once.
type Counter struct {
	pages  Decoder
	counts []int32
	number []byte
}

// Count visits the values of a chunk of the given type, but for nulls and the rows in skip, which ascend.
// A value is in Parquet's plain form, or one byte for a boolean, and may be visited more than once.
func (c *Counter) Count(file io.ReaderAt, chunk *Chunk, t schema.Type, skip []int, visit func(value []byte, times int64)) error {
	if !chunk.suits(t) {
		return errUnreadable
	}
	return c.pages.eachPage(file, chunk, func(p dataPage) error {
		page, err := c.pages.decode(p)
		if err != nil {
			return err
		}
		end, _ := slices.BinarySearch(skip, p.first+p.rows)
		c.count(page, skip[:end], p.first)
		skip = skip[end:]
		for i, times := range c.counts {
			if times > 0 && t.Fixed() {
				c.number = appendPlain(c.number[:0], t, page.values.numbers[i])
				visit(c.number, int64(times))
			} else if times > 0 {
				visit(page.values.text(i), int64(times))
			}
		}
		return nil
	})
}

// count counts each of a page's values, without some rows. They are numbered from first.
func (c *Counter) count(page decodedPage, skip []int, first int) {
	c.counts = append(c.counts[:0], make([]int32, page.values.len())...)
	counts := c.counts
	for _, code := range page.codes {
		counts[code]++
	}
	for i := 0; page.codes == nil && i < len(counts); i++ {
		counts[i] = 1
	}
	place, from := 0, 0
	for _, row := range skip {
		place, from = place+bytes.Count(page.valid[from:row-first], []byte{1}), row-first
		switch {
		case page.valid[from] == 0:
		case page.codes == nil:
			counts[place]--
		default:
			counts[page.codes[place]]--
		}
	}
}
