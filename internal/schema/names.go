package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/unicode/norm"
)

// Suffixes of the tables that Tarn keeps beside a table.
const (
	RejectsSuffix         = "_rejects"
	SketchesSuffix        = "_sketches"
	MonthlySketchesSuffix = "_sketches_monthly"
	SampleSuffix          = "_user_sample"
	IdentitiesSuffix      = "_identities"
	// KeptSketchesSuffix names users' data: unlike the other sketch tables, it cannot be made again.
	KeptSketchesSuffix        = "_sketches_kept"
	MonthlyKeptSketchesSuffix = "_sketches_kept_monthly"
)

// ProbeTable takes the probe's events. Users neither see it nor write to it.
const ProbeTable = "_probe"

// IsProbe reports whether a table is the probe's, or a companion of it.
func IsProbe(name string) bool {
	owner, _ := Owner(name)
	return name == ProbeTable || owner == ProbeTable
}

// CompanionSuffixes lists every such suffix.
var CompanionSuffixes = []string{RejectsSuffix, SketchesSuffix, MonthlySketchesSuffix, SampleSuffix, KeptSketchesSuffix, MonthlyKeptSketchesSuffix, IdentitiesSuffix}

// ColumnName is the column for a source's name: lower case, with nesting and other punctuation as "_".
func ColumnName(spelling string) string {
	name := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r) {
			return unicode.ToLower(r)
		}
		return '_'
	}, norm.NFC.String(strings.TrimSpace(spelling)))
	if name == "" {
		return "_"
	}
	return name
}

var tableName = regexp.MustCompile(`^[a-z_][a-z0-9_]{0,99}$`)

// TableName checks a name that a user wants to write to, and returns it in lower case.
func TableName(name string) (string, error) {
	lower := strings.ToLower(name)
	if !tableName.MatchString(lower) {
		return "", fmt.Errorf("%q cannot name a table: use up to 100 of a-z, 0-9 and _, and start with no digit", name)
	}
	if lower == ProbeTable {
		return "", fmt.Errorf("the name %q is reserved: Tarn checks its own pipeline with that table", name)
	}
	if owner, ok := Owner(lower); ok {
		return "", fmt.Errorf("the name %q is reserved: Tarn keeps that table for the table %q", name, owner)
	}
	return lower, nil
}

// Owner is the table that a companion, such as events_rejects, belongs to.
func Owner(name string) (string, bool) {
	for _, suffix := range CompanionSuffixes {
		if owner, ok := strings.CutSuffix(name, suffix); ok {
			return owner, true
		}
	}
	return rollupOwner(name)
}

// IsCompanion reports whether Tarn keeps a table for another.
func IsCompanion(name string) bool {
	_, companion := Owner(name)
	return companion
}

// NoUsers are the ids that SDKs and phones send for nobody.
var NoUsers = []string{"", "null", "undefined", "00000000-0000-0000-0000-000000000000"}

// NoUser reports whether a user id is one of them.
func NoUser(id []byte) bool { return slices.Contains(NoUsers, string(id)) }

// NotFoundError says that a name is unknown, and suggests the nearest known one.
type NotFoundError struct {
	Kind, Name, Nearest string
}

// NotFound makes the error for an unknown table, column, field or other kind of name.
func NotFound(kind, name string, known []string) error {
	return &NotFoundError{Kind: kind, Name: name, Nearest: Nearest(name, known)}
}

func (e *NotFoundError) Error() string {
	if e.Nearest == "" {
		return fmt.Sprintf("unknown %s %q", e.Kind, e.Name)
	}
	return fmt.Sprintf("unknown %s %q: did you mean %q?", e.Kind, e.Name, e.Nearest)
}

// Nearest is the known name that is most like name, or "" when none is known.
func Nearest(name string, known []string) string {
	name = strings.ToLower(name)
	nearest, least := "", 0
	for _, candidate := range known {
		lower := strings.ToLower(candidate)
		distance := 2 * levenshtein.ComputeDistance(name, lower)
		// People leave out the nesting: "country" for context_country.
		if strings.HasSuffix(lower, "_"+name) || strings.HasPrefix(lower, name+"_") {
			distance = 1
		}
		if nearest == "" || distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
