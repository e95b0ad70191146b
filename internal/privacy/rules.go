package privacy

import (
	"slices"
	"strings"
	"sync/atomic"

	"tarn/internal/schema"
)

// trackingIDs are copied into each other, and compared, so they are hashed together or not at all.
var trackingIDs = []string{schema.UserIDColumn, schema.AnonymousIDColumn, schema.PreviousIDColumn, schema.PersonIDColumn}

// Rules are a table's anonymize rules, and those that they imply. They are safe for concurrent use.
type Rules struct {
	declared []schema.Anonymization
	byName   map[string]rule
	// byColumn has the columns that are nested in a rule's path, for rows that come with their flat names.
	byColumn map[string]rule
}

type rule struct {
	treatment schema.Treatment
	// matched is shared with the rules that this one implies.
	matched *atomic.Bool
}

// RulesOf prepares a declaration's rules for a table, which may be nil.
func RulesOf(def *schema.Table, declared schema.Declaration) Rules {
	r := Rules{declared: declared.Anonymize, byName: map[string]rule{}, byColumn: map[string]rule{}}
	for _, a := range r.declared {
		r.byName[a.Name()] = rule{a.Treatment, new(atomic.Bool)}
	}
	if def != nil && def.Roles.User == schema.PersonIDColumn && def.Index(schema.AnonymousIDColumn) >= 0 {
		for _, a := range r.declared {
			r.imply(a.Name(), r.byName[a.Name()])
		}
	}
	for i := 0; def != nil && r.Any() && i < len(def.Columns); i++ {
		if own := r.at(def.Columns[i].Label()); own.treatment != "" {
			r.byColumn[def.Columns[i].Name] = own
		}
	}
	return r
}

// imply extends a rule to the copies that tracking events have of its values.
func (r Rules) imply(name string, own rule) {
	var copies []string
	switch {
	case slices.Contains(trackingIDs, name):
		copies, own.treatment = trackingIDs, schema.Hash
	case name == "traits" || strings.HasPrefix(name, "traits_"):
		copies = []string{"context_" + name}
	case name == "context_traits" || strings.HasPrefix(name, "context_traits_"):
		copies = []string{strings.TrimPrefix(name, "context_")}
	}
	for _, other := range copies {
		if _, has := r.byName[other]; !has {
			r.byName[other] = own
		}
	}
}

// Any reports whether there are rules.
func (r Rules) Any() bool { return len(r.declared) > 0 }

// at is the rule for a path, or else for the nearest one that it is nested in.
func (r Rules) at(label string) rule {
	for end := len(label); end > 0 && r.Any(); end = strings.LastIndexByte(label[:end], '.') {
		if found, ok := r.byName[schema.ColumnName(label[:end])]; ok {
			return found
		}
	}
	if len(r.byColumn) == 0 {
		return rule{}
	}
	return r.byColumn[schema.ColumnName(label)]
}

// inside reports whether a rule may concern what is nested under a name.
func (r Rules) inside(name string) bool {
	for other := range r.byName {
		if nestedIn(other, name) {
			return true
		}
	}
	return false
}

func nestedIn(name, outer string) bool {
	return len(name) > len(outer) && name[len(outer)] == '_' && name[:len(outer)] == outer
}

// Treatment is what becomes of a column's values, or empty.
func (r Rules) Treatment(c schema.Column) schema.Treatment {
	if own, ok := r.byName[c.Name]; ok {
		return own.treatment
	}
	return r.at(c.Label()).treatment
}

// Concern reports whether a column may hold values that the rules change.
func (r Rules) Concern(c schema.Column) bool {
	return r.Treatment(c) != "" || r.Any() && (c.Name == schema.ExtraColumn || !c.Type.Fixed() && r.inside(c.Name))
}

// Unmatched are the declared rules that have met no value.
func (r Rules) Unmatched() []schema.Anonymization {
	return slices.DeleteFunc(slices.Clone(r.declared), func(a schema.Anonymization) bool { return r.byName[a.Name()].matched.Load() })
}
