package columnar

import (
	"io"
	"slices"

	"github.com/parquet-go/parquet-go/format"
)

// Picker reads a few rows of a chunk. It unpacks only their pages, and passes over other levels and codes without decoding
// them, which no SQL engine or Parquet library does. It is all scratch memory.
type Picker struct{ pages Decoder }

// Pick gives v's rows from first on the values of the chunk's rows, which ascend.
func (p *Picker) Pick(file io.ReaderAt, c *Chunk, rows []int, v *Vector, first int) error {
	if c.Nulls == int64(c.rows) {
		return nil
	} else if !c.suits(v.Type) {
		return errUnreadable
	}
	err := p.pages.eachPage(file, c, func(page dataPage) (err error) {
		count, _ := slices.BinarySearch(rows, page.first+page.rows)
		if count > 0 {
			err = p.pick(page, rows[:count], v, first)
		}
		rows, first = rows[count:], first+count
		return err
	})
	if err == nil && len(rows) > 0 {
		return errUnreadable
	}
	return err
}

func (p *Picker) pick(page dataPage, rows []int, v *Vector, first int) error {
	levels, body, err := p.pages.unpack(page.packed, page.chunk.nulls)
	if err != nil {
		return err
	}
	values, codes, err := p.open(page, body)
	if err != nil {
		return err
	}
	valid := runs{width: 1, rest: levels}
	for i, row := range rows {
		place, level, ok := row-page.first, 1, true
		if page.chunk.nulls {
			if level, ok = valid.at(place); ok {
				place = valid.onesBefore(place)
			}
		}
		if ok && level != 1 {
			continue
		} else if ok && codes != nil {
			place, ok = codes.at(place)
		}
		switch {
		case !ok || place >= values.len():
			return errUnreadable
		case v.Type.Fixed():
			v.SetNumber(first+i, values.numbers[place])
		default:
			v.SetText(first+i, values.text(place))
		}
	}
	return nil
}

// open gives a page's values, and unless they are in the order of its rows also their codes.
func (p *Picker) open(page dataPage, body []byte) (values *valueList, codes *runs, err error) {
	switch {
	case page.encoding == format.RLEDictionary && len(body) > 0 && body[0] <= 32:
		return &p.pages.dictionary, &runs{width: int(body[0]), rest: body[1:]}, nil
	case page.chunk.physical == format.Boolean:
		return &booleans, &runs{width: 1, end: 8 * len(body), packed: body}, nil
	}
	return &p.pages.values, nil, p.pages.values.read(page.chunk.physical, page.encoding, body)
}
