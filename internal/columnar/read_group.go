package columnar

import (
	"io"
	"slices"

	"tarn/internal/schema"
)

// GroupReader turns whole row groups of what Writer wrote back into batches. The zero value is ready to use.
type GroupReader struct {
	pages Decoder
	// entries are the codes that the vector has for the chunk's dictionary.
	entries []int32
}

// Read adds a row group to a batch of these columns. It finds them by field id, and one that the file lacks has nulls.
// After an error the batch is of no use.
func (r *GroupReader) Read(file io.ReaderAt, group *Group, columns []schema.Column, batch *Batch) error {
	first := batch.Grow(group.Rows)
	for i, column := range columns {
		if c := group.Values(column.ID, i); c != nil {
			if err := r.chunk(file, c, &batch.Vectors[i], first); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *GroupReader) chunk(file io.ReaderAt, c *Chunk, v *Vector, first int) error {
	if !c.suits(v.Type) {
		return errUnreadable
	}
	r.entries = r.entries[:0]
	return r.pages.eachPage(file, c, func(p dataPage) error {
		page, err := r.pages.decode(p)
		if err != nil {
			return err
		}
		copy(v.Valid[first+p.first:], page.valid)
		switch values := page.values; {
		case page.codes == nil && v.Type.Fixed():
			v.Numbers = append(v.Numbers, values.numbers...)
		case page.codes == nil:
			v.Texts.plain = !v.Texts.Exact // as the writer's was
			v.Texts.Reserve(len(values.data))
			v.Codes = values.addTo(slices.Grow(v.Codes, page.present), &v.Texts)
		case v.Type.Fixed():
			v.Numbers = appendAt(v.Numbers, values.numbers, page.codes)
		default:
			if len(r.entries) == 0 {
				r.entries = values.addTo(r.entries, &v.Texts)
			}
			v.Codes = appendAt(v.Codes, r.entries, page.codes)
		}
		return nil
	})
}

// searchedTexts is the longest list in which repeats are sought. The writer has searched a longer one already.
const searchedTexts = 256

// addTo appends the codes that a dictionary gives the texts.
func (l *valueList) addTo(codes []int32, d *Dictionary) []int32 {
	add := d.Add
	if l.len() > searchedTexts && !d.Exact {
		add = d.push
	}
	for i := range l.len() {
		codes = append(codes, add(l.text(i)))
	}
	return codes
}

// appendAt appends the values at some places.
func appendAt[T any](to, values []T, places []int32) []T {
	to = slices.Grow(to, len(places))[:len(to)+len(places)]
	added := to[len(to)-len(places):]
	for i, place := range places {
		added[i] = values[place]
	}
	return to
}
