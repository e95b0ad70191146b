package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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
		"tables":       entriesTo(d.readTable),
		"sources":      entriesTo(d.readSource),
		"attributions": entriesTo(d.readAttribution),
		"jobs":         entriesTo(d.readJob),
		"alerts":       entriesTo(d.readAlert),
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
		"columns":   entriesTo(e.readColumn),
		"derive":    entriesTo(e.readDerivation),
		"check":     func(n *yaml.Node) error { return readList(n, e.readCheck) },
		"anonymize": entriesTo(e.readAnonymization),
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
