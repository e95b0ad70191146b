package schema

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"
)

// UnmatchedSuffix follows an attribution's name, to name the rows of its from that have no row of its to.
const UnmatchedSuffix = "_unmatched"

// The choices among several rows of an attribution's to.
const (
	LastTouch  = "last"
	FirstTouch = "first"
)

// Attribution lets each row of From set columns of its row of To.
type Attribution struct {
	Name  string  `json:"name"`
	From  string  `json:"from"`
	To    string  `json:"to"`
	Match []Match `json:"match"`
	// Window is how much later than its row of To a row of From may be. Empty means any time.
	Window string       `json:"window,omitempty"`
	Touch  string       `json:"touch"`
	Set    []Derivation `json:"set"`
}

// Match is a column of each table, in either spelling, whose values must be equal.
type Match struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// WindowMicros is the window's length.
func (a Attribution) WindowMicros() int64 {
	const endless = 20_000 * 366 * MicrosPerDay // longer than all times that a table can hold, and far from overflow
	length, err := ParseLength(a.Window)
	if err != nil {
		return endless
	}
	return int64(length / time.Microsecond)
}

// Sets reports whether the attribution fills a column of a table.
func (a Attribution) Sets(table, column string) bool {
	return a.To == table && slices.ContainsFunc(a.Set, func(d Derivation) bool { return d.Column == ColumnName(column) })
}

// AttributionEntry is one attribution in a definitions file.
type AttributionEntry struct {
	Attribution
	// Lines says where in the file each Part stands. The empty Part is the attribution itself.
	Lines map[Part]int
}

// Locate gives an error about the entry its name and line.
func (e AttributionEntry) Locate(err error) error {
	line := e.Lines[Part{}]
	if fault, ok := errors.AsType[*Fault](err); ok {
		line = max(line, e.Lines[fault.Part])
	}
	return &LineError{Line: line, Err: fmt.Errorf("attribution %s: %w", e.Name, err)}
}

func (d *Definitions) readAttribution(key, body *yaml.Node) error {
	name, err := TableName(key.Value)
	if err != nil {
		return fmt.Errorf("an attribution is named as a table is, and %w", err)
	}
	if slices.ContainsFunc(d.Attributions, func(e AttributionEntry) bool { return e.Name == name }) {
		return fmt.Errorf("the attribution %s is defined twice", name)
	}
	e := AttributionEntry{Attribution{Name: name, Touch: LastTouch}, map[Part]int{{}: key.Line}}
	text := func(key string, value *string, check func(string) (string, error)) nodeReader {
		return func(n *yaml.Node) error {
			e.Lines[Part{Key: key}] = n.Line
			return textInto(value, check)(n)
		}
	}
	err = readKeys(body, map[string]nodeReader{
		"from": text("from", &e.From, TableName), "to": text("to", &e.To, TableName),
		"window": text("window", &e.Window, isLength),
		"touch": text("touch", &e.Touch, func(touch string) (string, error) {
			if touch != LastTouch && touch != FirstTouch {
				return "", fmt.Errorf("the touch is %s or %s, and not %q", LastTouch, FirstTouch, touch)
			}
			return touch, nil
		}),
		"match": entriesTo(e.readMatch),
		"set":   entriesTo(e.readSetting),
	})
	if err == nil && (e.From == "" || e.To == "" || len(e.Match) == 0 || len(e.Set) == 0) {
		err = fmt.Errorf("the attribution %s needs from, to, match and set", name)
	}
	d.Attributions = append(d.Attributions, e)
	return err
}

func (e *AttributionEntry) readMatch(key, value *yaml.Node) error {
	to, err := readText(value)
	e.Match, e.Lines[Part{"match", key.Value}] = append(e.Match, Match{From: key.Value, To: to}), key.Line
	return err
}

func (e *AttributionEntry) readSetting(key, value *yaml.Node) error {
	column := ColumnName(key.Value)
	switch {
	case e.Sets(e.To, column):
		return fmt.Errorf("the column %s is set twice", column)
	case column == SourceColumn || column == ExtraColumn || len(column) > MaxNameBytes:
		return fmt.Errorf("an attribution cannot set a column named %s", column)
	}
	sql, err := readText(value)
	e.Set, e.Lines[Part{"set", column}] = append(e.Set, Derivation{Column: column, SQL: sql}), key.Line
	return err
}
