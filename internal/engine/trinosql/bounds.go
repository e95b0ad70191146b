package trinosql

import (
	"slices"
	"strings"
)

// Bounds are conditions that the query puts on every row that it reads of a table, each of which compares one column
// with constants. It finds those in the WHERE of a table that is read once, alone, and with no OR beside them.
func (s *Select) Bounds(table, column string) (bounds []string) {
	ts, places := s.tokens, s.mentions[table]
	if len(places) != 1 || !ts.at(places[0]-1).is("from") || s.namedElsewhere(table, places[0]) {
		return nil
	}
	at, alias := places[0]+1, table
	if ts.at(at).is("as") {
		at++
	}
	if ts.at(at).isName() && !ts[at].is("where") {
		alias, at = ts[at].value, at+1
	}
	if !ts.at(at).is("where") {
		return nil
	}
	for _, test := range conjuncts(ts[at+1:], ts[at].depth) {
		if test.at(0).isName() && test[0].value == alias && test.at(1).is(".") {
			test = test[2:]
		}
		if test.at(0).isName() && test[0].value == column && test.at(1).is("<", ">", "=", "between") && constant(test[1:]) {
			bounds = append(bounds, Ident(column)+test[1:].String())
		}
	}
	return bounds
}

// namedElsewhere reports whether the name stands in another place too, other than before a column's.
func (s *Select) namedElsewhere(name string, place int) bool {
	for i, t := range s.tokens {
		if t.isName() && t.value == name && i != place && !s.tokens.at(i+1).is(".") && !s.tokens.at(i-1).is("as", "by", ".") {
			return true
		}
	}
	return false
}

// conjuncts cuts a condition at its ANDs. It gives nil where an AND might mean something else.
func conjuncts(ts tokens, depth int) (all []tokens) {
	start, between := 0, false
	for i, t := range ts {
		switch {
		case t.depth > depth:
		case t.depth < depth || t.is("group", "having", "order", "union", "except", "intersect") || t.is("limit") && ts.at(i+1).kind == number:
			return append(all, ts[start:i])
		case t.is("or", "case"):
			return nil
		case t.is("between"):
			between = true
		case t.is("and") && between:
			between = false
		case t.is("and"):
			all, start = append(all, ts[start:i]), i+1
		}
	}
	return append(all, ts[start:])
}

var timeUnits = strings.Fields("year month day hour minute second")

// constant reports whether an operator is followed by literals and the clock alone. Any word might be a column's name,
// unless it is reserved or its neighbour rules that out.
func constant(ts tokens) bool {
	for i, t := range ts {
		switch after := ts.at(i + 1); {
		case t.kind == text, t.kind == number, t.is("<", ">", "=", "+", "-", "(", ")", ",", "between", "and", "current_date", "current_timestamp"):
		case t.is("timestamp", "date", "interval") && after.kind == text:
		case t.is("now", "at_timezone", "date_trunc", "date_add", "date", "from_iso8601_timestamp") && after.is("("):
		case t.kind == word && slices.Contains(timeUnits, t.value) && ts.at(i-1).kind == text:
		default:
			return false
		}
	}
	return true
}
