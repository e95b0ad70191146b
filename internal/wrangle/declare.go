package wrangle

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/schema"
)

// Declare is a table's definition under a declaration. old is nil for a new table, and lastID the highest field id that
// it has used. An open table has no rows yet, so a role may name a column that it lacks, and roles that were not asked
// for give way. Errors are of type *schema.Fault.
func Declare(old *schema.Table, d schema.Declaration, lastID int, open bool) (*schema.Table, error) {
	old = cmp.Or(old, &schema.Table{Timezone: "UTC"})
	def := old.Clone()
	def.Declared, def.Timezone = d, cmp.Or(d.Timezone, old.Timezone)
	def.Declared.Applied, def.Declared.Columns = true, nil
	def.Columns = slices.DeleteFunc(def.Columns, func(c schema.Column) bool {
		return ownColumn(c.Name) || old.Declared.Derives(c.Name) && !d.Derives(c.Name)
	})
	for _, c := range d.Columns {
		name := nameIn(def, c.Name)
		if def.Declared.TypeOf(name) != schema.Unknown {
			return nil, fault("columns", c.Name, fmt.Errorf("the column %s is declared twice", name))
		}
		if err := checkName(name); err != nil {
			return nil, fault("columns", c.Name, err)
		}
		def.Declared.Columns = append(def.Declared.Columns, schema.Column{Name: name, Type: c.Type})
	}
	for _, derivation := range d.Derive {
		if err := checkName(derivation.Column); err != nil {
			return nil, fault("derive", derivation.Column, err)
		}
	}
	addDeclared(def)
	if err := errors.Join(declareRoles(def, open), declareAnonymized(def), declareIndex(def, open)); err != nil {
		return nil, err
	}
	if len(def.Columns)+2 > schema.MaxColumns {
		return nil, fault("columns", "", fmt.Errorf("a table has %d columns at most", schema.MaxColumns))
	}
	if err := def.DeclareLayout(&old.Declared, open); err != nil {
		return nil, err
	}
	lastID = max(lastID, extraColumn.ID)
	for i := range def.Columns {
		if c := &def.Columns[i]; c.ID == 0 || c.Type != old.Columns[old.Index(c.Name)].Type {
			lastID++
			c.ID = lastID
		}
	}
	if old.Index(schema.ExtraColumn) >= 0 {
		def.Columns = append(def.Columns, extraColumn)
	}
	def.Columns = append(def.Columns, sourceColumn)
	return def, nil
}

func fault(key, item string, err error) error {
	return &schema.Fault{Part: schema.Part{Key: key, Item: item}, Err: err}
}

func ownColumn(name string) bool { return name == schema.SourceColumn || name == schema.ExtraColumn }

func checkName(name string) error {
	switch {
	case ownColumn(name):
		return errors.New("Tarn fills that column itself") //nolint:staticcheck // a name
	case len(name) > schema.MaxNameBytes:
		return fmt.Errorf("a name has %d bytes at most", schema.MaxNameBytes)
	}
	return nil
}

// nameIn is the name that a column has in a table, or will have.
func nameIn(def *schema.Table, spelling string) string {
	if c, err := def.Column(spelling); err == nil {
		return c.Name
	}
	return schema.ColumnName(spelling)
}

// columnOf finds a column, or adds it without a spelling, which the first values bring.
func columnOf(def *schema.Table, name string) *schema.Column {
	if def.Index(name) < 0 {
		def.Columns = append(def.Columns, schema.Column{Name: name})
	}
	return &def.Columns[def.Index(name)]
}

// addDeclared gives a table its declared, derived and attributed columns.
func addDeclared(def *schema.Table) {
	for _, c := range def.Declared.Columns {
		columnOf(def, c.Name).Type = c.Type
	}
	for _, derivation := range def.Declared.Derive {
		columnOf(def, derivation.Column)
	}
	for _, name := range def.Declared.Attributed {
		columnOf(def, name)
	}
}

func declareRoles(def *schema.Table, open bool) error {
	roles, declared := def.Roles.All(), def.Declared.Roles.All()
	for i, role := range declared {
		var names []string
		for _, spelling := range role.Columns() {
			name := nameIn(def, spelling)
			if _, err := def.Column(spelling); err != nil && (!open || checkName(name) != nil) {
				return fault(role.Name, "", cmp.Or(checkName(name), err))
			}
			names = append(names, name)
		}
		if *role.Column != "" {
			*roles[i].Column = strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ",")
			*role.Column = cmp.Or(*roles[i].Column, NoColumn)
		}
	}
	for i, role := range roles {
		err := checkRole(def, role)
		switch {
		case err == nil:
		case open && *declared[i].Column == "":
			*role.Column = ""
		default:
			return fault(role.Name, "", err)
		}
		for _, name := range role.Columns() {
			columnOf(def, name).Type = role.Type
		}
	}
	return nil
}

func checkRole(def *schema.Table, role schema.Role) error {
	for _, name := range role.Columns() {
		if t := cmp.Or(def.Declared.TypeOf(name), role.Type); t != role.Type {
			return fmt.Errorf("the column %s is declared as %s, but the %s is always %s", name, t, role.Name, role.Type)
		}
		// Rows are filed and sorted before their columns are derived.
		if def.Declared.Derives(name) && role.Name != "user" && role.Name != "id" {
			return fmt.Errorf("the column %s is derived, and only the user and the id can be", name)
		}
		if def.Index(name) < 0 && !slices.Contains(def.Declared.Roles.Named(), name) {
			return fmt.Errorf("the column %s is no longer derived: give the role another, or none", name)
		}
		for _, other := range def.Declared.Roles.All() {
			// The id may share a column with any role of its type.
			shares := role.Type == other.Type && (role.Name == "id" || other.Name == "id")
			if other.Name != role.Name && !shares && slices.Contains(other.Columns(), name) {
				return fmt.Errorf("the column %s cannot be both the %s and the %s: give one of them another, or none", name, role.Name, other.Name)
			}
		}
	}
	return nil
}

func declareIndex(def *schema.Table, open bool) error {
	written := def.Declared.Index
	def.Declared.Index = slices.Clone(written)
	for i, spelling := range written {
		def.Declared.Index[i] = nameIn(def, spelling)
		c, err := def.Column(spelling)
		switch {
		case err != nil && !open:
			return fault("index", spelling, err)
		case def.Roles.User == "" && !open, err == nil && c.Type != schema.Unknown && !def.Indexable(c):
			return fault("index", spelling, errors.New("sketches need a table with a user, and a text or boolean column without a role"))
		}
	}
	def.SettleIndex()
	return nil
}

// declare adds the declaration to the layout of a table's first load.
func (l *Layout) declare() error {
	addDeclared(l.Def)
	l.readings = append(l.readings, make([]columnReading, len(l.Def.Columns)-len(l.readings))...)
	if time := l.wrangler.time; time != "" && !l.Def.Declared.Allows(time, schema.Timestamp) {
		return fmt.Errorf("the time would be %s, which the table's definition derives or declares as no timestamp: name another with --time", time)
	}
	return nil
}

// Reseed is what a table that has a declaration and no rows starts from, given what any new table would.
func Reseed(seed *schema.Table, d schema.Declaration, lastID int) (*schema.Table, error) {
	for i := range seed.Columns {
		seed.Columns[i].ID = 0
	}
	return Declare(seed, d, lastID, true)
}
