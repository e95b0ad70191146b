package wrangle

import (
	"slices"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

const (
	// groupRows is DuckDB's own row group, which is what it gives one thread.
	groupRows = 122880
	// allGroupsBytes bounds the cells, and the nulls, of all the batches that are being filled.
	allGroupsBytes = 96 << 20
	// lookAhead is how many rows are fetched from memory together, before they are needed.
	lookAhead = 16
)

// Converter turns pieces into sorted batches of a layout's columns. One goroutine uses it at a time.
type Converter struct {
	// Misfits counts, for each column, the values that went to _extra. The count for _extra itself is of the rows
	// that have any.
	Misfits []int64

	layout  *Layout
	sorter  *sorter
	batch   *columnar.Batch
	targets [maxSlots]target
	time    *columnar.Vector
	rows    []byte
	extra   extra
	text    []byte
	touched byte
	origin  uint32 // of the row in hand
}

// target is where a slot's cells go.
type target struct {
	vector *columnar.Vector
	way    way
	column int16
}

// way is the short cut that a column's usual cells can take.
type way uint8

const (
	noShortCut way = iota
	asText
	asID
	asLong
	asDouble
	asBool
)

// Converter makes a converter for one goroutine.
func (l *Layout) Converter() *Converter {
	c := &Converter{layout: l, sorter: newSorter(l), batch: columnar.NewBatch(l.Def.Columns), Misfits: make([]int64, len(l.Def.Columns))}
	roles := l.Def.Roles
	ways := make([]way, len(l.Def.Columns))
	for i, column := range l.Def.Columns {
		vector := &c.batch.Vectors[i]
		vector.Texts.Exact = column.Name == roles.App || column.Name == roles.Event || slices.Contains(l.Def.Indexed, column.Name)
		switch {
		case column.Name == roles.Time:
			c.time = vector
		case column.Name == roles.User || slices.Contains(roles.IDs(), column.Name) && !slices.Contains(roles.Order(), column.Name):
			ways[i] = asID
		case column.Type == schema.Text:
			ways[i] = asText
		case column.Type == schema.Long:
			ways[i] = asLong
		case column.Type == schema.Double && !l.readings[i].commas:
			ways[i] = asDouble
		case column.Type == schema.Bool:
			ways[i] = asBool
		}
	}
	for slot, column := range l.columns {
		if c.targets[slot].column = column; column >= 0 {
			c.targets[slot] = target{vector: &c.batch.Vectors[column], way: ways[column], column: column}
		}
	}
	return c
}

// Convert calls emit with each row group of a piece, in order. The batch is reused after emit returns.
func (c *Converter) Convert(piece Piece, emit func(*columnar.Batch) error) (err error) {
	w := c.layout.wrangler
	if c.rows, err = w.spool.read(piece, c.rows); err != nil {
		return err
	}
	rows := c.rows[:len(c.rows)+padding]
	budget := allGroupsBytes / max(2, w.options.Workers)
	for sorted := c.sorter.sort(rows, len(c.rows), c.layout.omitted); len(sorted) > 0; {
		c.batch.Reset()
		c.batch.Grow(min(len(sorted), groupRows, budget/(len(c.rows)/len(c.sorter.rows)+len(c.batch.Vectors))+1))
		group := sorted[:c.batch.Rows]
		if err = c.fillJudged(rows, group); err == nil && c.batch.Rows > 0 {
			err = emit(c.batch)
		}
		if sorted = sorted[len(group):]; err != nil {
			return err
		}
	}
	return nil
}

func (c *Converter) fill(rows []byte, sorted []sortedRow) {
	sources := &c.batch.Vectors[len(c.batch.Vectors)-1]
	var source uint32
	for row, r := range sorted {
		if row%lookAhead == 0 {
			c.touch(rows, sorted[row:min(row+lookAhead, len(sorted))])
		}
		head := rows[r.at:]
		c.origin = rowSource(head)
		if c.time != nil {
			c.time.SetNumber(row, rowTime(head))
		}
		switch {
		case c.layout.wrangler.restoring:
		case row > 0 && rowSource(head) == source:
			sources.Valid[row], sources.Codes = 1, append(sources.Codes, sources.Codes[row-1])
		default:
			source = rowSource(head)
			c.text = append(c.text[:0], c.layout.wrangler.origins[source].Name...)
			sources.SetText(row, c.text)
		}
		c.fillRow(rows, int(r.at)+rowHeader, int(r.at)+rowSize(head), row)
		if len(c.extra.members) > 0 {
			column := len(c.batch.Vectors) - 2
			c.batch.Vectors[column].SetText(row, c.extra.take())
			c.Misfits[column]++
		}
	}
}

// touch loads rows into the CPU's cache. Loads that do not depend on each other wait for memory side by side.
func (c *Converter) touch(rows []byte, sorted []sortedRow) {
	const cacheLine = 64
	span, touched := len(c.rows)/len(c.sorter.rows)+cacheLine, c.touched
	for _, r := range sorted {
		for at, end := int(r.at), min(int(r.at)+span, len(rows)); at < end; at += cacheLine {
			touched += rows[at]
		}
	}
	c.touched = touched
}

func (c *Converter) fillRow(rows []byte, next, end, row int) {
	for next < end {
		header, start, stop := cellAt(rows, next)
		next = stop
		t, k, value := &c.targets[cellSlot(header)], cellKind(header), rows[start:stop]
		switch t.way {
		case asText:
			if k <= kindLoose {
				t.vector.SetText(row, value)
				continue
			}
		case asID:
			if k <= kindLoose && plainID(value) {
				t.vector.SetText(row, value)
				continue
			}
		case asLong:
			if k == kindLong {
				t.vector.SetNumber(row, word(value))
				continue
			}
			if n, ok := shortInteger(value); ok && k <= kindLoose {
				t.vector.SetNumber(row, n)
				continue
			}
		case asDouble:
			if k == kindDouble {
				t.vector.SetNumber(row, word(value))
				continue
			}
			if bits, ok := shortDouble(value); ok && k <= kindLoose {
				t.vector.SetNumber(row, bits)
				continue
			}
		case asBool:
			if truth, ok := plainBool(value); ok && k <= kindLoose {
				t.vector.SetNumber(row, truth)
				continue
			}
		case noShortCut:
		}
		c.convert(t, cellSlot(header), k, value, row)
	}
}

// convert stores any cell: in its column if that holds it exactly, and else in _extra.
func (c *Converter) convert(t *target, slot uint32, k kind, value []byte, row int) {
	if slot == extraSlot {
		c.extra.add(value)
		return
	}
	if slot < firstFieldSlot && t.vector == nil { // kept for the rules
		return
	}
	if t.vector != nil {
		reading, outcome := &c.layout.readings[t.column], stored
		switch t.vector.Type {
		case schema.Text:
			if c.text = appendText(c.text[:0], k, value); t.way == asID {
				c.text, outcome = identifier(c.text, k, reading.seen)
			}
			if outcome == stored {
				t.vector.SetText(row, c.text)
			}
		case schema.JSON:
			if k == kindLiteral || k == kindLoose && isDocument(value) {
				t.vector.SetText(row, value)
			} else {
				t.vector.SetText(row, appendJSON(c.text[:0], k, value))
			}
		default:
			var number int64
			decimal := c.layout.decimals[fileColumn{c.origin, t.column}]
			if number, outcome = fixedValue(t.vector.Type, k, value, decimal, c.layout.wrangler.zone); outcome == stored {
				t.vector.SetNumber(row, number)
			}
		}
		if outcome != misfit {
			return
		}
		c.Misfits[t.column]++
	}
	c.extra.add(appendMember(c.text[:0], label(c.layout.wrangler.registry.slots[slot].spelling), k, value))
}

// extra collects one row's _extra.
type extra struct {
	members []byte
}

func (e *extra) add(member []byte) { e.members = append(append(e.members, ','), member...) }

// take ends the object. It is valid until the next add.
func (e *extra) take() []byte {
	object := append(e.members, '}') //nolint:gocritic // the buffer is handed over
	object[0], e.members = '{', object[:0]
	return object
}
