package columnar

import (
	"encoding/binary"
	"io"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"

	"tarn/internal/schema"
)

// Picker reads a few rows of a chunk. It unpacks their pages, but passes over the other values without decoding them,
// which no SQL engine or Parquet library does. It is all scratch memory.
type Picker struct {
	Decoder
	chunk, dictionary, texts []byte
	entries                  [][]byte
	numbers                  []int64
	// For each wanted row of a page that has a value: its row in the vector, and its place among the page's values.
	targets, places []int
}

// Pick gives v's rows from first on the values of the chunk's rows, which ascend.
func (p *Picker) Pick(file io.ReaderAt, c *Chunk, rows []int, v *Vector, first int) (err error) {
	if c.Nulls == int64(c.rows) {
		return nil
	}
	if p.chunk, err = c.bytes.read(file, p.chunk); err != nil {
		return err
	}
	p.dictionary, p.entries = p.dictionary[:0], p.entries[:0]
	for rest, start := p.chunk, 0; len(rows) > 0; {
		var header format.PageHeader
		if header, rest, err = p.page(rest); err != nil {
			return err
		}
		if header.Type == format.DictionaryPage {
			p.keepDictionary(c.text)
			continue
		}
		page := header.DataPageHeader.V
		count, _ := slices.BinarySearch(rows, start+int(page.NumValues))
		values, ok := p.locate(c.nulls, rows[:count], start, first)
		if !ok || len(p.places) > 0 && !p.take(page.Encoding, values, v) {
			return errUnreadable
		}
		rows, first, start = rows[count:], first+count, start+int(page.NumValues)
	}
	return nil
}

func (p *Picker) keepDictionary(text bool) {
	p.dictionary, p.body = p.body, p.dictionary
	for entry, rest, ok := cutText(p.dictionary); ok && text; entry, rest, ok = cutText(rest) {
		p.entries = append(p.entries, entry)
	}
}

// locate sets targets and places for a page whose first row is start, and returns its values.
func (p *Picker) locate(nulls bool, rows []int, start, first int) (values []byte, ok bool) {
	p.targets, p.places = p.targets[:0], p.places[:0]
	var levels runs
	if values = p.body; nulls {
		if levels.rest, values, ok = cutText(p.body); !ok {
			return nil, false
		}
		levels.width = 1
	}
	for i, row := range rows {
		place, valid := row-start, 1
		if nulls {
			if valid, ok = levels.at(row - start); !ok {
				return nil, false
			}
			place = levels.onesBefore(row - start)
		}
		if valid == 1 {
			p.targets, p.places = append(p.targets, first+i), append(p.places, place)
		}
	}
	return values, true
}

func (p *Picker) take(encoding format.Encoding, values []byte, v *Vector) bool {
	var err error
	var set func(row, place int) bool
	switch {
	case encoding == format.RLEDictionary && len(values) > 0 && values[0] <= 32:
		codes := runs{width: int(values[0]), rest: values[1:]}
		set = func(row, place int) bool {
			code, ok := codes.at(place)
			if ok && code < len(p.entries) {
				v.SetText(row, p.entries[code])
				return true
			}
			return ok && setPlain(v, row, p.dictionary, code)
		}
	case encoding == format.Plain:
		set = func(row, place int) bool { return setPlain(v, row, values, place) }
	case encoding == format.DeltaBinaryPacked:
		p.numbers, err = new(delta.BinaryPackedEncoding).DecodeInt64(p.numbers, values)
		set = func(row, place int) bool {
			if place < len(p.numbers) {
				v.SetNumber(row, p.numbers[place])
			}
			return place < len(p.numbers)
		}
	case encoding == format.DeltaLengthByteArray:
		p.texts, p.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(p.texts, values, p.offsets)
		set = func(row, place int) bool {
			if place+1 < len(p.offsets) {
				v.SetText(row, p.texts[p.offsets[place]:p.offsets[place+1]])
			}
			return place+1 < len(p.offsets)
		}
	default:
		return false
	}
	for i, place := range p.places {
		if err != nil || !set(p.targets[i], place) {
			return false
		}
	}
	return true
}

// setPlain gives a row one of some fixed values in Parquet's plain form.
func setPlain(v *Vector, row int, values []byte, place int) bool {
	switch t := v.Type; {
	case t == schema.Bool && place/8 < len(values):
		v.SetNumber(row, int64(values[place/8]>>(place%8)&1))
	case t == schema.Date && place < len(values)/4:
		v.SetNumber(row, int64(int32(binary.LittleEndian.Uint32(values[4*place:]))))
	case t.Fixed() && place < len(values)/8:
		v.SetNumber(row, int64(binary.LittleEndian.Uint64(values[8*place:])))
	default:
		return false
	}
	return true
}

// runs moves forward through Parquet's hybrid of repeated and bit-packed values.
type runs struct {
	width int
	rest  []byte

	// The current run has the values from start to end: those in packed, or else one that repeats.
	start, end int
	packed     []byte
	repeated   int
	// ones counts the levels of 1 before the place counted.
	ones, counted int
}

// at is the value at a place, which is not before the last one asked for.
func (r *runs) at(place int) (value int, ok bool) {
	for place >= r.end {
		if r.width == 1 {
			r.onesBefore(r.end)
		}
		if !r.next() {
			return 0, false
		}
	}
	if r.packed == nil {
		return r.repeated, true
	}
	bit := (place - r.start) * r.width
	return int(word(r.packed[bit/8:]) >> (bit % 8) & (1<<r.width - 1)), true
}

func (r *runs) next() bool {
	header, n := binary.Uvarint(r.rest)
	if n <= 0 || header >= 1<<32 {
		return false
	}
	count, size, packed := int(header>>1), (r.width+7)/8, header&1 == 1
	if packed {
		count, size = count*8, count*r.width
	}
	if size > len(r.rest)-n {
		return false
	}
	body := r.rest[n : n+size]
	r.start, r.end, r.rest, r.packed = r.end, r.end+count, r.rest[n+size:], body
	if !packed {
		r.packed, r.repeated = nil, int(word(body))
	}
	return true
}

// onesBefore counts the values of 1 before a place in the current run, or its end. The width is 1.
func (r *runs) onesBefore(place int) int {
	if r.packed == nil {
		r.ones, r.counted = r.ones+r.repeated*(place-r.counted), place
	}
	for r.counted < place {
		bit := r.counted - r.start
		step := min(place-r.counted, 56)
		r.ones += bits.OnesCount64(word(r.packed[bit/8:]) >> (bit % 8) & (1<<step - 1))
		r.counted += step
	}
	return r.ones
}

// word is the first eight bytes, or as many as there are, as a little-endian number.
func word(src []byte) uint64 {
	var padded [8]byte
	copy(padded[:], src)
	return binary.LittleEndian.Uint64(padded[:])
}
