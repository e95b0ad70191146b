package rollup

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// ownPrefix starts the names that a rewrite adds to a query.
const ownPrefix = "tarn:"

// shape is the columns of weighted rows: keys under their own names, the parts of the row count and of the measures,
// and nulls.
type shape struct {
	keys, measures []string
	nulls          []schema.Column
}

// shape has the time and the dimensions' columns as its keys.
func (d Definition) shape(def *schema.Table) shape {
	s := shape{measures: d.Measures}
	if def.Roles.Time != "" {
		s.keys = append(s.keys, def.Roles.Time)
	}
	for _, name := range d.Dimensions {
		column, _ := dimensionOf(name)
		s.keys = append(s.keys, column)
	}
	return s
}

func (s shape) selectFrom(from string, key func(string) string, weight string, part func(measure) string) string {
	var list []string
	for _, column := range s.keys {
		list = append(list, key(column))
	}
	list = append(list, weight+" AS "+rowCount.part())
	for _, name := range s.measures {
		list = append(list, part(measure(name))+" AS "+measure(name).part())
	}
	for _, c := range s.nulls {
		list = append(list, "NULL::"+c.Type.SQL()+" AS "+engine.Ident(c.Name))
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + from
}

// sourceColumns are the columns of a table that the shape is made from, and some more.
func (s shape) sourceColumns(def *schema.Table, more ...string) (columns []schema.Column) {
	read := slices.Concat(s.keys, more)
	for _, name := range s.measures {
		read = append(read, measure(name).columns()...)
	}
	for _, c := range def.Columns {
		if slices.Contains(read, c.Name) {
			columns = append(columns, c)
		}
	}
	return columns
}

func (s shape) sourceRows(source *lake.Table, files []*lake.File, more ...string) string {
	columns := s.sourceColumns(source.Def, more...)
	if columns == nil {
		columns = source.Def.Columns[:1] // a relation needs one
	}
	from := "(" + source.Relation(files, lake.RelationOptions{Columns: columns}) + ")"
	return s.selectFrom(from, engine.Ident, "1::BIGINT", func(m measure) string { return m.ofRows("") })
}

// relation is a SELECT of the weighted rows.
func (rd *reading) relation(s shape) string {
	var selects []string
	source := rd.rollup.source
	if len(rd.files) > 0 {
		selects = append(selects, rd.summarizedRows(s))
	}
	if time := source.Def.Roles.Time; len(rd.edges) > 0 {
		selects = append(selects, s.sourceRows(source, rd.edges, time)+" WHERE "+within(time, rd.gaps))
	}
	if len(rd.uncovered) > 0 || selects == nil {
		selects = append(selects, s.sourceRows(source, rd.uncovered))
	}
	return strings.Join(selects, " UNION ALL ")
}

func (rd *reading) summarizedRows(s shape) string {
	state, weight := rd.rollup.state, engine.Ident(string(rowCount))
	key := func(column string) string {
		if state.Def.Index(column) < 0 {
			return engine.Ident(signDimension(column)) + " AS " + engine.Ident(column)
		}
		return engine.Ident(column)
	}
	rows := s.selectFrom(state.ByName(rd.files), key, weight, func(m measure) string {
		switch {
		case state.Def.Index(string(m)) < 0:
			return m.ofRows(weight)
		case m.function() == "sum" && rd.holds(m.carry()):
			return fmt.Sprintf("%s + coalesce(%s, 0)::HUGEINT * %s", engine.Ident(string(m)), engine.Ident(m.carry()), carryUnit)
		}
		return engine.Ident(string(m))
	})
	if len(rd.gaps) > 0 {
		rows += " WHERE (" + within(state.Def.Roles.Time, rd.gaps) + ") IS NOT TRUE"
	}
	return rows
}

// holds reports whether the rollup's files have a value in a column.
func (rd *reading) holds(column string) bool {
	def := rd.rollup.state.Def
	i := def.Index(column)
	return i >= 0 && slices.ContainsFunc(rd.files, func(f *lake.File) bool { return f.Stats(def.Columns[i].ID).Nulls < f.Rows })
}

func within(column string, spans []derive.Span) string {
	var tests []string
	for _, s := range joined(slices.Clone(spans)) {
		tests = append(tests, fmt.Sprintf("%[1]s >= make_timestamptz(%d) AND %[1]s < make_timestamptz(%[3]d)", engine.Ident(column), s.Start, s.End))
	}
	return strings.Join(tests, " OR ")
}

// Keys are the expressions over a table's columns by which a rollup groups its rows.
func (d Definition) Keys(source *lake.Table) ([]string, error) {
	d, err := d.fit(source.Def)
	if err != nil {
		return nil, err
	}
	return d.keys(source.Def, bucketsOf(d)), nil
}

func (d Definition) keys(def *schema.Table, b buckets) (keys []string) {
	if def.Roles.Time != "" {
		keys = append(keys, b.startSQL(engine.Ident(def.Roles.Time)))
	}
	for _, name := range d.Dimensions {
		if column, signed := dimensionOf(name); signed {
			keys = append(keys, signOf(def.Columns[def.Index(column)]))
		} else {
			keys = append(keys, engine.Ident(column))
		}
	}
	return keys
}

// SQL is the SELECT of the rollup's rows for some files of its table. Their time is in microseconds.
func (d Definition) SQL(source *lake.Table, files []*lake.File) (string, error) {
	d, err := d.fit(source.Def)
	if err != nil {
		return "", err
	}
	return d.summary(source.Def, bucketsOf(d), d.shape(source.Def).sourceRows(source, files)), nil
}

// summary groups weighted rows into those of the rollup's table.
func (d Definition) summary(def *schema.Table, b buckets, relation string) string {
	list := append(d.keys(def, b), rowCount.merged()+"::BIGINT")
	for _, name := range d.Measures {
		m := measure(name)
		if t, _ := m.typeIn(def); m.carries(t) {
			list = append(list, fmt.Sprintf("(%s %% %s)::BIGINT, nullif(%[1]s // %[2]s, 0)::BIGINT", m.merged(), carryUnit))
		} else {
			list = append(list, m.merged()+"::"+t.SQL())
		}
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM (" + relation + ") GROUP BY ALL HAVING count(*) > 0"
}
