package schema

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // zones must not depend on the machine
)

// Columns that Tarn adds to a table.
const (
	SourceColumn = "_source" // where a row came from; SELECT * leaves it out
	ExtraColumn  = "_extra"  // a JSON object of the values that fit no column
)

// ExtraColumnID is the higher field id of those two. A table that does not show _extra may yet have it in its files.
const ExtraColumnID = 2

// Roles name the columns that Tarn gives a meaning to. An empty name means that the table has no such column.
type Roles struct {
	Time  string `json:"time,omitempty"`
	User  string `json:"user,omitempty"`
	App   string `json:"app,omitempty"`
	Event string `json:"event,omitempty"`
	// ID names the columns that identify a row within its app, separated by commas.
	ID string `json:"id,omitempty"`
}

// IDs lists the columns of the id.
func (r Roles) IDs() []string { return strings.FieldsFunc(r.ID, func(c rune) bool { return c == ',' }) }

// Table is the definition of a table.
type Table struct {
	Columns []Column `json:"columns"`
	Roles   Roles    `json:"roles"`
	// Timezone is the zone of calendar days. Empty means UTC.
	Timezone string `json:"timezone,omitempty"`
	// Partition is the span of the time column, in UTC, that one file may hold. On the way from months to days it
	// stays a month until the last such file is rewritten.
	Partition Grain `json:"partition,omitempty"`
	// Split is the whole partitioning of new rows, unless Partition says it all. It is replaced whole; see PartitionFields.
	Split []PartitionField `json:"split,omitempty"`
	// Sort names the columns that order each file: ascending, nulls first, text by its bytes.
	Sort []string `json:"sort,omitempty"`
	// Indexed names the text and boolean columns that have sketches per value.
	Indexed []string `json:"indexed,omitempty"`
	// IndexChosen says that the user named those columns, so Tarn leaves them as they are.
	IndexChosen bool `json:"index_chosen,omitempty"`
	// Declared is replaced whole and never changed, so copies of a definition may share it.
	Declared Declaration `json:"declared,omitzero"`
}

// Index is the position of the named column, or -1.
func (t *Table) Index(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// Column finds a column by its name or by the source's spelling. The error suggests the nearest name.
func (t *Table) Column(name string) (Column, error) {
	i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Spelling == name && name != "" })
	if i < 0 {
		i = t.Index(ColumnName(name))
	}
	if i < 0 {
		return Column{}, NotFound("column", name, t.ColumnNames())
	}
	return t.Columns[i], nil
}

// ColumnNames lists the columns' names in order.
func (t *Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// Clone returns a copy that shares nothing with t but its declaration.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns, c.Sort, c.Indexed = slices.Clone(t.Columns), slices.Clone(t.Sort), slices.Clone(t.Indexed)
	return &c
}

// Zone loads a zone by its IANA name. Empty means UTC, and the machine's own zone is refused.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("unknown time zone %q: use an IANA name such as UTC or Europe/Oslo", name)
	}
	return zone, nil
}
