package columnar

import "iter"

// Extents gives the offset and the size of all that a reader may need of a chunk, besides the end of the file.
func (c *Chunk) Extents() iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		_ = yield(c.bytes.offset, c.bytes.size) && (c.bloom.offset == 0 || yield(c.bloom.offset, c.bloom.size))
	}
}

// Extent gives the offset and the size of a page.
func (p Page) Extent() (offset, size int64) { return p.bytes.offset, p.bytes.size }

// TailStart is where the row groups end. Indexes and the footer follow. It is 0 for a file that does not say where
// its bloom filters end, or has no field ids.
func TailStart(groups []Group) (start int64) {
	for _, group := range groups {
		for i := range group.Chunks {
			for offset, size := range group.Chunks[i].Extents() {
				if size <= 0 || group.Chunks[i].FieldID == 0 {
					return 0
				}
				start = max(start, offset+size)
			}
		}
	}
	return start
}
