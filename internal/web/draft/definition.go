package draft

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"tarn/internal/audience"
	"tarn/internal/engine"
)

// Term is a node of a definition, which knows the blocks that it stands for.
type Term struct {
	op       audience.Op
	operands []*Term
	leaf     *yaml.Node
	blocks   []int
}

// Combine is an operation on at least one term.
func Combine(op audience.Op, operands ...*Term) *Term {
	if len(operands) == 1 {
		return operands[0]
	}
	return &Term{op: op, operands: operands}
}

// Everyone is every user.
func Everyone() *Term { return &Term{leaf: &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}} }

// Definition is the finished parts of a draft, or else everyone.
func (b *Block) Definition() *Term {
	if t := b.Term(); t != nil {
		return t
	}
	return Everyone().standsFor(b.ID)
}

// Term is nil if nothing in the block is finished.
func (b *Block) Term() *Term {
	if b.Kind != Group {
		if leaf := b.leaf(); leaf != nil {
			return (&Term{leaf: leaf}).standsFor(b.ID)
		}
		return nil
	}
	include, exclude, op := terms(b.Include), terms(b.Exclude), audience.Intersect
	if b.Any {
		op = audience.Union
	}
	if include == nil && exclude == nil {
		return nil
	} else if include == nil {
		include = []*Term{Everyone()}
	}
	return Combine(audience.Except, slices.Insert(exclude, 0, Combine(op, include...).standsFor(b.Included()))...).standsFor(b.ID)
}

// Included is the id of a group's users before any are excluded.
func (b *Block) Included() int { return -b.ID }

func terms(blocks []*Block) (all []*Term) {
	for _, b := range blocks {
		if t := b.Term(); t != nil {
			all = append(all, t)
		}
	}
	return all
}

func (t *Term) standsFor(id int) *Term {
	t.blocks = append(t.blocks, id)
	return t
}

// Sizes tells the size of each block from the nodes of the term's answer.
func (t *Term) Sizes(nodes []audience.NodeSize) map[int]audience.Size {
	sizes := map[int]audience.Size{}
	var take func(t *Term, depth int)
	take = func(t *Term, depth int) {
		for len(nodes) > 0 && nodes[0].Depth > depth { // the inside of a saved audience
			nodes = nodes[1:]
		}
		if len(nodes) == 0 {
			return
		}
		for _, id := range t.blocks {
			sizes[id] = nodes[0].Size
		}
		nodes = nodes[1:]
		for _, operand := range t.operands {
			take(operand, depth+1)
		}
	}
	take(t, 0)
	return sizes
}

// YAML is the definition as the command line takes it.
func (t *Term) YAML() string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(t.node()) // its text is valid UTF-8, which is all that it could refuse
	return text.String()
}

func (t *Term) node() *yaml.Node {
	if t.leaf != nil {
		return t.leaf
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, operand := range t.operands {
		list.Content = append(list.Content, operand.node())
	}
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalar(string(t.op)), list}}
}

// fields are the keys of a mapping, each followed by its value.
type fields []*yaml.Node

func (f *fields) add(name string, value *yaml.Node) {
	if value != nil {
		*f = append(*f, scalar(name), value)
	}
}

func (f *fields) addText(name, value string) {
	if value != "" {
		f.add(name, scalar(value))
	}
}

func (f *fields) addCount(name string, n int, unit string) {
	if n > 0 {
		f.addText(name, strconv.Itoa(n)+unit)
	}
}

func (f *fields) node() *yaml.Node {
	if *f == nil {
		return nil
	}
	return &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: *f}
}

// scalar has no tag, since a definition takes every value but null as text.
func scalar(text string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToValidUTF8(text, "\uFFFD")}
	if n.ShortTag() == "!!null" || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func anyOf(values []Value) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, value := range values {
		if value == nil {
			list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: "null"})
		} else {
			list.Content = append(list.Content, scalar(*value))
		}
	}
	switch len(values) {
	case 0:
		return nil
	case 1:
		return list.Content[0]
	}
	return list
}

func (b *Block) leaf() *yaml.Node {
	var all fields
	switch b.Kind {
	case Saved:
		all.addText("saved", b.Name)
		return all.node()
	case Sequence:
		steps := &yaml.Node{Kind: yaml.SequenceNode}
		for _, step := range terms(b.Include) {
			steps.Content = append(steps.Content, step.leaf)
		}
		if steps.Content == nil {
			return nil
		}
		all.add("sequence", steps)
		all.addCount("within", b.Within, b.Unit)
	default:
		all.add("event", anyOf(b.Events))
	}
	all.addCount("last", b.Last, "d")
	all.addText("from", b.From)
	all.addText("to", b.To)
	all.addFilters(b.Filters)
	if all == nil && b.AnyEvent {
		return Everyone().leaf
	}
	leaf := all.node()
	if b.Kind == Sequence {
		leaf.Style = 0 // a line for each step
	}
	return leaf
}

func (f *fields) addFilters(filters []*Filter) {
	var attrs, traits fields
	var where, having []*Filter
	for _, filter := range filters {
		switch {
		case !filter.Finished():
		case filter.Test == App:
			f.add("app", anyOf(filter.Values))
		case filter.Test == Attr:
			attrs.add(filter.Column, anyOf(filter.Values))
		case filter.Test == Trait:
			traits.add(filter.Column, anyOf(filter.Values))
		case filter.Test == Count:
			f.addCount("min_count", filter.Min, "")
			f.addCount("max_count", filter.Max, "")
		case filter.Test == Amount || filter.Test == Where:
			where = append(where, filter)
		default:
			having = append(having, filter)
		}
	}
	f.add("attrs", attrs.node())
	f.add("traits", traits.node())
	f.addText("where", conjunction(where))
	f.addText("having", conjunction(having))
}

const numberPattern = `-?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?`

var number = regexp.MustCompile(`^` + numberPattern + `$`)

// Finished reports whether the filter has all its choices.
func (f *Filter) Finished() bool {
	switch f.Test {
	case App:
		return len(f.Values) > 0
	case Attr, Trait:
		return f.Column != "" && len(f.Values) > 0
	case Amount, Total:
		return f.Column != "" && number.MatchString(f.Number) && Comparisons.Label(f.Compare) != "" && (f.Test == Amount || Aggregates.Label(f.Aggregate) != "")
	case Count:
		return f.Min > 0 || f.Max > 0
	}
	return strings.TrimSpace(f.SQL) != ""
}

const and = " AND "

func conjunction(filters []*Filter) string {
	parts := make([]string, len(filters))
	for i, f := range filters {
		switch operand := engine.Ident(f.Column); {
		case f.Test == Amount:
			parts[i] = fmt.Sprintf("%s %s %s", operand, f.Compare, f.Number)
		case f.Test == Total && f.Aggregate == distinct:
			parts[i] = fmt.Sprintf("count(DISTINCT %s) %s %s", operand, f.Compare, f.Number)
		case f.Test == Total:
			parts[i] = fmt.Sprintf("%s(%s) %s %s", f.Aggregate, operand, f.Compare, f.Number)
		case len(filters) == 1:
			parts[i] = f.SQL
		case strings.Contains(f.SQL, "--"): // a comment must not swallow the rest
			parts[i] = "(" + f.SQL + "\n)"
		default:
			parts[i] = "(" + f.SQL + ")"
		}
	}
	return strings.Join(parts, and)
}
