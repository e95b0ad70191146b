package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

type nodeReader func(*yaml.Node) error

// at gives an error the line of a node, unless it has one.
func at(n *yaml.Node, err error) error {
	if _, located := errors.AsType[*LineError](err); located || err == nil {
		return err
	}
	return &LineError{Line: n.Line, Err: err}
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// readEntries calls read for each entry of a mapping, in order. A key without a value is an empty mapping.
func readEntries(n *yaml.Node, read func(key, value *yaml.Node) error) error {
	if n.Kind != yaml.MappingNode && n.Tag != "!!null" {
		return at(n, errors.New("expected entries of the form key: value"))
	}
	seen := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, err := readText(pair[0])
		if err != nil {
			return err
		}
		if seen[key] {
			return at(pair[0], fmt.Errorf("the key %q is there twice", key))
		}
		if err := read(pair[0], resolved(pair[1])); err != nil {
			return at(pair[0], err)
		}
		seen[key] = true
	}
	return nil
}

// readKeys reads a mapping with fixed keys.
func readKeys(n *yaml.Node, readers map[string]nodeReader) error {
	return readEntries(n, func(key, value *yaml.Node) error {
		read, known := readers[key.Value]
		if !known {
			return NotFound("key", key.Value, slices.Sorted(maps.Keys(readers)))
		}
		return read(value)
	})
}

// readList calls read for each text of a list, or for one that stands alone.
func readList(n *yaml.Node, read func(text string, line int) error) error {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		items = n.Content
	}
	for _, item := range items {
		text, err := readText(resolved(item))
		if err == nil {
			err = read(text, item.Line)
		}
		if err != nil {
			return at(item, err)
		}
	}
	return nil
}

func readText(n *yaml.Node) (string, error) {
	switch text := strings.TrimSpace(n.Value); {
	case n.Kind != yaml.ScalarNode:
		return "", at(n, errors.New("expected a single value; put it in quotes if it has brackets or a colon"))
	case n.Tag == "!!null" || text == "":
		return "", at(n, errors.New("a value is missing; inside {…}, put one with a comma in quotes"))
	default:
		return text, nil
	}
}

// textInto stores a text, as the checks leave it.
func textInto(value *string, checks ...func(string) (string, error)) nodeReader {
	return func(n *yaml.Node) (err error) {
		*value, err = readText(n)
		for i := 0; err == nil && i < len(checks); i++ {
			*value, err = checks[i](*value)
		}
		return err
	}
}

// listInto stores what readList finds.
func listInto(values *[]string) nodeReader {
	return func(n *yaml.Node) error {
		return readList(n, func(value string, _ int) error {
			*values = append(*values, value)
			return nil
		})
	}
}

// entriesTo is readEntries as a reader.
func entriesTo(read func(key, value *yaml.Node) error) nodeReader {
	return func(n *yaml.Node) error { return readEntries(n, read) }
}

func isLength(text string) (string, error) {
	_, err := ParseLength(text)
	return text, err
}
