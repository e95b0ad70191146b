package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"

	"tarn/internal/schema"
)

// Check is Read for an empty batch, which also compares every page with its CRC, and the values with the footer.
func (r *GroupReader) Check(file io.ReaderAt, group *Group, columns []schema.Column, batch *Batch) (err error) {
	for _, c := range group.Chunks {
		if r.pages.packed, err = c.bytes.read(file, r.pages.packed); err != nil {
			return err
		}
		if err := checkPages(r.pages.packed); err != nil {
			return err
		}
	}
	if err := r.Read(file, group, columns, batch); err != nil {
		return err
	}
	for _, c := range group.Chunks {
		i := slices.IndexFunc(columns, func(column schema.Column) bool { return column.ID == c.FieldID })
		if i < 0 {
			continue
		}
		if v := &batch.Vectors[i]; c.Nulls != int64(group.Rows-v.count()) || !v.Within(c.Low, c.High) {
			return fmt.Errorf("the column %s does not agree with the footer", columns[i].Name)
		}
	}
	return nil
}

func checkPages(chunk []byte) error {
	for len(chunk) > 0 {
		header, packed, rest, err := cutPage(chunk)
		if chunk = rest; err != nil || int32(crc32.ChecksumIEEE(packed)) != header.CRC {
			return errors.New("a page does not match its checksum")
		}
	}
	return nil
}

// Within reports whether no value lies outside bounds in Parquet's plain form. Nil bounds hold all.
func (v *Vector) Within(low, high []byte) bool {
	if low == nil || high == nil {
		return true
	}
	if !v.Type.Fixed() {
		for code := range int32(v.Texts.Len()) {
			if text := v.Texts.At(code); bytes.Compare(text, low) < 0 || bytes.Compare(text, high) > 0 {
				return false
			}
		}
		return true
	}
	least, most := int64(word(low)), int64(word(high))
	if v.Type == schema.Date && len(low) == 4 && len(high) == 4 {
		least, most = int64(int32(binary.LittleEndian.Uint32(low))), int64(int32(binary.LittleEndian.Uint32(high)))
	}
	if v.Type == schema.Double {
		value := func(word int64) float64 { return math.Float64frombits(uint64(word)) }
		return !slices.ContainsFunc(v.Numbers, func(n int64) bool { return value(n) < value(least) || value(n) > value(most) })
	}
	return !slices.ContainsFunc(v.Numbers, func(n int64) bool { return n < least || n > most })
}

// Nulls counts the rows without a value.
func (v *Vector) Nulls() int64 { return int64(len(v.Valid) - v.count()) }

// Add takes a vector's values into account.
func (s *Stats) Add(v *Vector) {
	s.Type = v.Type
	s.merge(measure(v))
}
