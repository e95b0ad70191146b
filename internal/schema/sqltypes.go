package schema

import "strings"

// TypeOfSQL is the column type for one of DuckDB's.
func TypeOfSQL(name string) Type {
	base, _, _ := strings.Cut(name, "(")
	switch {
	case strings.HasSuffix(name, "]") || base == "STRUCT" || base == "MAP":
		return JSON
	case strings.HasSuffix(base, "INT") || strings.HasSuffix(base, "INTEGER"):
		return Long
	case strings.HasPrefix(base, "TIMESTAMP"):
		return Timestamp
	case base == "DECIMAL":
		return Double
	case strings.Contains(base, "NULL"):
		return Unknown
	}
	if t, err := ParseType(base); err == nil {
		return t
	}
	return Text
}
