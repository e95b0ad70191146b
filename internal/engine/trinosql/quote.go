package trinosql

import (
	"strings"
	"time"
)

// Ident quotes a name.
func Ident(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Literal quotes a text. Bytes that are not UTF-8 become U+FFFD.
func Literal(text string) string {
	return "'" + strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "'", "''") + "'"
}

// Timestamp is an instant, in UTC.
func Timestamp(t time.Time) string {
	return "TIMESTAMP '" + t.UTC().Format("2006-01-02 15:04:05.000000") + " UTC'"
}

// InZone gives an instant the zone by whose calendar functions then go.
func InZone(instant, zone string) string {
	return "at_timezone(" + instant + ", " + Literal(zone) + ")"
}
