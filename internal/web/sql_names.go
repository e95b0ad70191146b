package web

import (
	"regexp"
	"slices"
	"strings"

	"tarn/internal/engine"
)

// reservedWords are those of DuckDB's keywords that cannot name a column or a table without quotes.
var reservedWords = strings.Fields(`
	all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast check collate
	collation column columns concurrently constraint create cross default deferrable desc describe distinct do else end
	except false fetch for foreign freeze from full generated glob group having ilike in initially inner intersect into
	is isnull join lambda lateral leading left like limit map natural not notnull null offset on only or order outer
	overlaps pivot pivot_longer pivot_wider placing positional primary qualify references returning right select semi
	show similar some struct summarize symmetric table tablesample then to trailing true try_cast tuple union unique
	unpack unpivot using variadic verbose when where window with`)

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// sqlName quotes a name only if it must be.
func sqlName(name string) string {
	if plainName.MatchString(name) && !slices.Contains(reservedWords, name) {
		return name
	}
	return engine.Ident(name)
}

// Name is sqlName for the template.
func (sqlView) Name(name string) string { return sqlName(name) }
