package wrangle

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

// Restorer takes a table's stored rows through the first pass again, for the definition that its Wrangler was given.
// It adds no column and changes no type. Derived values are left out, to be derived anew.
type Restorer struct {
	// Origin counts the rows. Each keeps its own _source.
	Origin *Origin

	wrangler *Wrangler
	old, def *schema.Table
	byKey    map[string]int // columns by the keys that _extra has for them
}

// NewRestorer starts the first pass for rows with the columns of old. Those that it sets aside are marked with move.
func (w *Wrangler) NewRestorer(old *schema.Table, move string) (*Restorer, error) {
	def := w.options.Def.Clone()
	def.Columns = slices.DeleteFunc(def.Columns, func(c schema.Column) bool { return ownColumn(c.Name) })
	r := &Restorer{Origin: w.NewOrigin("a stored row", nil), wrangler: w, old: old, def: def, byKey: map[string]int{}}
	r.Origin.context.Move, w.restoring = move, true
	for i := range def.Columns {
		c := &def.Columns[i]
		spelling := c.Spelling
		if spelling == "" {
			spelling = c.Name
		}
		// An apart column's spelling may read like another's, which comes first.
		if _, taken := r.byKey[label(spelling)]; !taken {
			r.byKey[label(spelling)] = i
		}
		c.Misfits, w.registry.slots = 0, append(w.registry.slots, slot{spelling: spelling, name: c.Name})
	}
	if def.Roles.Time == "" {
		return r, nil
	}
	return r, w.UseTime(def.Columns[def.Index(def.Roles.Time)])
}

// value is a stored value on its way to a column of the new definition, or with -1 to _extra.
type value struct {
	column int
	key    string
	label  string // its path in the source
	kind   kind
	bytes  []byte
}

// Worker returns what one goroutine passes batches to.
func (r *Restorer) Worker() func(*columnar.Batch) error {
	w, targets := r.wrangler.Worker(), make([]int, len(r.old.Columns))
	w.origin = r.Origin
	labels := make([]string, len(targets))
	for i, c := range r.old.Columns {
		targets[i], labels[i] = r.def.Index(c.Name), c.Label()
	}
	var values []value
	words, time := make([]byte, 8*len(targets)), &field{}
	return func(batch *columnar.Batch) (err error) {
		next := make([]int, len(targets))
		for row := range batch.Rows {
			var extra []byte
			values, w.source = values[:0], []byte{}
			for i, c := range r.old.Columns {
				if batch.Vectors[i].Valid[row] == 0 {
					continue
				}
				k, stored := storedCell(&batch.Vectors[i], next[i], words[8*i:8*i:8*i+8])
				switch next[i]++; {
				case c.Name == schema.SourceColumn:
					w.source = stored
				case c.Name == schema.ExtraColumn:
					extra = stored
				case !r.old.Declared.Derives(c.Name):
					// A text column holds the lists that reached it as their JSON.
					if c.Type == schema.Text && r.def.Declared.TypeOf(c.Name) == schema.JSON && isDocument(stored) {
						k = kindLiteral
					}
					values = append(values, value{targets[i], c.Name, labels[i], k, stored})
				}
			}
			if values, err = r.appendMembers(values, extra); err != nil {
				return fmt.Errorf("read _extra of a row from %s: %w", w.source, err)
			}
			if w.screen != nil {
				values = r.screenStored(w, values)
			}
			if err := r.add(w, values, time); err != nil {
				return err
			}
		}
		r.Origin.rows.Add(w.kept)
		w.kept = 0
		return nil
	}
}

// storedCell is a vector's i-th value as a cell. It may use word's memory.
func storedCell(v *columnar.Vector, i int, word []byte) (kind, []byte) {
	kinds := [...]kind{schema.Long: kindLong, schema.Double: kindDouble, schema.Date: kindDate, schema.Timestamp: kindTimestamp}
	switch {
	case v.Type == schema.Bool:
		return kindLiteral, strconv.AppendBool(word, v.Numbers[i] != 0)
	case v.Type.Fixed():
		return kinds[v.Type], binary.LittleEndian.AppendUint64(word, uint64(v.Numbers[i]))
	case v.Type == schema.JSON:
		return jsonCell(v.Texts.At(v.Codes[i]))
	}
	return kindString, v.Texts.At(v.Codes[i])
}

func jsonCell(literal []byte) (kind, []byte) {
	var text string
	if bytes.HasPrefix(literal, []byte(`"`)) && json.Unmarshal(literal, &text) == nil {
		return kindString, []byte(text)
	}
	return kindLiteral, literal
}

// appendMembers offers each member of _extra to its column, if the row has left that empty.
func (r *Restorer) appendMembers(values []value, extra []byte) ([]value, error) {
	if extra == nil {
		return values, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(extra))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		var literal json.RawMessage
		if err := decoder.Decode(&literal); err != nil {
			return nil, err
		}
		member := value{key: fmt.Sprint(key), label: fmt.Sprint(key)}
		member.kind, member.bytes = jsonCell(literal)
		column, known := r.byKey[member.key]
		if !known {
			column = r.def.Index(schema.ColumnName(member.key))
		}
		if member.column = column; column < 0 || r.def.Columns[column].Type == schema.Unknown || r.def.Declared.Fills(r.def.Columns[column].Name) ||
			slices.ContainsFunc(values, func(v value) bool { return v.column == column }) {
			member.column = -1
		}
		values = append(values, member)
	}
	return values, nil
}

func (r *Restorer) add(w *Worker, values []value, time *field) error {
	w.begin()
	w.rows = appendCell(w.rows, sourceSlot, kindString, w.source)
	for _, v := range values {
		switch {
		case v.column < 0:
			w.rows = appendCell(w.rows, extraSlot, kindLiteral, appendMember(nil, v.key, v.kind, v.bytes))
		case r.def.Columns[v.column].Name == w.time:
			w.putTime(time, v.kind, v.bytes)
		default:
			w.rows = appendCell(w.rows, firstFieldSlot+uint32(v.column), v.kind, v.bytes)
		}
	}
	return w.finish(0, func() []byte {
		return appendJoined(nil, "{}", 0, len(values), func(dst []byte, i int) []byte {
			return appendMember(dst, values[i].key, values[i].kind, values[i].bytes)
		})
	})
}

// Fit ends the first pass and lays the rows out.
func (r *Restorer) Fit() (*Layout, error) {
	w := r.wrangler
	l := &Layout{wrangler: w, Def: r.def.Clone(), omitted: make([]bool, len(w.origins)), readings: make([]columnReading, len(r.def.Columns))}
	for slot := range l.columns {
		if l.columns[slot] = int16(slot - firstFieldSlot); slot < firstFieldSlot || slot >= len(w.registry.slots) {
			l.columns[slot] = -1
		}
	}
	l.Def.Columns = append(l.Def.Columns, extraColumn, sourceColumn)
	l.columns[sourceSlot] = int16(len(l.Def.Columns) - 1)
	return l, w.Finish()
}
