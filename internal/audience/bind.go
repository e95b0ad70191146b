package audience

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/derive"
	"tarn/internal/engine"
	"tarn/internal/lake"
	"tarn/internal/schema"
)

// condition is a test of rows, for the engine and for the manifests.
type condition struct {
	sql    string
	filter lake.Filter
	column schema.Column
	// values are set where it asks for one of some values. A value is as sketches spell it.
	values []string
	null   bool
	// loose is set where the filter also holds for rows that fail the test.
	loose bool
}

// binder looks criteria up in a table.
type binder struct {
	table *lake.Table
	zone  *time.Location
	today int32
	// past leaves out all that came after today.
	past bool
}

func dayNumber(t time.Time) int32 {
	year, month, day := t.Date()
	return schema.Daily.Of(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).UnixMicro())
}

func (b binder) bind(c *Criterion) (*leaf, error) {
	def := b.table.Def
	l := &leaf{Criterion: c, table: b.table, span: b.span(c)}
	if l.span != derive.Always || c.Steps != nil {
		if _, err := b.role("time", def.Roles.Time, c.Place); err != nil {
			return nil, err
		}
	}
	for _, named := range c.named(def) {
		column, err := b.role(named.role, named.column, named.values[0].Place)
		if err != nil {
			return nil, err
		}
		test, err := b.anyOf(column, named.values)
		if err != nil {
			return nil, err
		}
		l.names = append(l.names, test)
	}
	for _, attr := range c.Attrs {
		column, err := def.Column(attr.Column.Text)
		if err != nil {
			return nil, &DefinitionError{Place: attr.Column.Place, Err: err}
		}
		test, err := b.anyOf(column, attr.Values)
		if err != nil {
			return nil, err
		}
		l.attrs = append(l.attrs, test)
	}
	return l, nil
}

type roleValues struct {
	role, column string
	values       []Scalar
}

// named is the apps and the events, where the criterion has any.
func (c *Criterion) named(def *schema.Table) []roleValues {
	return slices.DeleteFunc([]roleValues{{"app", def.Roles.App, c.Apps}, {"event", def.Roles.Event, c.Events}},
		func(r roleValues) bool { return len(r.values) == 0 })
}

func (b binder) role(role, column string, place Place) (schema.Column, error) {
	if column == "" {
		return schema.Column{}, place.errorf("the table %s has no %s column; attrs can test any column", b.table.Name, role)
	}
	return columnOf(b.table, column), nil
}

func (b binder) span(c *Criterion) derive.Span {
	span := derive.Always
	if c.LastDays != 0 {
		span = derive.Span{Start: derive.DayStart(b.today+1-int32(c.LastDays), b.zone), End: derive.DayStart(b.today+1, b.zone)}
	}
	if c.From != nil {
		span.Start = derive.DayStart(dayNumber(*c.From), b.zone)
	}
	if c.To != nil {
		span.End = derive.DayStart(dayNumber(*c.To)+1, b.zone)
	}
	if b.past {
		span.End = min(span.End, derive.DayStart(b.today+1, b.zone))
	}
	return span
}

func during(column schema.Column, span derive.Span) condition {
	var (
		tests  []string
		filter lake.And
	)
	bound := func(op lake.Op, micros int64) {
		tests = append(tests, fmt.Sprintf("%s %s %s", engine.Ident(column.Name), op, timestampSQL(micros)))
		filter = append(filter, lake.Compare{Column: column, Op: op, Value: lake.Value{Int: micros}})
	}
	if span.Start != derive.Always.Start {
		bound(lake.GreaterEqual, span.Start)
	}
	if span.End != derive.Always.End {
		bound(lake.Less, span.End)
	}
	return condition{sql: strings.Join(tests, " AND "), filter: filter, column: column}
}

func timestampSQL(micros int64) string { return fmt.Sprintf("make_timestamptz(%d::BIGINT)", micros) }

func (b binder) anyOf(column schema.Column, scalars []Scalar) (condition, error) {
	c, name := condition{column: column}, engine.Ident(column.Name)
	var (
		literals, tests []string
		filter          lake.Or
	)
	for _, s := range scalars {
		if s.Null {
			c.null = true
			continue
		}
		v, ok := typed(column.Type, s.Text, b.zone)
		if !ok {
			return c, s.Place.errorf("%q is not a %s, as the values of %s are", s.Text, column.Type, column.Name)
		}
		c.values, literals = append(c.values, v.text), append(literals, v.sql)
		filter = append(filter, lake.Compare{Column: column, Op: lake.Equal, Value: v.Value})
	}
	switch list := strings.Join(literals, ", "); {
	case len(literals) == 0:
	case column.Type == schema.JSON:
		tests = []string{fmt.Sprintf("list_has_any(json_extract_string(%s, '$[*]'), [%s]) OR json_extract_string(%[1]s, '$') IN (%[2]s)", name, list)}
		filter, c.loose = lake.Or{lake.IsNull{Column: column, Not: true}}, true
	default:
		tests = []string{fmt.Sprintf("%s IN (%s)", name, list)}
	}
	if c.null {
		tests, filter = append(tests, name+" IS NULL"), append(filter, lake.IsNull{Column: column})
	}
	c.sql, c.filter = "("+strings.Join(tests, " OR ")+")", filter
	return c, nil
}

// value is a scalar in a column's type: for the manifests, for sketches and for the engine.
type value struct {
	lake.Value
	text, sql string
}

var timestampLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly}

func typed(t schema.Type, text string, zone *time.Location) (v value, ok bool) {
	var err error
	switch v.text = text; t {
	case schema.Bool:
		var truth bool
		truth, err = strconv.ParseBool(text)
		if v.text = strconv.FormatBool(truth); truth {
			v.Int = 1
		}
	case schema.Long:
		v.Int, err = strconv.ParseInt(text, 10, 64)
	case schema.Double:
		v.Float, err = strconv.ParseFloat(text, 64)
		v.text = strconv.FormatFloat(v.Float, 'g', -1, 64)
	case schema.Date:
		var day time.Time
		day, err = time.Parse(time.DateOnly, text)
		v.Int = int64(dayNumber(day))
	case schema.Timestamp:
		for _, layout := range timestampLayouts {
			if instant, err := time.ParseInLocation(layout, text, zone); err == nil {
				return value{Value: lake.Value{Int: instant.UnixMicro()}, sql: timestampSQL(instant.UnixMicro())}, true
			}
		}
		return v, false
	case schema.Binary:
		v.Text, v.sql = text, "encode("+engine.Literal(text)+")"
		return v, true
	default:
		v.Text, v.sql = text, engine.Literal(text)
		return v, true
	}
	v.sql = engine.Literal(v.text) + "::" + t.SQL()
	return v, err == nil
}
