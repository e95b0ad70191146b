package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Definitions are the content of a file for `tarn apply`.
type Definitions struct {
	Tables       []TableEntry
	Attributions []AttributionEntry
	Sources      []SourceEntry
	Jobs         []JobEntry
	Alerts       []AlertEntry
}

// TableEntry is one table in a definitions file.
type TableEntry struct {
	Name string
	Declaration
	// Lines says where in the file each Part stands. The empty Part is the table itself.
	Lines map[Part]int
}

// Locate gives an error about the entry its line.
func (e TableEntry) Locate(err error) error {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return &LineError{Line: max(e.Lines[fault.Part], e.Lines[Part{}]), Err: err}
	}
	return err
}

// LineError is a mistake in a definitions file.
type LineError struct {
	Line int
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// ParseDefinitions reads YAML or JSON, and finds the mistakes that show without a lake.
func ParseDefinitions(text []byte) (*Definitions, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, another yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil, errors.New("the file defines nothing")
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(&another); err == nil {
		return nil, at(&another, errors.New("there is a second document"))
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	d := &Definitions{}
	return d, readKeys(document.Content[0], map[string]nodeReader{
		"tables":       func(n *yaml.Node) error { return readEntries(n, d.readTable) },
		"sources":      func(n *yaml.Node) error { return readEntries(n, d.readSource) },
		"attributions": func(n *yaml.Node) error { return readEntries(n, d.readAttribution) },
		"jobs":         func(n *yaml.Node) error { return readEntries(n, d.readJob) },
		"alerts":       func(n *yaml.Node) error { return readEntries(n, d.readAlert) },
	})
}

func (d *Definitions) readTable(key, body *yaml.Node) error {
	name, err := TableName(key.Value)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(d.Tables, func(e TableEntry) bool { return e.Name == name }) {
		return fmt.Errorf("the table %s is defined twice", name)
	}
	e := TableEntry{Name: name, Lines: map[Part]int{{}: key.Line}}
	role := func(key string, column *string) nodeReader {
		return func(n *yaml.Node) (err error) {
			e.Lines[Part{Key: key}] = n.Line
			*column, err = readText(n)
			return err
		}
	}
	err = readKeys(body, map[string]nodeReader{
		"time": role("time", &e.Roles.Time), "user": role("user", &e.Roles.User),
		"app": role("app", &e.Roles.App), "event": role("event", &e.Roles.Event),
		"id": e.readID, "timezone": e.readTimezone, "index": e.readIndex, "share_identities": e.readSharedIdentities,
		"columns":   func(n *yaml.Node) error { return readEntries(n, e.readColumn) },
		"derive":    func(n *yaml.Node) error { return readEntries(n, e.readDerivation) },
		"check":     func(n *yaml.Node) error { return readList(n, e.readCheck) },
		"anonymize": func(n *yaml.Node) error { return readEntries(n, e.readAnonymization) },
		"partition": e.readPartition, "sort": e.readSort, "retain": e.readRetain,
	})
	d.Tables = append(d.Tables, e)
	return err
}

func (e *TableEntry) readID(n *yaml.Node) error {
	e.Lines[Part{Key: "id"}] = n.Line
	return readList(n, func(name string, _ int) error {
		e.Roles.ID = strings.TrimPrefix(e.Roles.ID+","+name, ",")
		return nil
	})
}

func (e *TableEntry) readTimezone(n *yaml.Node) (err error) {
	if e.Timezone, err = readText(n); err == nil {
		_, err = Zone(e.Timezone)
	}
	return err
}

func (e *TableEntry) readIndex(n *yaml.Node) error {
	e.Index = []string{}
	return readList(n, func(name string, line int) error {
		if name != NoColumn {
			e.Index, e.Lines[Part{"index", name}] = append(e.Index, name), line
		}
		return nil
	})
}

func (e *TableEntry) readColumn(key, value *yaml.Node) error {
	name, err := readText(value)
	if err != nil {
		return err
	}
	t, err := ParseType(name)
	e.Columns, e.Lines[Part{"columns", key.Value}] = append(e.Columns, Column{Name: key.Value, Type: t}), key.Line
	return err
}

func (e *TableEntry) readDerivation(key, value *yaml.Node) error {
	sql, err := readText(value)
	derivation := Derivation{Column: ColumnName(key.Value), SQL: sql}
	if e.Derives(derivation.Column) {
		return fmt.Errorf("the column %s is derived twice", derivation.Column)
	}
	e.Derive, e.Lines[Part{"derive", derivation.Column}] = append(e.Derive, derivation), key.Line
	return err
}

func (e *TableEntry) readCheck(sql string, line int) error {
	e.Check, e.Lines[Part{"check", sql}] = append(e.Check, sql), line
	return nil
}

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
