package explore

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/engine"
	"tarn/internal/schema"
)

// Value is one value of a dimension.
type Value struct {
	Text string
	Null bool
}

// String is the value as a filter spells it.
func (v Value) String() string {
	switch quoted := strconv.Quote(v.Text); {
	case v.Null:
		return "null"
	case v.Text == "" || v.Text == "null" || strings.Contains(v.Text, ",") || v.Text != strings.TrimSpace(v.Text) || quoted != `"`+v.Text+`"`:
		return quoted
	}
	return v.Text
}

// Label names the value for people.
func (v Value) Label() string {
	switch {
	case v.Null:
		return "(none)"
	case strings.TrimSpace(v.Text) == "":
		return strconv.Quote(v.Text)
	}
	return v.Text
}

// MarshalJSON gives a string or null.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.Null {
		return []byte("null"), nil
	}
	return json.Marshal(v.Text)
}

// Filter keeps the rows that have one of some values in a column, or with Exclude all others, those with null too.
type Filter struct {
	Column  string
	Values  []Value
	Exclude bool
}

// ParseFilter reads COLUMN=A,B or COLUMN!=A,B. A value may be null, or in double quotes with backslash escapes.
func ParseFilter(text string) (Filter, error) {
	column, rest, _ := strings.Cut(text, "=")
	column, exclude := strings.CutSuffix(column, "!")
	f := Filter{Column: strings.TrimSpace(column), Exclude: exclude}
	for more := true; more; {
		var value Value
		var ok bool
		if value, rest, ok = cutValue(rest); !ok || f.Column == "" {
			return Filter{}, fmt.Errorf(`%q is no filter: write it as country=US,DE or city!=null or name="a, b"`, text)
		}
		f.Values = append(f.Values, value)
		rest, more = strings.CutPrefix(rest, ",")
	}
	return f, nil
}

// cutValue leaves a rest that is empty or starts with a comma.
func cutValue(text string) (v Value, rest string, ok bool) {
	if text = strings.TrimSpace(text); strings.HasPrefix(text, `"`) {
		quoted, err := strconv.QuotedPrefix(text)
		if err != nil {
			return v, "", false
		}
		v.Text, err = strconv.Unquote(quoted)
		rest = strings.TrimSpace(text[len(quoted):])
		return v, rest, err == nil && (rest == "" || rest[0] == ',')
	}
	plain, _, _ := strings.Cut(text, ",")
	if rest, plain = text[len(plain):], strings.TrimSpace(plain); plain == "null" {
		return Value{Null: true}, rest, true
	}
	return Value{Text: plain}, rest, plain != ""
}

func (f Filter) String() string {
	values := make([]string, len(f.Values))
	for i, v := range f.Values {
		values[i] = v.String()
	}
	if f.Exclude {
		return f.Column + "!=" + strings.Join(values, ",")
	}
	return f.Column + "=" + strings.Join(values, ",")
}

// MarshalText writes what ParseFilter reads.
func (f Filter) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText is ParseFilter.
func (f *Filter) UnmarshalText(text []byte) (err error) {
	*f, err = ParseFilter(string(text))
	return err
}

// Groupable reports whether a column can be a dimension.
func Groupable(c schema.Column) bool {
	return c.Name != schema.SourceColumn && c.Type != schema.Timestamp && c.Type != schema.JSON && c.Type != schema.Binary
}

func dimensionOf(def *schema.Table, name string) (schema.Column, error) {
	c, err := def.Column(name)
	if err == nil && !Groupable(c) {
		err = fmt.Errorf("the column %s cannot be a dimension: use one of text, numbers, booleans or dates", c.Name)
	}
	return c, err
}

func (f Filter) resolve(def *schema.Table) (Filter, error) {
	c, err := dimensionOf(def, f.Column)
	if err != nil {
		return f, err
	} else if len(f.Values) == 0 || len(f.Values) > schema.MaxFilterValues {
		return f, fmt.Errorf("the filter on %s has %d values, and must have from 1 to %d", c.Name, len(f.Values), schema.MaxFilterValues)
	}
	resolved := Filter{Column: c.Name, Exclude: f.Exclude}
	for _, v := range f.Values {
		if v, err = v.as(c); err != nil {
			return f, err
		} else if !slices.Contains(resolved.Values, v) {
			resolved.Values = append(resolved.Values, v)
		}
	}
	return resolved, nil
}

// as gives equal values of a column one spelling.
func (v Value) as(c schema.Column) (Value, error) {
	text, err := v.Text, error(nil)
	switch {
	case v.Null:
		return v, nil
	case c.Type == schema.Bool:
		var b bool
		b, err = strconv.ParseBool(text)
		text = strconv.FormatBool(b)
	case c.Type == schema.Long:
		var n int64
		n, err = strconv.ParseInt(text, 10, 64)
		text = strconv.FormatInt(n, 10)
	case c.Type == schema.Double:
		var f float64
		f, err = strconv.ParseFloat(text, 64)
		text = engine.CellOf(f).Text
	case c.Type == schema.Date:
		_, err = time.Parse(time.DateOnly, text)
	}
	if err != nil {
		return v, fmt.Errorf("the column %s is %s, so it cannot be %q", c.Name, c.Type, v.Text)
	}
	return Value{Text: text}, nil
}

// sql is the condition. Each value is a quoted text, which DuckDB casts to the column's type.
func (f Filter) sql() string {
	var literals []string
	for _, v := range f.Values {
		if !v.Null {
			literals = append(literals, engine.Literal(v.Text))
		}
	}
	column, not := engine.Ident(f.Column), ""
	if f.Exclude {
		not = "NOT "
	}
	if literals == nil {
		return column + " IS " + not + "NULL"
	}
	among := column + " " + not + "IN (" + strings.Join(literals, ", ") + ")"
	if namesNull := len(literals) < len(f.Values); namesNull != f.Exclude {
		return "(" + among + " OR " + column + " IS NULL)"
	}
	return among
}
