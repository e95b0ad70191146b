package schema

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// YAML is a file for `tarn apply` that declares the same of a table.
func (d Declaration) YAML(table string) (string, error) {
	body := mapping{}
	for _, role := range d.Roles.All() {
		if *role.Column != "" && role.Name == "id" {
			body.set(role.Name, texts(d.Roles.IDs()))
		} else if *role.Column != "" {
			body.set(role.Name, scalar(*role.Column))
		}
	}
	if d.Timezone != "" {
		body.set("timezone", scalar(d.Timezone))
	}
	var columns, derive, anonymize mapping
	for _, c := range d.Columns {
		columns.set(c.Name, scalar(c.Type.String()))
	}
	for _, it := range d.Derive {
		derive.set(it.Column, scalar(it.SQL))
	}
	for _, it := range d.Anonymize {
		anonymize.set(it.Path, scalar(string(it.Treatment)))
	}
	shared := texts(nil)
	for _, group := range d.SharedIdentities {
		shared.Content = append(shared.Content, texts(group))
	}
	for _, part := range []struct {
		key   string
		given bool
		value *yaml.Node
	}{
		{"index", d.Index != nil, texts(d.Index)}, {"columns", columns != nil, columns.node()}, {"check", d.Check != nil, texts(d.Check)},
		{"derive", derive != nil, derive.node()}, {"anonymize", anonymize != nil, anonymize.node()}, {"share_identities", d.SharedIdentities != nil, shared},
		{"partition", d.Partition != nil, texts(FieldNames(d.Partition))}, {"sort", d.Sort != nil, texts(d.Sort)},
		{"retain", d.RetainDays > 0, scalar(fmt.Sprint(d.RetainDays, "d"))},
	} {
		if part.given {
			body.set(part.key, part.value)
		}
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(mapping{scalar("tables"), mapping{scalar(table), body.node()}.node()}.node())
	return text.String(), err
}

// mapping is keys and values in turns, so that they keep their order.
type mapping []*yaml.Node

func (m *mapping) set(key string, value *yaml.Node) { *m = append(*m, scalar(key), value) }

func (m mapping) node() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Content: m} }

func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

func texts(items []string) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	for _, item := range items {
		list.Content = append(list.Content, scalar(item))
	}
	return list
}
