package schema

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// NoColumn is the choice of no column for a role.
const NoColumn = "none"

// Declaration is what `tarn apply` has said about a table. Loads never change it. The zero value says nothing.
type Declaration struct {
	// Applied tells an empty declaration from none.
	Applied bool `json:"applied"`
	// Roles are each a column, NoColumn, or empty to leave the role as it is, or to the first load.
	Roles    Roles  `json:"roles,omitzero"`
	Timezone string `json:"timezone,omitempty"`
	// Index is nil to leave the attributes with sketches as they are.
	Index []string `json:"index,omitzero"`
	// Partition and Sort are nil for the default layout.
	Partition []PartitionField `json:"partition,omitzero"`
	Sort      []string         `json:"sort,omitzero"`
	// RetainDays is how long rows are kept, or 0 for ever.
	RetainDays int `json:"retain_days,omitempty"`
	// Columns have only a name and a type.
	Columns []Column     `json:"columns,omitempty"`
	Check   []string     `json:"check,omitempty"`
	Derive  []Derivation `json:"derive,omitempty"`
	// Attributed names, in order, the columns that attributions set.
	Attributed []string `json:"attributed,omitempty"`
	// Anonymize comes before all other rules.
	Anonymize []Anonymization `json:"anonymize,omitempty"`
	// SharedIdentities is nil if each app has links of its own.
	SharedIdentities SharedIdentities `json:"share_identities,omitempty"`
}

// Derivation is a column that an SQL expression fills.
type Derivation struct {
	Column string `json:"column"`
	SQL    string `json:"sql"`
}

// TypeOf is a column's declared type, or Unknown.
func (d *Declaration) TypeOf(column string) Type {
	if i := slices.IndexFunc(d.Columns, func(c Column) bool { return c.Name == column }); i >= 0 {
		return d.Columns[i].Type
	}
	return Unknown
}

// Expression is the SQL that derives a column, or empty.
func (d *Declaration) Expression(column string) string {
	if i := slices.IndexFunc(d.Derive, func(it Derivation) bool { return it.Column == column }); i >= 0 {
		return d.Derive[i].SQL
	}
	return ""
}

// Derives reports whether an expression fills the column.
func (d *Declaration) Derives(column string) bool { return d.Expression(column) != "" }

// Fills reports whether Tarn gives the column its values, so that a field of its name goes to _extra.
func (d *Declaration) Fills(column string) bool {
	return d.Derives(column) || slices.Contains(d.Attributed, column)
}

// Allows reports whether a column could take a role that needs this type, without being asked for.
func (d *Declaration) Allows(column string, t Type) bool {
	return cmp.Or(d.TypeOf(column), t) == t && !d.Fills(column)
}

// HasRules reports whether new rows must be shown to the SQL engine.
func (d *Declaration) HasRules() bool { return len(d.Check)+len(d.Derive) > 0 }

// Part is a place in a declaration: a key, and perhaps one of its items.
type Part struct{ Key, Item string }

func (p Part) String() string {
	if p.Key == "check" {
		return fmt.Sprintf("check %q", p.Item)
	}
	return strings.TrimSpace(p.Key + " " + p.Item)
}

// Fault is a part of a declaration that does not suit its table.
type Fault struct {
	Part Part
	Err  error
}

func (f *Fault) Error() string { return fmt.Sprintf("%s: %v", f.Part, f.Err) }
func (f *Fault) Unwrap() error { return f.Err }

// Role is one of a table's roles, by the name that flags and definitions give it.
type Role struct {
	Name   string
	Column *string
	Type   Type
}

// All lists the roles.
func (r *Roles) All() []Role {
	return []Role{{"time", &r.Time, Timestamp}, {"user", &r.User, Text}, {"app", &r.App, Text}, {"event", &r.Event, Text}, {"id", &r.ID, Text}}
}

// Named lists the columns of all roles.
func (r *Roles) Named() (names []string) {
	for _, role := range r.All() {
		names = append(names, role.Columns()...)
	}
	return names
}

// Columns are the role's columns. Only the id can have several.
func (r Role) Columns() []string {
	switch {
	case *r.Column == "" || *r.Column == NoColumn:
		return nil
	case r.Name == "id":
		return Roles{ID: *r.Column}.IDs()
	}
	return []string{*r.Column}
}

// typeAliases are the usual SQL names of each type. A decimal is not among them, since a double is not exact.
var typeAliases = map[Type]string{
	Bool:      "boolean bool",
	Long:      "long bigint int integer smallint tinyint int2 int4 int8 int16 int32 int64",
	Double:    "double float real float4 float8 float32 float64 double_precision",
	Date:      "date",
	Timestamp: "timestamp timestamptz datetime timestamp_with_time_zone",
	Text:      "text string varchar char character character_varying",
	JSON:      "json jsonb",
}

var typeSize = regexp.MustCompile(`\s*\([\d, ]*\)$`)

// ParseType reads a type as people write it in a definition.
func ParseType(written string) (Type, error) {
	name := strings.Join(strings.Fields(strings.ToLower(typeSize.ReplaceAllString(written, ""))), "_")
	if strings.HasPrefix(name, "decimal") || strings.HasPrefix(name, "numeric") {
		return Unknown, fmt.Errorf("there is no exact type such as %s: use double, long, or text to keep every digit", written)
	}
	var known []string
	for t := Bool; t <= JSON; t++ {
		if known = append(known, strings.Fields(typeAliases[t])...); slices.Contains(known, name) {
			return t, nil
		}
	}
	return Unknown, NotFound("type", written, known)
}

// Indexable reports whether a column can have sketches per value.
func (t *Table) Indexable(c Column) bool {
	return (c.Type == Text || c.Type == Bool) && !slices.Contains([]string{t.Roles.User, t.Roles.App, t.Roles.Event}, c.Name)
}

// SettleIndex takes up a declared index, and keeps the indexed columns that there are and that can be.
func (t *Table) SettleIndex() {
	wanted := t.Indexed
	if t.Indexed = nil; t.Declared.Index != nil {
		wanted, t.IndexChosen = t.Declared.Index, true
	}
	for _, name := range wanted {
		if i := t.Index(name); i >= 0 && t.Roles.User != "" && t.Indexable(t.Columns[i]) && !slices.Contains(t.Indexed, name) {
			t.Indexed = append(t.Indexed, name)
		}
	}
}
