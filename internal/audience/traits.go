package audience

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

const traitPrefix = "traits_"

// trait tests the latest value that a user was sent with.
type trait struct {
	// sent is the events that give the trait a value, whatever the criterion's days, apps and events.
	sent *leaf
	test condition
}

func (g *grower) growTrait(attr Attr) (t trait, err error) {
	def, place := g.table.Def, attr.Column.Place
	column, err := traitColumn(g.table, attr.Column.Text)
	if err != nil {
		return t, &DefinitionError{Place: place, Err: err}
	}
	if def.Roles.Time == "" {
		return t, place.errorf("the table %s has no time column, so no trait is the latest; attrs can test any column", g.table.Name)
	}
	sent := &Criterion{Place: place}
	if app := g.app(); app != "" {
		sent.Apps = []Scalar{{Text: app}}
	}
	if t.sent, err = g.bind(sent); err != nil {
		return t, err
	}
	t.sent.attrs = []condition{{column: column, sql: engine.Ident(column.Name) + " IS NOT NULL", filter: lake.IsNull{Column: column, Not: true}}}
	if def.Index("type") >= 0 {
		// The traits of a group call are the group's.
		t.sent.attrs = append(t.sent.attrs, condition{column: columnOf(g.table, "type"), sql: "type::VARCHAR IS DISTINCT FROM 'group'", filter: lake.And{}, loose: true})
	}
	t.test, err = g.anyOf(column, attr.Values)
	return t, err
}

func traitColumn(table *lake.Table, name string) (schema.Column, error) {
	if column, err := table.Def.Column("traits." + name); err == nil {
		return column, nil
	}
	var known []string
	for _, c := range table.Def.Columns {
		if trait, ok := strings.CutPrefix(c.Name, traitPrefix); ok {
			known = append(known, trait)
		}
	}
	if len(known) == 0 {
		return schema.Column{}, fmt.Errorf("the table %s has no traits: they are the columns %s*, which identify calls fill", table.Name, traitPrefix)
	}
	return schema.Column{}, schema.NotFound("trait", name, known)
}

// holds is the SQL condition for the events of users who pass the test.
func (t trait) holds(source rows, among string) string {
	def := t.sent.table.Def
	order := []string{def.Roles.Time}
	if def.Index(wrangle.ReceivedColumn) >= 0 {
		order = append(order, wrangle.ReceivedColumn)
	}
	order = append(order, t.test.column.Name) // so that a tie always ends the same way
	quoted := make([]string, len(order))
	for i, name := range order {
		quoted[i] = engine.Ident(name)
	}
	user := engine.Ident(def.Roles.User)
	latest := fmt.Sprintf("SELECT %s, arg_max(%s, (%s)) AS %[2]s %[4]s GROUP BY 1",
		user, engine.Ident(t.test.column.Name), strings.Join(quoted, ", "), t.sent.from(source, among, order...))
	if t.test.null { // which is to ask for those without the trait too
		return fmt.Sprintf("%s NOT IN (SELECT %[1]s FROM (%s) WHERE %s IS NOT TRUE)", user, latest, t.test.sql)
	}
	return fmt.Sprintf("%s IN (SELECT %[1]s FROM (%s) WHERE %s)", user, latest, t.test.sql)
}

// reads is events, and those that give their traits.
func (l *leaf) reads() []*leaf {
	all := slices.Clone(l.events())
	for _, e := range l.events() {
		for _, t := range e.traits {
			all = append(all, t.sent)
		}
	}
	return all
}
