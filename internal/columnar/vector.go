// Package columnar holds rows as typed columns, and writes them as Parquet.
package columnar

import (
	"tarn/internal/schema"
)

// Batch is rows held as one Vector per column of a table.
type Batch struct {
	Rows    int
	Vectors []Vector
}

// NewBatch returns an empty batch with these columns.
func NewBatch(columns []schema.Column) *Batch {
	b := &Batch{Vectors: make([]Vector, len(columns))}
	for i, c := range columns {
		b.Vectors[i].Type = c.Type
		b.Vectors[i].Texts.plain = c.Type == schema.Binary
	}
	return b
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	b.Rows = 0
	for i := range b.Vectors {
		v := &b.Vectors[i]
		clear(v.Valid)
		v.Valid, v.Numbers, v.Codes = v.Valid[:0], v.Numbers[:0], v.Codes[:0]
		v.Texts.reset()
	}
}

// Grow adds n rows of nulls and returns the first of them. Fill each vector in the order of its rows.
func (b *Batch) Grow(n int) int {
	b.Rows += n
	for i := range b.Vectors {
		v := &b.Vectors[i]
		v.Valid = append(v.Valid, make([]byte, n)...)
	}
	return b.Rows - n
}

// Vector is one column of a Batch. Nulls take no place in Numbers or Codes.
type Vector struct {
	Type schema.Type
	// Valid has one byte per row: 1 for a value, 0 for null.
	Valid []byte
	// Numbers holds the values of a fixed type. Doubles are held as their bits.
	Numbers []int64
	// Codes holds the values of the other types, as entries of Texts.
	Codes []int32
	Texts Dictionary
}

// SetNumber gives a row of a fixed type its value.
func (v *Vector) SetNumber(row int, value int64) {
	v.Valid[row] = 1
	v.Numbers = append(v.Numbers, value)
}

// SetText gives a row its bytes, which it copies.
func (v *Vector) SetText(row int, value []byte) {
	v.Valid[row] = 1
	v.Codes = append(v.Codes, v.Texts.Add(value))
}

// RepeatText gives a row the text that was set last.
func (v *Vector) RepeatText(row int) {
	v.Valid[row] = 1
	v.Codes = append(v.Codes, v.Codes[len(v.Codes)-1])
}

// EditTexts passes each value through edit, which reports whether it has changed it. That is taken to be rare.
func (v *Vector) EditTexts(edit func([]byte) ([]byte, bool)) {
	edited := map[int32][]byte{}
	for code := range int32(v.Texts.Len()) {
		if text, changed := edit(v.Texts.At(code)); changed {
			edited[code] = text
		}
	}
	if len(edited) == 0 {
		return
	}
	old := v.Texts
	v.Texts = Dictionary{Exact: old.Exact}
	for i, code := range v.Codes {
		text, changed := edited[code]
		if !changed {
			text = old.At(code)
		}
		v.Codes[i] = v.Texts.Add(text)
	}
}

// count is how many rows have a value.
func (v *Vector) count() int { return len(v.Numbers) + len(v.Codes) }
