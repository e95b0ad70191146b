package wrangle

import (
	"errors"
	"fmt"
	"slices"

	"tarn/internal/schema"
)

// OwnColumns are _extra and _source, which end a table in this order and have the lowest field ids.
func OwnColumns() (extra, source schema.Column) { return extraColumn, sourceColumn }

// TypedRoles settles the roles of a new table whose columns have their types already, by the names that a load goes by.
// An empty role is guessed. A table without a timestamp or date is a look-up table.
func TypedRoles(def *schema.Table, given schema.Roles) (_ schema.Roles, err error) {
	var times []string
	for _, c := range def.Columns {
		if c.Type == schema.Timestamp || c.Type == schema.Date {
			times = append(times, c.Name)
		}
	}
	switch given.Time {
	case NoColumn:
		given.Time = ""
	case "":
		if named := Candidates("time", times); len(named) > 0 {
			times = named
		}
		given.Time, err = onlyOne("time", times)
	default:
		var c schema.Column
		if c, err = def.Column(given.Time); err != nil {
			return given, fmt.Errorf("--time: %w", err)
		}
		if given.Time = c.Name; !slices.Contains(times, c.Name) {
			err = fmt.Errorf("--time: the column %s is %s: make it a timestamp or a date in the query", c.Name, c.Type)
		}
	}
	roles, failure := chooseRoles(def, given)
	return roles, errors.Join(err, failure)
}
