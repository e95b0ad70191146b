package rollup

import (
	"fmt"
	"regexp"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// dimensionOf gives a dimension's column, and whether only its sign is kept.
func dimensionOf(name string) (column string, signed bool) {
	if inner, ok := strings.CutPrefix(name, "sign("); ok && strings.HasSuffix(inner, ")") {
		return strings.TrimSuffix(inner, ")"), true
	}
	return name, false
}

func signDimension(column string) string { return "sign(" + column + ")" }

// signOf is a value that no test against null or zero can tell from the column's. NaN is above zero.
func signOf(c schema.Column) string {
	name := engine.Ident(c.Name)
	if isNumber(c.Type) {
		return fmt.Sprintf("(CASE WHEN %[1]s > 0 THEN 1 WHEN %[1]s < 0 THEN -1 WHEN %[1]s = 0 THEN 0 END)::%s", name, c.Type.SQL())
	}
	some := map[schema.Type]string{schema.Bool: "true", schema.Date: "1970-01-01", schema.Timestamp: "1970-01-01 00:00:00+00"}[c.Type]
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN '%s'::%s END", name, some, c.Type.SQL())
}

func isNumber(t schema.Type) bool { return t == schema.Long || t == schema.Double }

// isOpaque is true for the types that a rollup can only count.
func isOpaque(t schema.Type) bool { return t == schema.JSON || t == schema.Binary }

// measure is FUNCTION(TERM). A term is a column, or two terms around one of + - * /, each in parentheses unless it is a column.
type measure string

const rowCount measure = "count(*)"

var (
	columnPattern = regexp.MustCompile(`[\pL\pN\pM_]+`)
	// binaryPattern is the innermost arithmetic of a term whose columns are all called x.
	binaryPattern = regexp.MustCompile(`\(x[-+*/]x\)`)
)

func measureOf(function, term string) measure { return measure(function + "(" + term + ")") }

func (m measure) function() string {
	function, _, _ := strings.Cut(string(m), "(")
	return function
}

// term has its parentheses.
func (m measure) term() string      { return string(m)[len(m.function()):] }
func (m measure) columns() []string { return columnPattern.FindAllString(m.term(), -1) }
func (m measure) termSQL() string   { return columnPattern.ReplaceAllStringFunc(m.term(), engine.Ident) }

// part is the measure's name in a relation, where it must differ from all that a query names.
func (m measure) part() string { return engine.Ident(ownPrefix + string(m)) }

// carry names the column with the part of an integer sum that is above 62 bits.
func (m measure) carry() string { return "carry" + m.term() }

const carryUnit = "4611686018427387904"

func (m measure) wellFormed() bool {
	shape := columnPattern.ReplaceAllString(m.term(), "x")
	if shape == "(x)" {
		return true
	}
	for binaryPattern.MatchString(shape) {
		shape = binaryPattern.ReplaceAllString(shape, "x")
	}
	return shape == "x"
}

func errNoMeasure(text string) error {
	return fmt.Errorf("%q is no measure: use sum, count, avg, min or max of a column, or of arithmetic on columns with each step in parentheses, such as (a-b)*c", text)
}

// typeIn is the type in which the measure is stored.
func (m measure) typeIn(def *schema.Table) (schema.Type, error) {
	function, names := m.function(), m.columns()
	if !m.wellFormed() || function != "sum" && function != "count" && function != "min" && function != "max" {
		return 0, errNoMeasure(string(m))
	}
	result := schema.Long
	if strings.Contains(m.term(), "/") {
		result = schema.Double
	}
	for _, name := range names {
		c, err := columnIn(def, name)
		switch {
		case err != nil:
			return 0, err
		case !isNumber(c.Type) && (function == "sum" || len(names) > 1), isOpaque(c.Type) && function != "count":
			return 0, fmt.Errorf("%s is no measure, since %s is %s", m, c.Name, c.Type)
		case c.Type != schema.Long:
			result = c.Type
		}
	}
	if function == "count" {
		return schema.Long, nil
	}
	return result, nil
}

// ofRows is the measure of rows that have the same values. An empty weight is one row.
func (m measure) ofRows(weight string) string {
	switch function := m.function(); {
	case function == "count" && weight == "":
		return fmt.Sprintf("(%s IS NOT NULL)::BIGINT", m.termSQL())
	case function == "count":
		return countOf(m.termSQL(), weight)
	case function == "sum" && weight != "":
		return sumOf(m.termSQL(), weight)
	}
	return m.termSQL()
}

func countOf(value, weight string) string {
	return fmt.Sprintf("CASE WHEN %s IS NULL THEN 0 ELSE %s END", value, weight)
}

func sumOf(value, weight string) string { return fmt.Sprintf("(%s * %s::HUGEINT)", value, weight) }

// merged is the aggregate that joins the measure's parts.
func (m measure) merged() string {
	if function := m.function(); function == "min" || function == "max" {
		return function + "(" + m.part() + ")"
	}
	return "sum(" + m.part() + ")"
}

func columnIn(def *schema.Table, name string) (schema.Column, error) {
	if i := def.Index(name); i >= 0 {
		return def.Columns[i], nil
	}
	return schema.Column{}, schema.NotFound("column", name, def.ColumnNames())
}

// columns are those of the rollup's table, without field ids: the time, the dimensions, and then the measures.
func (d Definition) columns(def *schema.Table) (columns []schema.Column, err error) {
	if def.Roles.Time != "" {
		columns = append(columns, schema.Column{Name: def.Roles.Time, Type: schema.Timestamp})
	}
	for _, name := range d.Dimensions {
		column, _ := dimensionOf(name)
		switch c, err := columnIn(def, column); {
		case err != nil:
			return nil, err
		case c.Name == def.Roles.Time:
			return nil, fmt.Errorf("the time column %s cannot be a dimension: choose a grain", c.Name)
		case isOpaque(c.Type):
			return nil, fmt.Errorf("%s cannot be a dimension, since it is %s", c.Name, c.Type)
		default:
			columns = append(columns, schema.Column{Name: name, Type: c.Type})
		}
	}
	columns = append(columns, schema.Column{Name: string(rowCount), Type: schema.Long})
	for _, name := range d.Measures {
		m := measure(name)
		t, err := m.typeIn(def)
		if err != nil {
			return nil, err
		}
		if columns = append(columns, schema.Column{Name: name, Type: t}); m.carries(t) {
			columns = append(columns, schema.Column{Name: m.carry(), Type: t})
		}
	}
	return columns, nil
}

func (m measure) carries(stored schema.Type) bool {
	return m.function() == "sum" && stored == schema.Long
}
