package engine

import "strings"

// Ident quotes a name. SQL has no way to spell an empty name or one with a NUL, so those become names that
// nothing has, and can never end the statement early.
func Ident(name string) string {
	if name == "" {
		name = "\x00"
	}
	return `"` + identEscapes.Replace(name) + `"`
}

var identEscapes = strings.NewReplacer(`"`, `""`, "\x00", "\uFFFD")

// Literal is an expression whose value is text. Bytes that are not UTF-8 become U+FFFD, since DuckDB has no such text.
func Literal(text string) string {
	quoted := "'" + strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "'", "''") + "'"
	if !strings.Contains(text, "\x00") {
		return quoted
	}
	return "(" + strings.ReplaceAll(quoted, "\x00", "' || chr(0) || '") + ")"
}
