package audience

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"tarn/internal/schema"
)

var (
	operations      = []string{string(Union), string(Intersect), string(Except)}
	criterionFields = []string{"from", "to", "last", "app", "event", "attrs"}
)

// Parse reads a definition in YAML or JSON. Its errors are of type *DefinitionError.
func Parse(text []byte) (*Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(jsonAsYAML(text)))
	var document, another yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, Place{}.errorf("the definition is empty: {} is every user")
	} else if err != nil {
		return nil, &DefinitionError{Err: err}
	}
	if err := decoder.Decode(&another); !errors.Is(err, io.EOF) {
		return nil, placeOf(&another).errorf("there is more after the definition's end")
	}
	return new(parser).node(document.Content[0], 1)
}

var jsonOnly = regexp.MustCompile(`\t|\\\\|\\/|(?i:\\ud[89ab]..\\ud[c-f]..)`)

// jsonAsYAML rewrites what JSON has and the YAML parser lacks: tabs as indentation, \/ and surrogate pairs.
func jsonAsYAML(text []byte) []byte {
	if !json.Valid(text) {
		return text
	}
	return jsonOnly.ReplaceAllFunc(text, func(match []byte) []byte {
		var meaning string
		if json.Unmarshal(fmt.Appendf(nil, `"%s"`, match), &meaning) != nil {
			return []byte(" ") // the tab, which no string may hold
		}
		quoted := strconv.QuoteToASCII(meaning)
		return []byte(quoted[1 : len(quoted)-1])
	})
}

type parser struct {
	criteria int
}

func placeOf(n *yaml.Node) Place { return Place{Line: n.Line, Column: n.Column} }

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

type field struct {
	name  Scalar
	value *yaml.Node
}

func fieldsOf(n *yaml.Node, example string) ([]field, error) {
	if n.Kind != yaml.MappingNode {
		return nil, placeOf(n).errorf("expected a mapping, such as %s", example)
	}
	var fields []field
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		name, err := scalar(pair[0])
		if err != nil {
			return nil, err
		}
		if seen[name.Text] {
			return nil, name.Place.errorf("%q is given twice", name.Text)
		}
		fields, seen[name.Text] = append(fields, field{name: name, value: resolved(pair[1])}), true
	}
	return fields, nil
}

func (p *parser) node(n *yaml.Node, level int) (*Node, error) {
	if level > MaxLevels {
		return nil, placeOf(n).errorf("an audience may have at most %d levels", MaxLevels)
	}
	fields, err := fieldsOf(resolved(n), "{event: purchase} or {union: [...]}")
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		if slices.Contains(operations, f.name.Text) {
			if len(fields) > 1 {
				return nil, f.name.Place.errorf("%s must stand alone: put the other fields in a criterion in its list", f.name.Text)
			}
			return p.operation(Op(f.name.Text), f.value, level)
		}
	}
	if p.criteria++; p.criteria > MaxCriteria {
		return nil, placeOf(n).errorf("an audience may have at most %d criteria", MaxCriteria)
	}
	c, err := criterion(placeOf(n), fields)
	return &Node{Criterion: c}, err
}

func (p *parser) operation(op Op, list *yaml.Node, level int) (*Node, error) {
	switch {
	case list.Kind != yaml.SequenceNode || len(list.Content) == 0:
		return nil, placeOf(list).errorf("%s takes a list of audiences", op)
	case op == Except && len(list.Content) == 1:
		return nil, placeOf(list).errorf("except takes the users to start from, then those to take away; {} is every user")
	}
	node := &Node{Op: op}
	for _, item := range list.Content {
		operand, err := p.node(item, level+1)
		if err != nil {
			return nil, err
		}
		node.Operands = append(node.Operands, operand)
	}
	return node, nil
}

func criterion(place Place, fields []field) (c *Criterion, err error) {
	c = &Criterion{Place: place}
	for _, f := range fields {
		switch f.name.Text {
		case "from":
			c.From, err = day(f.value)
		case "to":
			c.To, err = day(f.value)
		case "last":
			c.LastDays, err = lastDays(f.value)
		case "app":
			c.Apps, err = names(f)
		case "event":
			c.Events, err = names(f)
		case "attrs":
			c.Attrs, err = attrs(f.value)
		default:
			err = &DefinitionError{Place: f.name.Place, Err: schema.NotFound("field", f.name.Text, slices.Concat(criterionFields, operations))}
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case c.LastDays != 0 && (c.From != nil || c.To != nil):
		return nil, place.errorf("give either last, or from and to")
	case c.From != nil && c.To != nil && c.From.After(*c.To):
		return nil, place.errorf("the range is reversed: from %s is after to %s", c.From.Format(time.DateOnly), c.To.Format(time.DateOnly))
	}
	return c, nil
}

// scalar keeps the text as written, so that 007, 1.10 and NO are not taken for numbers and booleans.
func scalar(n *yaml.Node) (Scalar, error) {
	value := resolved(n)
	if value.Kind != yaml.ScalarNode {
		return Scalar{}, placeOf(n).errorf("expected a single value")
	}
	return Scalar{Place: placeOf(n), Text: value.Value, Null: value.ShortTag() == "!!null"}, nil
}

// scalars reads one value or a list of them.
func scalars(f field) ([]Scalar, error) {
	items := []*yaml.Node{f.value}
	if f.value.Kind == yaml.SequenceNode {
		items = f.value.Content
	}
	if len(items) == 0 {
		return nil, placeOf(f.value).errorf("the list for %s is empty: leave it out to allow any", f.name.Text)
	}
	values := make([]Scalar, len(items))
	for i, item := range items {
		var err error
		if values[i], err = scalar(item); err != nil {
			return nil, err
		}
		if values[i].Null && values[i].Text == "" {
			return nil, f.name.Place.errorf("%s has no value; one that starts with # needs quotes", f.name.Text)
		}
	}
	return values, nil
}

func names(f field) ([]Scalar, error) {
	values, err := scalars(f)
	if i := slices.IndexFunc(values, func(s Scalar) bool { return s.Null }); i >= 0 {
		return nil, values[i].Place.errorf("%s cannot be null: leave it out to allow any", f.name.Text)
	}
	return values, err
}

func attrs(n *yaml.Node) (all []Attr, err error) {
	fields, err := fieldsOf(n, "{country: [US, DE]}")
	if err != nil {
		return nil, err
	}
	for _, f := range fields {
		values, err := scalars(f)
		if err != nil {
			return nil, err
		}
		all = append(all, Attr{Column: f.name, Values: values})
	}
	return all, nil
}

func day(n *yaml.Node) (*time.Time, error) {
	t, err := time.Parse(time.DateOnly, n.Value)
	if err != nil {
		return nil, placeOf(n).errorf("%q is not a day: write it as 2024-04-01", n.Value)
	}
	return &t, nil
}

var lastPattern = regexp.MustCompile(`^([1-9][0-9]{0,4})([dw])$`)

func lastDays(n *yaml.Node) (int, error) {
	match := lastPattern.FindStringSubmatch(n.Value)
	if match == nil {
		return 0, placeOf(n).errorf("%q is not a number of days or weeks, such as 30d or 4w", n.Value)
	}
	days, err := strconv.Atoi(match[1])
	if match[2] == "w" {
		days *= 7
	}
	return days, err
}
