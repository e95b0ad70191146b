package trinosql

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tarn/internal/engine/ast"
)

// Select is the tokens of one query. Its brackets pair up, so it cannot leave a pair that is put around it.
type Select struct {
	// Tables are the plain names that it seems to read from, without its own WITH names.
	Tables []string
	// Beyond is the first thing that it seems to read in another way, or empty.
	Beyond string

	tokens   tokens
	mentions map[string][]int
}

// Read takes one SELECT.
func Read(source string) (*Select, error) {
	ts, err := scanOne(source)
	if err != nil {
		return nil, err
	}
	for _, t := range ts {
		if t.kind == parameter && t.raw != "$" { // alone it ends a row pattern
			return nil, errors.New("the query has a parameter, such as $1: write its value in its place")
		}
	}
	s := &Select{tokens: ts, mentions: map[string][]int{}}
	s.findTables()
	return s, nil
}

func scanOne(source string) (tokens, error) {
	ts, err := scan(source)
	for ts.at(len(ts) - 1).is(";") {
		ts = ts[:len(ts)-1]
	}
	switch {
	case err != nil:
		return nil, err
	case len(ts) == 0:
		return nil, errors.New("the query is empty: give one SELECT")
	case slices.ContainsFunc(ts, func(t token) bool { return t.is(";") }):
		return nil, errors.New("only one SELECT can be run, and this is several statements")
	case !ts[0].is("select", "with", "values", "table", "("):
		return nil, ast.ErrNotSelect
	}
	return ts, ts.nest()
}

// Fill writes expressions in the place of a query's parameters, such as $start, and takes its semicolon away.
func Fill(source string, values map[string]string) (string, error) {
	ts, err := scanOne(source)
	for i, t := range ts {
		if t.kind == parameter && t.raw != "$" {
			if ts[i].raw = values[t.raw]; ts[i].raw == "" {
				return "", fmt.Errorf("unknown parameter %s: there are %s", t.raw, strings.Join(slices.Sorted(maps.Keys(values)), " and "))
			}
		}
	}
	return ts.String(), err
}

var fromEnds = strings.Fields("select values where group having window order limit offset fetch union except intersect")

// findTables is only a guess, on which nothing but good errors depends: a table that it misses is not defined.
func (s *Select) findTables() {
	type level struct{ selects, from, with bool }
	ts, levels, own := s.tokens, []level{{}}, map[string]bool{}
	for i, t := range ts {
		l, before, after := &levels[len(levels)-1], ts.at(i-1), ts.at(i+1)
		source := l.from && before.is("from", "join", ",", "(") && !ts.at(i-2).is("distinct") || before.is("table")
		switch {
		case before.is("."):
		case t.is("table") && after.is("("):
			s.beyond("a table function")
		case t.is("(", "["):
			levels = append(levels, level{from: source && !before.is("table")})
		case t.is(")", "]"):
			levels = levels[:len(levels)-1]
		case t.is("with") && (i == 0 || before.is("(")):
			*l = level{with: true}
		case t.is("select", "values", "table"):
			*l = level{selects: true}
		case t.is("from"):
			l.from = l.from || l.selects && (!before.is("distinct") || !ts.at(i-2).is("is", "not"))
		case source && t.isName() && after.is("."):
			s.beyond(fmt.Sprintf("the name %s.%s", t.raw, ts.at(i+2).raw))
		case source && t.isName() && !after.is("("):
			s.mentions[t.value] = append(s.mentions[t.value], i)
		case t.is(fromEnds...):
			l.from = false
		case l.with && t.isName() && before.is("with", "recursive", ","):
			own[t.value] = true
		}
	}
	for name, places := range s.mentions {
		if !own[name] || s.readsWithinOwn(name, places[0]) {
			s.Tables = append(s.Tables, name)
		}
	}
	slices.Sort(s.Tables)
}

// readsWithinOwn reports whether a name is read before any WITH has finished defining it, as in WITH t AS (… FROM t).
func (s *Select) readsWithinOwn(name string, place int) bool {
	ts := s.tokens
	if s.Says("recursive") {
		return false
	}
	for i := range place {
		if ts[i].value == name && ts.at(i-1).is("with", ",") && ts.at(i+1).is("as", "(") {
			body := i + slices.IndexFunc(ts[i:], func(t token) bool { return t.is("as") }) + 1
			if body < place && slices.ContainsFunc(ts[body+1:place], func(t token) bool { return t.depth <= ts[i].depth }) {
				return false
			}
		}
	}
	return true
}

func (s *Select) beyond(what string) {
	if s.Beyond == "" {
		s.Beyond = what
	}
}

// Says reports whether the query has any of these names or keywords, given in lower case.
func (s *Select) Says(names ...string) bool {
	return slices.ContainsFunc(s.tokens, func(t token) bool { return t.isName() && slices.Contains(names, t.value) })
}

// Names reports whether the query gives something that name with AS.
func (s *Select) Names(name string) bool {
	for i, t := range s.tokens {
		if t.isName() && t.value == name && s.tokens.at(i-1).is("as") {
			return true
		}
	}
	return false
}

// Words hold the names of all columns that the query may read. They are nil if it may read any.
func (s *Select) Words() (words []string) {
	for i, t := range s.tokens {
		// A list of names after an alias takes columns by their place.
		renames := t.is("(") && slices.ContainsFunc(s.Tables, func(name string) bool {
			return s.tokens.at(i-2).value == name || s.tokens.at(i-3).value == name && s.tokens.at(i-2).is("as")
		}) && s.tokens.at(i-1).isName()
		if t.is("table") || renames || t.is("*") && s.tokens.at(i-1).is("select", "distinct", "all", ",", ".") {
			return nil
		} else if t.isName() {
			words = append(words, t.value)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(words)))
}

// Subquery is the query in parentheses, on the lines that it had, and with its order. Trino takes only a query there.
//
// If it is confined, it holds no qualified name and no table function, and so can read only what a WITH around it
// defines, or the session's schema. Each a.b becomes (a).b, which is the same expression, but no name of a table.
func (s *Select) Subquery(confined bool) string {
	ts := slices.Clone(s.tokens)
	for i := 0; confined && i < len(ts); i++ {
		switch t := &ts[i]; {
		case t.is("grouping") && ts.at(i+1).is("("): // which takes nothing but names
			for i++; ts.at(i+1).isName() && !ts.at(i+1).is("select", "table", "with") && ts.at(i+2).is(".", ","); {
				i += 2
			}
		case t.is("table") && ts.at(i+1).is("("):
			t.raw = `"table"`
		case t.isName() && ts.at(i+1).is(".") && !ts.at(i-1).is("."):
			t.raw = "(" + t.raw + ")"
		}
	}
	if s.sortsWithoutLimit() {
		return "(" + ts.String() + " OFFSET 0)" // or else Trino would drop the ORDER BY of a subquery
	}
	return "(" + ts.String() + ")"
}

func (s *Select) sortsWithoutLimit() (sorts bool) {
	for i, t := range s.tokens {
		switch after := s.tokens.at(i + 1); {
		case t.depth > 0:
		case t.is("order"):
			sorts = true
		case t.is("limit", "offset") && (after.kind == number || after.is("all")), t.is("fetch") && after.is("first", "next"):
			return false
		}
	}
	return sorts
}
