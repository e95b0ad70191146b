// Package identity links anonymous ids to users, and gives those ids' rows the user as their person.
//
// Links are found in a table's own identify and alias rows, whichever way those arrived. Every step can be repeated
// without harm, so no commit spans the table and its links.
package identity

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/wrangle"
)

// The columns of tracking events that links read. They change only personColumn.
const (
	appColumn       = "app_id"
	typeColumn      = "type"
	userColumn      = schema.UserIDColumn
	anonymousColumn = schema.AnonymousIDColumn
	previousColumn  = schema.PreviousIDColumn
	personColumn    = schema.PersonIDColumn
	receivedColumn  = wrangle.ReceivedColumn
)

const (
	// sharedProperty, of the links, has the groups of apps within which each anonymous id has one link.
	sharedProperty = "tarn.links.shared"
	// hashedProperty, of the links, is set if their ids are anonymized.
	hashedProperty = "tarn.links.hashed"
	// revisionProperty, of the links, changes when rows may have lost theirs. The table's says which one its rows follow.
	revisionProperty = "tarn.links.revision"
)

var linksDef = schema.Table{
	Columns: []schema.Column{
		{ID: 3, Name: appColumn, Type: schema.Text},
		{ID: 4, Name: anonymousColumn, Type: schema.Text},
		{ID: 5, Name: userColumn, Type: schema.Text},
		{ID: 6, Name: "linked_at", Type: schema.Timestamp},
		{ID: 1, Name: schema.SourceColumn, Type: schema.Text},
	},
	Sort: []string{anonymousColumn},
}

// Linkable reports whether a table holds tracking events.
func Linkable(t *lake.Table) bool {
	if t == nil {
		return false
	}
	_, companion := schema.Owner(t.Name)
	lacks := func(name string) bool { return !has(t, name, schema.Text) }
	return !companion && !schema.IsProbe(t.Name) && !t.Def.Declared.Derives(personColumn) &&
		!slices.ContainsFunc([]string{typeColumn, userColumn, anonymousColumn, personColumn}, lacks)
}

// hashed is the value of hashedProperty that suits a table. A rule for one of its ids hashes them all alike.
func hashed(t *lake.Table) string {
	for _, rule := range t.Def.Declared.Anonymize {
		if slices.Contains([]string{userColumn, anonymousColumn, previousColumn, personColumn}, rule.Name()) {
			return "true"
		}
	}
	return ""
}

func has(t *lake.Table, name string, kind schema.Type) bool {
	i := t.Def.Index(name)
	return i >= 0 && t.Def.Columns[i].Type == kind
}

func column(t *lake.Table, name string) schema.Column { return t.Def.Columns[t.Def.Index(name)] }

// columnOrNull is SQL for a column that a table may lack.
func columnOrNull(t *lake.Table, name string, kind schema.Type) string {
	if !has(t, name, kind) {
		return "NULL::" + kind.SQL()
	}
	return engine.Ident(name)
}

// relation selects those of the named columns that the table has.
func relation(t *lake.Table, files []*lake.File, names ...string) string {
	columns := slices.DeleteFunc(slices.Clone(t.Def.Columns), func(c schema.Column) bool { return !slices.Contains(names, c.Name) })
	return t.Relation(files, lake.RelationOptions{Columns: columns})
}

// after keeps the files that may have rows of later commits than sequence.
func after(sequence int64, files []*lake.File) []*lake.File {
	return slices.DeleteFunc(slices.Clone(files), func(f *lake.File) bool { return f.Origin().Last <= sequence })
}

func literals(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = engine.Literal(text)
	}
	return strings.Join(quoted, ", ")
}

func anyOf(c schema.Column, texts ...string) lake.Filter {
	values := make([]lake.Value, len(texts))
	for i, text := range texts {
		values[i].Text = text
	}
	return lake.In(c, values...)
}

// somebody is the SQL condition for an id that is more than a placeholder. It is never null.
func somebody(id string) string {
	return fmt.Sprintf("coalesce(%s, '') NOT IN (%s)", id, literals(schema.NoUsers))
}

// SentPerson is SQL for a row's person where no link can change it, and else for null.
var SentPerson = fmt.Sprintf("CASE WHEN %s OR NOT (%s) THEN person_id END", somebody(userColumn), somebody(anonymousColumn))

// scope is SharedIdentities.Scope in SQL.
func scope(shared schema.SharedIdentities, app string) string {
	expression := fmt.Sprintf("coalesce(%s, '')", app)
	for _, group := range shared {
		if group[0] == schema.AllApps {
			return engine.Literal(schema.AllApps)
		}
		expression = fmt.Sprintf("CASE WHEN %s IN (%s) THEN %s ELSE %s END", app, literals(group), engine.Literal(group[0]), expression)
	}
	return expression
}
