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

	"go.yaml.in/yaml/v3"

	"tarn/internal/schema"
)

const savedField = "saved"

var (
	operations      = []string{string(Union), string(Intersect), string(Except), savedField}
	criterionFields = []string{"from", "to", "last", "app", "event", "attrs", "traits", "where", "min_count", "max_count", "having", "sequence", "within"}
	// sequenceFields may stand in a criterion that is a sequence.
	sequenceFields = []string{"sequence", "within", "from", "to", "last", "app", "traits"}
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

// extent holds a definition to its limits, since aliases and saved audiences let a short text stand for a huge tree.
type extent struct {
	criteria int
}

func (*extent) enter(place Place, level int) error {
	if level > schema.MaxLevels {
		return place.errorf("an audience may have at most %d levels", schema.MaxLevels)
	}
	return nil
}

func (e *extent) count(place Place) error {
	if e.criteria++; e.criteria > schema.MaxCriteria {
		return place.errorf("an audience may have at most %d criteria", schema.MaxCriteria)
	}
	return nil
}

type parser struct{ extent }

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
	if err := p.enter(placeOf(n), level); err != nil {
		return nil, err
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
			if f.name.Text == savedField {
				name, err := text(f)
				if err != nil {
					return nil, err
				}
				return &Node{Place: placeOf(n), Saved: name.Text}, p.count(placeOf(n))
			}
			return p.operation(placeOf(n), Op(f.name.Text), f.value, level)
		}
	}
	c, err := p.criterion(placeOf(n), fields, level)
	return &Node{Place: placeOf(n), Criterion: c}, err
}

func (p *parser) operation(place Place, op Op, list *yaml.Node, level int) (*Node, error) {
	switch {
	case list.Kind != yaml.SequenceNode || len(list.Content) == 0:
		return nil, placeOf(list).errorf("%s takes a list of audiences", op)
	case op == Except && len(list.Content) == 1:
		return nil, placeOf(list).errorf("except takes the users to start from, then those to take away; {} is every user")
	}
	node := &Node{Place: place, Op: op}
	for _, item := range list.Content {
		operand, err := p.node(item, level+1)
		if err != nil {
			return nil, err
		}
		node.Operands = append(node.Operands, operand)
	}
	return node, nil
}
