package lake

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

// keyPart is a column that rows are ordered by, through a transform.
type keyPart struct {
	specField
	column int
}

// sortKeys holds a key for each row of a batch. Keys compare as bytes the way their rows do, and none starts another.
type sortKeys struct {
	data []byte
	ends []int

	words []keyWord
	order []int32
}

// keyWord is eight bytes of a row's key.
type keyWord struct {
	word uint64
	row  int32
}

func (k *sortKeys) at(row int32) []byte { return k.data[k.ends[row]:k.ends[row+1]] }

func (k *sortKeys) fill(batch *columnar.Batch, parts []keyPart) {
	k.data, k.ends = k.data[:0], append(k.ends[:0], 0)
	next := make([]int, len(parts))
	for row := range batch.Rows {
		for i, part := range parts {
			v := &batch.Vectors[part.column]
			if k.data = append(k.data, v.Valid[row]); v.Valid[row] != 0 {
				number, text := valueAt(v, next[i])
				k.data = part.appendKey(k.data, v.Type, number, text)
				next[i]++
			}
		}
		k.ends = append(k.ends, len(k.data))
	}
}

// valueAt counts only the rows that have a value.
func valueAt(v *columnar.Vector, place int) (number int64, text []byte) {
	if v.Type.Fixed() {
		return v.Numbers[place], nil
	}
	return 0, v.Texts.At(v.Codes[place])
}

func (p keyPart) appendKey(key []byte, t schema.Type, number int64, text []byte) []byte {
	switch {
	case p.transform != schema.ByValue:
		return binary.BigEndian.AppendUint32(key, uint32(p.number(t, number, text))^1<<31)
	case t == schema.Double && math.IsNaN(math.Float64frombits(uint64(number))):
		number = math.MaxInt64
	case t == schema.Double && number < 0:
		number ^= math.MaxInt64
	case !t.Fixed():
		for zero := bytes.IndexByte(text, 0); zero >= 0; zero = bytes.IndexByte(text, 0) {
			key, text = append(append(key, text[:zero]...), 0, 1), text[zero+1:]
		}
		return append(append(key, text...), 0, 0)
	}
	return binary.BigEndian.AppendUint64(key, uint64(number)^1<<63)
}

// sorted lists the rows by their keys. It is valid until the next call.
func (k *sortKeys) sorted() []int32 {
	k.words, k.order = k.words[:0], k.order[:0]
	for row := range int32(len(k.ends) - 1) {
		k.words = append(k.words, keyWord{row: row})
	}
	k.sortFrom(k.words, 0)
	for _, w := range k.words {
		k.order = append(k.order, w.row)
	}
	return k.order
}

// sortFrom orders rows whose keys agree up to an offset. Going word by word keeps comparisons within the CPU's cache.
func (k *sortKeys) sortFrom(rows []keyWord, offset int) {
	const deepest = 64
	if len(rows) < 2 || len(k.at(rows[0].row)) <= offset {
		return
	}
	if offset == deepest {
		slices.SortFunc(rows, func(a, b keyWord) int { return bytes.Compare(k.at(a.row), k.at(b.row)) })
		return
	}
	for i := range rows {
		var word [8]byte
		copy(word[:], k.at(rows[i].row)[offset:])
		rows[i].word = binary.BigEndian.Uint64(word[:])
	}
	slices.SortFunc(rows, func(a, b keyWord) int { return cmp.Compare(a.word, b.word) })
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].word == rows[0].word {
			n++
		}
		k.sortFrom(rows[:n], offset+8)
		rows = rows[n:]
	}
}
