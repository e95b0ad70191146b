package columnar

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"tarn/internal/schema"
)

// Counter reads how often values occur in chunks, without building rows: a dictionary's entry is visited once.
type Counter struct {
	Decoder
	dictionary, values valueList
	levels             []byte
	codes, counts      []int32
	numbers            []int64
}

// valueList are values side by side, in Parquet's plain form without the lengths of texts.
type valueList struct {
	data []byte
	// Either all have one width, or each starts at an offset, and a last offset ends them.
	width   int
	offsets []uint32
}

func (p *valueList) len() int {
	if p.width > 0 {
		return len(p.data) / p.width
	}
	return max(len(p.offsets)-1, 0)
}

func (p *valueList) at(i int) []byte {
	if p.width > 0 {
		return p.data[i*p.width:][:p.width]
	}
	return p.data[p.offsets[i]:p.offsets[i+1]]
}

func (p *valueList) readPlain(t schema.Type, body []byte) {
	p.data, p.offsets, p.width = p.data[:0], append(p.offsets[:0], 0), 0
	switch {
	case t == schema.Date:
		p.data, p.width = append(p.data, body...), 4
	case t.Fixed():
		p.data, p.width = append(p.data, body...), 8
	default:
		for text, rest, ok := cutText(body); ok; text, rest, ok = cutText(rest) {
			p.data = append(p.data, text...)
			p.offsets = append(p.offsets, uint32(len(p.data)))
		}
	}
}

var booleans = valueList{data: []byte{0, 1}, width: 1}

// Count visits the values of a chunk of the given type, but for nulls and the rows in skip, which ascend.
// A value is in Parquet's plain form, or one byte for a boolean, and may be visited more than once.
func (c *Counter) Count(file io.ReaderAt, chunk *Chunk, t schema.Type, skip []int, visit func(value []byte, times int64)) (err error) {
	if c.packed, err = chunk.bytes.read(file, c.packed); err != nil {
		return err
	}
	c.dictionary.readPlain(t, nil)
	for row, rest := 0, c.packed; row < chunk.rows; {
		var header format.PageHeader
		if header, rest, err = c.page(rest); err != nil {
			return err
		}
		if header.Type == format.DictionaryPage {
			c.dictionary.readPlain(t, c.body)
			continue
		}
		page := &header.DataPageHeader.V
		rows, body := int(page.NumValues), c.body
		if rows <= 0 || row+rows > chunk.rows {
			return errUnreadable
		}
		end, _ := slices.BinarySearch(skip, row+rows)
		present, skipped := rows, make([]int, end)
		for i := range skipped {
			skipped[i] = skip[i] - row
		}
		if chunk.nulls {
			levels, values, ok := cutText(body)
			if body = values; !ok {
				return errUnreadable
			}
			if chunk.Nulls > 0 {
				if c.levels, err = (&rle.Encoding{BitWidth: 1}).DecodeLevels(c.levels[:0], levels); err != nil || len(c.levels) < rows {
					return errUnreadable
				}
				present, skipped = amongValues(c.levels[:rows], skipped)
			}
		}
		if present > 0 {
			if err := c.countPage(t, page.Encoding, body, present, skipped, visit); err != nil {
				return err
			}
		}
		row, skip = row+rows, skip[end:]
	}
	return nil
}

// amongValues counts the rows that are not null, and renumbers those of some rows as if there were no others.
func amongValues(valid []byte, rows []int) (present int, values []int) {
	values, from := rows[:0], 0
	for _, row := range rows {
		present, from = present+bytes.Count(valid[from:row], []byte{1}), row
		if valid[row] != 0 {
			values = append(values, present)
		}
	}
	return present + bytes.Count(valid[from:], []byte{1}), values
}

func (c *Counter) countPage(t schema.Type, encoding format.Encoding, body []byte, present int, skip []int, visit func([]byte, int64)) (err error) {
	values := &c.values
	switch {
	case encoding == format.RLEDictionary:
		if c.codes, err = new(rle.DictionaryEncoding).DecodeInt32(slices.Grow(c.codes[:0], present+8), body); err != nil {
			return err
		}
		return c.countCodes(&c.dictionary, present, skip, visit)
	case t == schema.Bool:
		c.codes = slices.Grow(c.codes[:0], 8*len(body))[:8*len(body)]
		for i := range c.codes {
			c.codes[i] = int32(body[i/8] >> (i % 8) & 1)
		}
		return c.countCodes(&booleans, present, skip, visit)
	case encoding == format.DeltaBinaryPacked:
		c.numbers, err = new(delta.BinaryPackedEncoding).DecodeInt64(c.numbers[:0], body)
		values.data, values.width = values.data[:0], 8
		for _, number := range c.numbers {
			values.data = binary.LittleEndian.AppendUint64(values.data, uint64(number))
		}
	case encoding == format.DeltaLengthByteArray:
		values.data, values.offsets, err = new(delta.LengthByteArrayEncoding).DecodeByteArray(values.data[:0], body, values.offsets[:0])
		values.width = 0
	case encoding == format.Plain:
		values.readPlain(t, body)
	default:
		return errUnreadable
	}
	if err != nil || values.len() != present {
		return errUnreadable
	}
	for i := range present {
		if len(skip) > 0 && skip[0] == i {
			skip = skip[1:]
			continue
		}
		visit(values.at(i), 1)
	}
	return nil
}

func (c *Counter) countCodes(entries *valueList, present int, skip []int, visit func([]byte, int64)) error {
	if len(c.codes) < present {
		return errUnreadable
	}
	c.counts = append(c.counts[:0], make([]int32, entries.len())...)
	counts := c.counts
	for _, code := range c.codes[:present] {
		if uint(code) >= uint(len(counts)) {
			return errUnreadable
		}
		counts[code]++
	}
	for _, i := range skip {
		counts[c.codes[i]]--
	}
	for code, times := range counts {
		if times > 0 {
			visit(entries.at(code), int64(times))
		}
	}
	return nil
}
