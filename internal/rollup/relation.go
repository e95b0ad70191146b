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

// relation is a SELECT of weighted rows: the time and the dimensions of want under their columns' names, and then the
// parts of the row count and of its measures.
func (rd *reading) relation(want Definition) string {
	var selects []string
	source := rd.rollup.source
	if len(rd.files) > 0 {
		selects = append(selects, rd.summarizedRows(want))
	}
	if len(rd.edges) > 0 {
		selects = append(selects, sourceRows(want, source, rd.edges)+" WHERE "+within(source.Def.Roles.Time, rd.gaps))
	}
	if len(rd.uncovered) > 0 || selects == nil {
		selects = append(selects, sourceRows(want, source, rd.uncovered))
	}
	return strings.Join(selects, " UNION ALL ")
}

func sourceRows(want Definition, source *lake.Table, files []*lake.File) string {
	var list []string
	for _, column := range want.keyColumns(source.Def) {
		list = append(list, engine.Ident(column))
	}
	list = append(list, "1::BIGINT AS "+rowCount.part())
	for _, name := range want.Measures {
		list = append(list, measure(name).ofRows("")+" AS "+measure(name).part())
	}
	return selectFrom(list, source.Relation(files, lake.RelationOptions{Columns: want.sourceColumns(source.Def)}))
}

func selectFrom(list []string, relation string) string {
	return "SELECT " + strings.Join(list, ", ") + " FROM (" + relation + ")"
}

// keyColumns name the time and the dimensions' columns.
func (d Definition) keyColumns(def *schema.Table) (columns []string) {
	if def.Roles.Time != "" {
		columns = append(columns, def.Roles.Time)
	}
	for _, name := range d.Dimensions {
		column, _ := dimensionOf(name)
		columns = append(columns, column)
	}
	return columns
}

func (rd *reading) summarizedRows(want Definition) string {
	state, def := rd.rollup.state, rd.rollup.source.Def
	var columns []schema.Column
	read := func(name string) string {
		if c := state.Def.Columns[state.Def.Index(name)]; !slices.Contains(columns, c) {
			columns = append(columns, c)
		}
		return engine.Ident(name)
	}
	var list []string
	for _, column := range want.keyColumns(def) {
		if state.Def.Index(column) >= 0 {
			list = append(list, read(column))
		} else {
			list = append(list, read(signDimension(column))+" AS "+engine.Ident(column))
		}
	}
	weight := read(string(rowCount))
	list = append(list, weight+" AS "+rowCount.part())
	for _, name := range want.Measures {
		m, value := measure(name), ""
		switch {
		case state.Def.Index(name) < 0:
			for _, column := range m.columns() {
				read(column)
			}
			value = m.ofRows(weight)
		case m.function() == "sum" && rd.holds(m.carry()):
			value = fmt.Sprintf("%s + coalesce(%s, 0)::HUGEINT * %s", read(name), read(m.carry()), carryUnit)
		default:
			value = read(name)
		}
		list = append(list, value+" AS "+m.part())
	}
	rows := selectFrom(list, state.Relation(rd.files, lake.RelationOptions{Columns: columns}))
	if len(rd.gaps) > 0 {
		rows += " WHERE (" + within(def.Roles.Time, rd.gaps) + ") IS NOT TRUE"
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
	return d.summary(source.Def, bucketsOf(d), sourceRows(d, source, files)), nil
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
	return selectFrom(list, relation) + " GROUP BY ALL HAVING count(*) > 0"
}
