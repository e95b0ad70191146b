package columnar

// fewEntries is the size of dictionary up to which each entry is looked up once, and not once for each row.
const fewEntries = trialEntries / 2

// Bytes is about the memory that the rows take.
func (b *Batch) Bytes() (size int) {
	for i := range b.Vectors {
		v := &b.Vectors[i]
		size += len(v.Valid) + 8*len(v.Numbers) + 4*len(v.Codes) + v.Texts.Bytes() + 4*v.Texts.Len()
	}
	return size
}

// Append adds all rows of a batch with the same columns.
func (b *Batch) Append(from *Batch) {
	var codes []int32
	b.Rows += from.Rows
	for i := range b.Vectors {
		v, source := &b.Vectors[i], &from.Vectors[i]
		v.Valid, v.Numbers = append(v.Valid, source.Valid...), append(v.Numbers, source.Numbers...)
		codes = codes[:0]
		for code := range int32(source.Texts.Len()) {
			codes = append(codes, v.Texts.Add(source.Texts.At(code)))
		}
		v.Codes = appendAt(v.Codes, codes, source.Codes)
	}
}

// Gatherer copies rows of a batch in any order. The zero value is ready for Use.
type Gatherer struct {
	from *Batch
	// places has, for a column with both nulls and values, where each row's value is.
	places [][]int32
	picked []int32
	codes  [fewEntries]int32 // plus one
}

// Use starts on a batch, which must not change while its rows are gathered.
func (g *Gatherer) Use(from *Batch) {
	if g.from = from; len(g.places) != len(from.Vectors) {
		g.places = make([][]int32, len(from.Vectors))
	}
	for i := range from.Vectors {
		v, places := &from.Vectors[i], g.places[i][:0]
		if v.count() > 0 && v.count() < from.Rows {
			var place int32
			for _, valid := range v.Valid {
				places = append(places, place)
				place += int32(valid)
			}
		}
		g.places[i] = places
	}
}

// Gather adds these rows to a batch with the same columns.
func (g *Gatherer) Gather(to *Batch, rows []int32) {
	first := to.Grow(len(rows))
	for i := range to.Vectors {
		v, source := &to.Vectors[i], &g.from.Vectors[i]
		if source.count() == 0 {
			continue
		}
		places := g.place(v.Valid[first:], i, rows)
		switch {
		case v.Type.Fixed():
			v.Numbers = appendAt(v.Numbers, source.Numbers, places)
		case source.Texts.Len() > fewEntries:
			for _, place := range places {
				v.Codes = append(v.Codes, v.Texts.Add(source.Texts.At(source.Codes[place])))
			}
		default:
			clear(g.codes[:source.Texts.Len()])
			for _, place := range places {
				code := source.Codes[place]
				if g.codes[code] == 0 {
					g.codes[code] = v.Texts.Add(source.Texts.At(code)) + 1
				}
				v.Codes = append(v.Codes, g.codes[code]-1)
			}
		}
	}
}

// place fills valid for some rows of a column that has values, and says where those are.
func (g *Gatherer) place(valid []byte, column int, rows []int32) []int32 {
	places, source := g.places[column], g.from.Vectors[column].Valid
	if len(places) == 0 {
		for i := range valid {
			valid[i] = 1
		}
		return rows
	}
	g.picked = g.picked[:0]
	for i, row := range rows {
		if valid[i] = source[row]; valid[i] != 0 {
			g.picked = append(g.picked, places[row])
		}
	}
	return g.picked
}
