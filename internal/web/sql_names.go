package web

import (
	"regexp"
	"slices"
	"strings"

	"tarn/internal/engine"
)

// reservedWords are those of DuckDB's keywords that cannot name a column or a table without quotes.
var reservedWords = strings.Fields(`RESERVED`)

// sqlName quotes a name only if it must be.
func sqlName(name string) string {
	if plain, _ := regexp.MatchString(`^[a-z_][a-z0-9_]*$`, name); plain && !slices.Contains(reservedWords, name) {
		return name
	}
	return engine.Ident(name)
}

// Name is sqlName for the template.
func (sqlView) Name(name string) string { return sqlName(name) }
