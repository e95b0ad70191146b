package draft

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"tarn/internal/audience"
)

// Open makes a draft with the same users as a definition.
func Open(definition string) (*Block, error) {
	node, err := audience.Parse([]byte(definition))
	if err != nil {
		return nil, err
	}
	root := blockOf(node)
	if root.Kind != Group {
		root = &Block{Kind: Group, Include: []*Block{root}}
	}
	return numbered(root), root.check()
}

func blockOf(n *audience.Node) *Block {
	switch {
	case n.Saved != "":
		return &Block{Kind: Saved, Name: strings.ToLower(n.Saved)}
	case n.Criterion != nil:
		return criterionOf(n.Criterion)
	}
	var parts []*Block
	for _, operand := range n.Operands {
		parts = append(parts, blockOf(operand))
	}
	if n.Op != audience.Except {
		return &Block{Kind: Group, Any: n.Op == audience.Union, Include: parts}
	}
	group := &Block{Kind: Group, Include: parts[:1:1]}
	if first := parts[0]; first.Kind == Group {
		group = first
	} else if first.AnyEvent {
		group.Include = nil
	}
	group.Exclude = append(group.Exclude, parts[1:]...)
	return group
}

func criterionOf(c *audience.Criterion) *Block {
	b := &Block{Kind: Event, Events: valuesOf(c.Events), Last: c.LastDays, From: dayOf(c.From), To: dayOf(c.To)}
	if c.Apps != nil {
		b.Filters = append(b.Filters, &Filter{Test: App, Values: valuesOf(c.Apps)})
	}
	for _, attr := range c.Attrs {
		b.Filters = append(b.Filters, &Filter{Test: Attr, Column: attr.Column.Text, Values: valuesOf(attr.Values)})
	}
	for _, attr := range c.Traits {
		b.Filters = append(b.Filters, &Filter{Test: Trait, Column: attr.Column.Text, Values: valuesOf(attr.Values)})
	}
	b.Filters = append(b.Filters, filtersOf(c.Where, Where, Amount)...)
	if c.MinCount > 0 || c.MaxCount > 0 {
		b.Filters = append(b.Filters, &Filter{Test: Count, Min: c.MinCount, Max: c.MaxCount})
	}
	b.Filters = append(b.Filters, filtersOf(c.Having, Having, Total)...)
	if c.Steps == nil {
		b.AnyEvent = b.leaf() == nil
		return b
	}
	b.Kind = Sequence
	b.Within, b.Unit = inUnits(c.Within)
	for _, step := range c.Steps {
		// The parser has handed the sequence's days and apps to the steps without their own.
		own := *step
		if own.LastDays == c.LastDays && own.From == c.From && own.To == c.To {
			own.LastDays, own.From, own.To = 0, nil, nil
		}
		if slices.Equal(own.Apps, c.Apps) {
			own.Apps = nil
		}
		b.Include = append(b.Include, criterionOf(&own))
	}
	return b
}

func valuesOf(scalars []audience.Scalar) (values []Value) {
	for _, s := range scalars {
		if s.Null {
			values = append(values, nil)
		} else {
			values = append(values, &s.Text)
		}
	}
	return values
}

func dayOf(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.Format(time.DateOnly)
}

func inUnits(length time.Duration) (int, string) {
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute} {
		if length%unit == 0 {
			return int(length / unit), Units[i].Value
		}
	}
	return int(length / time.Second), "s"
}

// A bare name needs an underscore or a letter first, so that it is no number.
const columnPattern = `(?:"([a-z0-9_]+)"|([a-z_][a-z0-9_]*))`

var comparison = regexp.MustCompile(`^(?:(sum|avg|min|max)\(|(count\(DISTINCT ))?` + columnPattern + `(\)?) ?(>=|<=|<>|>|<|=) ?(` + numberPattern + `)$`)

// filtersOf gives SQL as comparisons that can be edited by clicking, if that is all that it is, and else as it is.
func filtersOf(sql *audience.Scalar, asSQL, asComparison Test) (filters []*Filter) {
	if sql == nil {
		return nil
	}
	for part := range strings.SplitSeq(sql.Text, and) {
		m := comparison.FindStringSubmatch(part)
		if total := asComparison == Total; m == nil || (m[1]+m[2] != "") != total || (m[5] != "") != total {
			return []*Filter{{Test: asSQL, SQL: sql.Text}}
		}
		if m[2] != "" {
			m[1] = distinct
		}
		filters = append(filters, &Filter{Test: asComparison, Aggregate: m[1], Column: m[3] + m[4], Compare: m[6], Number: m[7]})
	}
	return filters
}
