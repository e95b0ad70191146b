package ingest

import (
	"fmt"
	"slices"
	"strings"

	"tarn/internal/lake"
	"tarn/internal/privacy"
	"tarn/internal/schema"
)

// screenNotes tell which of some rules have met no value in some rows, and of the values that were no addresses.
func screenNotes(s *privacy.Screen, def *schema.Table, rules []schema.Anonymization, rows string) (notes []string) {
	if s == nil {
		return nil
	}
	for _, a := range s.Unmatched() {
		if slices.Contains(rules, a) {
			notes = append(notes, unmatchedNote(a, def, rows))
		}
	}
	if strays := s.Strays(); strays > 0 {
		notes = append(notes, fmt.Sprintf("truncate_ip has dropped %d value(s) that are no IP address", strays))
	}
	return notes
}

func unmatchedNote(a schema.Anonymization, def *schema.Table, rows string) string {
	note := fmt.Sprintf("warning: %s matches nothing in %s", a.Part(), rows)
	nearest, err := def.Column(schema.Nearest(a.Name(), def.ColumnNames()))
	if own := privacy.RulesOf(def, schema.Declaration{Anonymize: []schema.Anonymization{a}}); err == nil && !own.Concern(nearest) && !strings.Contains(a.Path, "[]") {
		note += "; the nearest column is " + nearest.Name
	}
	return note
}

// newRules are the anonymize rules that def has and a table's stored rows have not been through.
func newRules(t *lake.Table, def *schema.Table) []schema.Anonymization {
	return slices.DeleteFunc(slices.Clone(def.Declared.Anonymize), func(a schema.Anonymization) bool {
		return slices.Contains(t.Def.Declared.Anonymize, a)
	})
}

// mayMatch reports whether stored rows can hold a value that a rule is about.
func mayMatch(t *lake.Table, def *schema.Table, a schema.Anonymization) bool {
	rules := privacy.RulesOf(def, schema.Declaration{Anonymize: []schema.Anonymization{a}})
	return slices.ContainsFunc(t.Def.Columns, func(c schema.Column) bool { return rules.Concern(c) && hasValues(t, c) })
}

// dueRules are the new rules for which the stored rows must be rewritten.
func dueRules(t *lake.Table, def *schema.Table) []schema.Anonymization {
	return slices.DeleteFunc(newRules(t, def), func(a schema.Anonymization) bool { return !mayMatch(t, def, a) })
}

// unmatchedStored warns of the new rules that no stored column suits.
func unmatchedStored(t *lake.Table, def *schema.Table) (notes []string) {
	for _, a := range newRules(t, def) {
		if !mayMatch(t, def, a) {
			notes = append(notes, unmatchedNote(a, def, storedRows))
		}
	}
	return notes
}

const storedRows = "the stored rows"

func anonymizeChanges(was, is *schema.Declaration) (list []string) {
	for _, a := range is.Anonymize {
		if !slices.Contains(was.Anonymize, a) {
			list = append(list, fmt.Sprintf("%s: %s", a.Part(), a.Treatment))
		}
	}
	for _, a := range was.Anonymize {
		if !slices.ContainsFunc(is.Anonymize, func(other schema.Anonymization) bool { return other.Name() == a.Name() }) {
			list = append(list, fmt.Sprintf("%s: remove, for new rows only", a.Part()))
		}
	}
	return list
}

// checkKeptRoles refuses to anonymize what kept sketches are made of, since they cannot follow.
func checkKeptRoles(kept string, old, def *schema.Table) error {
	before, after := privacy.RulesOf(old, old.Declared), privacy.RulesOf(def, def.Declared)
	for _, name := range []string{def.Roles.User, def.Roles.App, def.Roles.Event} {
		if i := def.Index(name); i >= 0 && before.Treatment(def.Columns[i]) != after.Treatment(def.Columns[i]) {
			return fmt.Errorf("%s was made with the column %s as it is, and cannot be made anew: leave its anonymize rule, or export and drop it first", kept, name)
		}
	}
	return nil
}

func suppressedIn(inputs []*input) (count int64) {
	for _, in := range inputs {
		if in.origin != nil {
			count += in.origin.Suppressed()
		}
	}
	return count
}
