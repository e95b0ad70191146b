package explore

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"tarn/internal/engine"
	"tarn/internal/rollup"
	"tarn/internal/schema"
)

// Measure is a number for any set of rows: an aggregate, or one divided by another.
type Measure struct {
	of, per aggregate
	// table is set by a plan.
	table string
}

// aggregate has no column for count, nor for users until it is resolved.
type aggregate struct {
	function, column string
	boolean          bool
}

// The measures that name no column.
var (
	Count = Measure{of: aggregate{function: "count"}}
	Users = Measure{of: aggregate{function: "users"}}
)

const aggregatePattern = `\s*(?:(count|users)(?:\(\*?\))?|(count|sum|avg|min|max|distinct)\(\s*([^()]*[^()\s])\s*\))\s*`

// ParseMeasure reads count, users, count, sum, avg, min, max or distinct of a column, or two of those with / between.
func ParseMeasure(text string) (Measure, error) {
	match := measurePattern().FindStringSubmatch(text)
	if match == nil {
		return Measure{}, fmt.Errorf("%q is no measure: use count, users, sum(COLUMN), avg, min, max, distinct, or a ratio such as sum(spend)/count", text)
	}
	read := func(parts []string) aggregate {
		return aggregate{function: strings.ToLower(parts[0] + parts[1]), column: parts[2]}
	}
	return Measure{of: read(match[1:4]), per: read(match[4:7])}, nil
}

var measurePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^` + aggregatePattern + `(?:/` + aggregatePattern + `)?$`)
})

func (a aggregate) String() string {
	if a.column == "" || a.function == "users" {
		return a.function
	}
	return a.function + "(" + a.column + ")"
}

func (m Measure) isRatio() bool { return m.per.function != "" }

func (m Measure) String() string {
	if m.isRatio() {
		return m.of.String() + "/" + m.per.String()
	}
	return m.of.String()
}

// Is reports whether two measures are the same, whether or not a plan has checked them.
func (m Measure) Is(other Measure) bool { return m.String() == other.String() }

// MarshalText writes what ParseMeasure reads.
func (m Measure) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText is ParseMeasure.
func (m *Measure) UnmarshalText(text []byte) (err error) {
	*m, err = ParseMeasure(string(text))
	return err
}

// Additive reports whether the measure of some rows is the sum of that of their parts.
func (m Measure) Additive() bool {
	return !m.isRatio() && (m.of.function == "count" || m.of.function == "sum")
}

// Counts reports whether the measure of no rows is 0. Any other has no value then.
func (m Measure) Counts() bool { return m.Additive() || !m.isRatio() && m.of.distinct() }

// Rate reports whether a planned measure is a share of rows, which reads best as a percentage.
func (m Measure) Rate() bool {
	if m.isRatio() {
		return m.of.boolean && m.of.function == "sum" && (m.per.function == "count" || m.per.boolean)
	}
	return m.of.boolean && m.of.function == "avg"
}

func (a aggregate) distinct() bool { return a.function == "users" || a.function == "distinct" }

func (m Measure) distinct() bool { return m.of.distinct() || m.per.distinct() }

// Label names the measure for people.
func (m Measure) Label() string {
	label := m.of.label(m.table)
	if m.isRatio() {
		label += " / " + m.per.label(m.table)
	}
	return capital(label)
}

func (a aggregate) label(table string) string {
	name := words(a.column)
	switch {
	case a.function == "users":
		return "users"
	case a.column == "":
		return cmp.Or(words(table), "rows")
	case a.boolean && a.function == "sum":
		return name
	case a.boolean && a.function == "avg":
		return name + " rate"
	}
	return map[string]string{"count": "rows with ", "sum": "total ", "avg": "average ", "min": "lowest ", "max": "highest ", "distinct": "distinct "}[a.function] + name
}

// Label names a column for people.
func Label(column string) string { return capital(words(column)) }

func words(column string) string {
	for _, prefix := range []string{"properties_", "context_", "traits_"} {
		column = strings.TrimPrefix(column, prefix)
	}
	spelled := strings.Fields(strings.ReplaceAll(column, "_", " "))
	for i, word := range spelled {
		if slices.Contains([]string{"id", "ip", "os", "sdk", "url", "utm"}, word) {
			spelled[i] = strings.ToUpper(word)
		}
	}
	return cmp.Or(strings.Join(spelled, " "), column)
}

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func (m Measure) resolve(table string, def *schema.Table) (_ Measure, err error) {
	m.table = table
	if m.of, err = m.of.resolve(table, def); err == nil && m.isRatio() {
		m.per, err = m.per.resolve(table, def)
	}
	return m, err
}

func (a aggregate) resolve(table string, def *schema.Table) (aggregate, error) {
	if a.function == "users" {
		if a.column = def.Roles.User; a.column == "" {
			return a, fmt.Errorf("the table %s has no user column: use distinct(COLUMN), or name one with tarn apply", table)
		}
	}
	if a.column == "" {
		return a, nil
	}
	c, err := def.Column(a.column)
	if err != nil {
		return a, err
	}
	if a.column = c.Name; a.function == "count" || a.distinct() {
		return a, nil
	}
	if a.boolean = c.Type == schema.Bool; !a.boolean && !numeric(c) {
		return a, fmt.Errorf("%s needs numbers, and the column %s is %s", a, c.Name, c.Type)
	}
	return a, nil
}

func numeric(c schema.Column) bool { return c.Type == schema.Long || c.Type == schema.Double }

func (a aggregate) sql() string {
	column := engine.Ident(a.column)
	switch {
	case a.column == "":
		return "count(*)::DOUBLE"
	case a.distinct():
		return "count(DISTINCT " + column + ")::DOUBLE"
	case a.boolean:
		column += "::INTEGER"
	}
	return a.function + "(" + column + ")::DOUBLE"
}

// SQL is a planned measure's aggregate, as a DOUBLE.
func (m Measure) SQL() string {
	if m.isRatio() {
		return m.of.sql() + " / nullif(" + m.per.sql() + ", 0)"
	}
	return m.of.sql()
}

// Parts are the aggregates that an average or a ratio divides. Any other measure is its own numerator, with no denominator.
func (m Measure) Parts() (numerator, denominator string) {
	switch sum, count := m.of, m.of; {
	case m.isRatio():
		return m.of.sql(), m.per.sql()
	case m.of.function == "avg":
		sum.function, count.function = "sum", "count"
		return sum.sql(), count.sql()
	}
	return m.of.sql(), ""
}

// require adds what a rollup must keep for the measure.
func (m Measure) require(need *rollup.Definition) {
	for _, a := range []aggregate{m.of, m.per} {
		if a.boolean || a.distinct() {
			need.Dimensions = append(need.Dimensions, a.column)
		} else if a.column != "" {
			need.Measures = append(need.Measures, a.String())
		}
	}
}
