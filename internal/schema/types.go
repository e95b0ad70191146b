// Package schema holds the vocabulary that every other package shares: types, columns, roles, names and limits.
package schema

import "fmt"

// Type is the type of a column.
type Type uint8

// The column types.
const (
	Unknown   Type = iota // only nulls so far; reads as text, and takes the type of its first values
	Bool                  // 0 or 1
	Long                  // 64-bit integer
	Double                // 64-bit float
	Date                  // days since 1970-01-01
	Timestamp             // microseconds since 1970-01-01T00:00:00Z
	Text                  // UTF-8
	JSON                  // a list or an object, as JSON text
	Binary                // bytes
)

var typeNames = [...]string{"unknown", "boolean", "long", "double", "date", "timestamp", "text", "json", "binary"}

func (t Type) String() string { return typeNames[t] }

// Fixed reports whether a value of this type is held as one 64-bit word, not as bytes.
func (t Type) Fixed() bool { return t >= Bool && t <= Timestamp }

// MarshalText writes the type's name.
func (t Type) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a type's name.
func (t *Type) UnmarshalText(name []byte) error {
	for i, known := range typeNames {
		if known == string(name) {
			*t = Type(i)
			return nil
		}
	}
	return NotFound("type", string(name), typeNames[1:])
}

// SQL is the type's name in DuckDB.
func (t Type) SQL() string {
	return [...]string{"VARCHAR", "BOOLEAN", "BIGINT", "DOUBLE", "DATE", "TIMESTAMPTZ", "VARCHAR", "JSON", "BLOB"}[t]
}

// Column is one column of a table. Files name it by ID, and a column that changes its type gets a new ID.
type Column struct {
	ID       int    `json:"-"`
	Name     string `json:"name"`
	Type     Type   `json:"type"`
	Required bool   `json:"-"`
	// Spelling is the name that the source gave the column. It settles which of two such names keeps the column.
	Spelling string `json:"spelling,omitempty"`
	// Misfits counts the values that were meant for this column and are in _extra.
	Misfits int64 `json:"misfits,omitempty"`
}

func (c Column) String() string { return fmt.Sprintf("%s %s", c.Name, c.Type) }
