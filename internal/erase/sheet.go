package erase

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"tarn/internal/columnar"
	"tarn/internal/schema"
)

// sheet is a batch of stored rows, and what is to change in it.
type sheet struct {
	batch   *columnar.Batch
	columns []schema.Column
	places  map[int][]int32 // by column, each row's place among its values, or -1

	dropped map[int]bool
	// texts has new values by column and row. A nil one is null.
	texts map[int]map[int][]byte
}

func newSheet(batch *columnar.Batch, columns []schema.Column) *sheet {
	return &sheet{batch: batch, columns: columns, places: map[int][]int32{}, dropped: map[int]bool{}, texts: map[int]map[int][]byte{}}
}

func (s *sheet) place(column, row int) int32 {
	places := s.places[column]
	if places == nil {
		places = make([]int32, s.batch.Rows)
		var next int32
		for row, valid := range s.batch.Vectors[column].Valid {
			if places[row] = -1; valid != 0 {
				places[row] = next
				next++
			}
		}
		s.places[column] = places
	}
	return places[row]
}

// value is a cell as text, or nil.
func (s *sheet) value(column, row int) []byte {
	if column < 0 {
		return nil
	}
	switch v, place := &s.batch.Vectors[column], s.place(column, row); {
	case place < 0:
		return nil
	case v.Type == schema.Long:
		return strconv.AppendInt(nil, v.Numbers[place], 10)
	case v.Type == schema.Double:
		return strconv.AppendFloat(nil, math.Float64frombits(uint64(v.Numbers[place])), 'f', -1, 64)
	default:
		return v.Texts.At(v.Codes[place])
	}
}

// rowsWhere visits the rows whose value in a column passes a test. It tests each distinct text once.
func (s *sheet) rowsWhere(column int, test func([]byte) bool, visit func(row int)) {
	v := &s.batch.Vectors[column]
	passing := map[int32]bool{}
	for code := range int32(v.Texts.Len()) {
		if test(v.Texts.At(code)) {
			passing[code] = true
		}
	}
	for row := 0; row < s.batch.Rows && (v.Type.Fixed() || len(passing) > 0); row++ {
		if place := s.place(column, row); place >= 0 && (v.Type.Fixed() && test(s.value(column, row)) || !v.Type.Fixed() && passing[v.Codes[place]]) {
			visit(row)
		}
	}
}

// set gives a cell of a text column another value, which it copies.
func (s *sheet) set(column, row int, text []byte) {
	if old := s.value(column, row); bytes.Equal(old, text) && (old == nil) == (text == nil) {
		return
	}
	if s.texts[column] == nil {
		s.texts[column] = map[int][]byte{}
	}
	s.texts[column][row] = bytes.Clone(text)
}

// editedRows are those that stay, but not as they are.
func (s *sheet) editedRows() (rows []int32) {
	for _, texts := range s.texts {
		for row := range texts {
			if !s.dropped[row] {
				rows = append(rows, int32(row))
			}
		}
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

func (s *sheet) editedColumns() (names []string) {
	for column := range s.texts {
		names = append(names, s.columns[column].Name)
	}
	return names
}

// result is the rows that stay, with their changes.
func (s *sheet) result() (untouched, edited *columnar.Batch) {
	untouched, edited = columnar.NewBatch(s.columns), columnar.NewBatch(s.columns)
	if len(s.dropped)+len(s.texts) == 0 {
		return s.batch, edited
	}
	changed, others := s.editedRows(), make([]int32, 0, s.batch.Rows)
	for row := range int32(s.batch.Rows) {
		if _, isChanged := slices.BinarySearch(changed, row); !isChanged && !s.dropped[int(row)] {
			others = append(others, row)
		}
	}
	var gatherer columnar.Gatherer
	gatherer.Use(s.batch)
	gatherer.Gather(untouched, others)
	gatherer.Gather(edited, changed)
	for column, texts := range s.texts {
		v := columnar.Vector{Type: s.columns[column].Type, Valid: make([]byte, len(changed))}
		for i, row := range changed {
			if text, isNew := texts[int(row)]; text != nil {
				v.SetText(i, text)
			} else if !isNew && s.place(column, int(row)) >= 0 {
				v.SetText(i, s.value(column, int(row)))
			}
		}
		edited.Vectors[column] = v
	}
	return untouched, edited
}
