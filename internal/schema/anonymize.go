package schema

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Treatment is what anonymizing does to a value.
type Treatment string

// The treatments.
const (
	Hash       Treatment = "hash"
	Drop       Treatment = "drop"
	TruncateIP Treatment = "truncate_ip"
)

// Anonymization is a rule for the values at a path, and for all that are nested in them.
type Anonymization struct {
	Path      string    `json:"path"`
	Treatment Treatment `json:"treatment"`
}

// Name is the path as a column's name. Lists do not count: commits[].author.email is commits_author_email.
func (a Anonymization) Name() string { return ColumnName(strings.ReplaceAll(a.Path, "[]", "")) }

// Part is the rule's place in its declaration.
func (a Anonymization) Part() Part { return Part{"anonymize", a.Path} }

// The columns that say who a tracking event is about.
const (
	UserIDColumn      = "user_id"
	AnonymousIDColumn = "anonymous_id"
	PreviousIDColumn  = "previous_id"
	PersonIDColumn    = "person_id"
)

// UserNames are the columns that the user role is guessed from, best first. The names in one string are equally good.
var UserNames = []string{"person_id", "user_id userid user uid customer_id customerid distinct_id", "visitor_id anonymous_id anonymousid user_pseudo_id device_id"}

// Label is the path that a column's values had in their source, with dots for nesting.
func (c Column) Label() string {
	if c.Spelling == "" {
		return c.Name
	}
	return SpellingLabel(c.Spelling)
}

var unescapeSpelling = strings.NewReplacer(`\\`, `\`, `\.`, ".", `\/`, "/")

// SpellingLabel is a spelling as people write it.
func SpellingLabel(spelling string) string {
	return unescapeSpelling.Replace(strings.TrimPrefix(spelling, "/"))
}

func (e *TableEntry) readAnonymization(key, value *yaml.Node) error {
	treatment, err := readText(value)
	if err != nil {
		return err
	}
	rule := Anonymization{Path: strings.TrimSpace(key.Value), Treatment: Treatment(treatment)}
	if known := []string{string(Hash), string(Drop), string(TruncateIP)}; !slices.Contains(known, treatment) {
		return NotFound("treatment", treatment, known)
	}
	if strings.ContainsAny(strings.ReplaceAll(rule.Path, "[]", ""), "[]*") {
		return fmt.Errorf("%q is no path: write dots for nesting and [] for every item of a list, as in commits[].author.email", rule.Path)
	}
	if slices.ContainsFunc(e.Anonymize, func(other Anonymization) bool { return other.Name() == rule.Name() }) {
		return fmt.Errorf("%s is anonymized twice", rule.Name())
	}
	e.Anonymize, e.Lines[rule.Part()] = append(e.Anonymize, rule), key.Line
	return nil
}
