package layout

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// resultTable holds a result while it is looked at and written.
const resultTable = "tarn:stored"

// column is a column of a result.
type column struct {
	engine.KeptColumn
	session *engine.Session
	place   int
}

// family is the type without its size, or LIST for any list.
func (c column) family() string {
	if strings.HasSuffix(c.Type, "]") {
		return "LIST"
	}
	family, _, _ := strings.Cut(c.Type, "(")
	return family
}

var (
	integers = strings.Fields("TINYINT SMALLINT INTEGER BIGINT HUGEINT UTINYINT USMALLINT UINTEGER UBIGINT UHUGEINT BIGNUM")
	instants = []string{"TIMESTAMP WITH TIME ZONE", "TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"}
	nested   = strings.Fields("JSON LIST STRUCT TUPLE MAP UNION VARIANT")
)

// natural is the type that suits the column, if its values fit.
func (c column) natural() schema.Type {
	switch family := c.family(); {
	case family == "BOOLEAN":
		return schema.Bool
	case slices.Contains(integers, family), family == "DECIMAL" && strings.HasSuffix(c.Type, ",0)"):
		return schema.Long
	case family == "DECIMAL", family == "FLOAT", family == "DOUBLE":
		return schema.Double
	case family == "DATE":
		return schema.Date
	case slices.Contains(instants, family):
		return schema.Timestamp
	case slices.Contains(nested, family):
		return schema.JSON
	case family == `"NULL"`:
		return schema.Unknown
	}
	return schema.Text
}

// as gives the column's values in a type, and a condition for those that this keeps exactly. It is empty if all are kept.
func (c column) as(t schema.Type) (value, exact string) {
	name, natural := engine.Ident(c.Name), c.natural()
	value = fmt.Sprintf("TRY_CAST(%s AS %s)", name, t.SQL())
	back := func(converted string) string { return fmt.Sprintf("TRY_CAST(%s AS %s) = %s", converted, c.Type, name) }
	numeric := natural == schema.Long || natural == schema.Double
	switch {
	case natural == schema.Unknown:
		return "NULL", ""
	case t == schema.JSON || t == schema.Text && natural == schema.JSON:
		return "to_json(" + name + ")", ""
	case t == schema.Text && natural == schema.Double: // an id of 17850.0 is 17850, as in a load
		return "regexp_replace(" + value + `, '\.0+$', '')`, ""
	case t == schema.Text, t == schema.Bool && natural == t, t.SQL() == c.Type && numeric:
		return value, ""
	case t == schema.Double && c.family() == "DECIMAL": // by way of its digits, which rounds once
		value = fmt.Sprintf("%s::VARCHAR::DOUBLE", name)
		return value, back(value + "::VARCHAR")
	case numeric && (t == schema.Long || t == schema.Double):
		return value, back(value)
	case t == schema.Timestamp && c.family() == "TIMESTAMP_NS":
		return "TRY_CAST(" + name + "::TIMESTAMP AS TIMESTAMPTZ)", "isfinite(" + name + ") AND epoch_ns(" + name + ") % 1000 = 0"
	case t == natural, t == schema.Timestamp && natural == schema.Date:
		return value, "isfinite(" + value + ")"
	}
	return "NULL", "false"
}

// misfit finds a value that a type would not keep exactly.
func (c column) misfit(ctx context.Context, t schema.Type) (example string, found bool, err error) {
	_, exact := c.as(t)
	if exact == "" {
		return "", false, nil
	}
	return first(ctx, c.session, fmt.Sprintf("SELECT %s::VARCHAR FROM %s WHERE %[1]s IS NOT NULL AND (%[3]s) IS NOT TRUE",
		engine.Ident(c.Name), engine.Ident(resultTable), exact))
}

// first is the first row of a query of one text.
func first(ctx context.Context, s *engine.Session, query string) (text string, found bool, err error) {
	err = s.Query(ctx, query+" LIMIT 1", func(rows *sql.Rows) error {
		if found = rows.Next(); !found {
			return nil
		}
		return rows.Scan(&text)
	})
	return text, found, err
}

// choose is the type of a new column, with a note where that is not what its own suggests.
func (c column) choose(ctx context.Context) (t schema.Type, note string, err error) {
	t = c.natural()
	example, found, err := c.misfit(ctx, t)
	switch {
	case found:
		return schema.Text, fmt.Sprintf("%s is text, since a %s would not keep %s exactly", c.Name, t, example), err
	case t == schema.Text && !slices.Contains([]string{"VARCHAR", "ENUM", "UUID"}, c.family()):
		note = fmt.Sprintf("%s is text, since tables have no type for a %s", c.Name, c.Type)
	}
	return t, note, err
}
