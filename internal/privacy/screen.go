package privacy

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"tarn/internal/schema"
)

// maxFields bounds the fields that a screen remembers, against data whose keys never repeat.
const maxFields = 1 << 14

// Screen applies the suppression list and the rules to one table's records. One goroutine uses it at a time.
// A nil screen has nothing to do.
type Screen struct {
	Rules
	list    *List
	keys    *hashKeys
	persons []string // the columns that say whose a row is; none if the list is empty
	// strays counts the values that truncate_ip has dropped for being no address.
	strays *atomic.Int64

	root   *Field
	fields int
	seen   sighting
	text   []byte
}

// Screen is the screen of a table as the list is now, or nil if it would change nothing. def is nil for a table that
// is not defined yet, and user then names its user column, if that is known.
func (p *Policy) Screen(ctx context.Context, def *schema.Table, declared schema.Declaration, user string) (*Screen, error) {
	list, err := p.List(ctx)
	if err != nil {
		return nil, err
	}
	if def != nil {
		user = def.Roles.User
	}
	return p.screen(ctx, list, RulesOf(def, declared), user)
}

// Anonymizer is a screen that suppresses nobody, for rows that are stored already. It is nil without rules.
func (p *Policy) Anonymizer(ctx context.Context, def *schema.Table) (*Screen, error) {
	return p.screen(ctx, &List{}, RulesOf(def, def.Declared), "")
}

func (p *Policy) screen(ctx context.Context, list *List, rules Rules, user string) (*Screen, error) {
	if list.Empty() && !rules.Any() {
		return nil, nil
	}
	keys, err := p.hashKeys(ctx)
	return newScreen(keys, list, rules, user), err
}

func newScreen(keys *hashKeys, list *List, rules Rules, user string) *Screen {
	s := &Screen{Rules: rules, list: list, keys: keys, strays: new(atomic.Int64), root: &Field{inside: true}}
	if !list.Empty() {
		s.persons = PersonColumns(user)
	}
	return s
}

// PersonColumns are the columns that say whose a row is, in a table with this user role or none.
func PersonColumns(user string) []string {
	if user == "" || user == schema.NoColumn {
		return append(strings.Fields(strings.Join(schema.UserNames, " ")), schema.PreviousIDColumn, "previousid")
	}
	return append([]string{schema.ColumnName(user), "userid", "anonymousid", "previousid"}, trackingIDs...)
}

// NeedsRules reports whether the screen cannot tell a table's suppressed records by their own values, since the table
// derives one of their ids.
func (s *Screen) NeedsRules(def *schema.Table) bool {
	return s != nil && !s.list.Empty() && slices.ContainsFunc(PersonColumns(def.Roles.User), def.Declared.Derives)
}

// Fork is the same screen for another goroutine.
func (s *Screen) Fork() *Screen {
	if s == nil {
		return nil
	}
	return &Screen{Rules: s.Rules, list: s.list, keys: s.keys, persons: s.persons, strays: s.strays, root: &Field{inside: true}}
}

// Mentions are those of the people who are forgotten, or nil. Whoever stores or shows text blanks them.
func (s *Screen) Mentions() *Mentions {
	if s == nil {
		return nil
	}
	return s.list.mentions
}

// Strays counts the values that truncate_ip has dropped for being no address, in this screen and its forks.
func (s *Screen) Strays() int64 { return s.strays.Load() }

var anonymousColumns = strings.Fields(schema.UserNames[len(schema.UserNames)-1] + " previous_id previousid")

// Field is what a screen does with the values at one path.
type Field struct {
	label string
	rule  rule
	// inside says that what is nested in it may matter.
	inside            bool
	person, anonymous bool
	children          map[string]*Field
}

// Field looks up a path, with dots for nesting. It is nil if its values pass as they are.
func (s *Screen) Field(label string) *Field {
	if s == nil {
		return nil
	}
	name := schema.ColumnName(label)
	f := &Field{
		label: label, rule: s.at(label), person: slices.Contains(s.persons, name),
		inside:    s.inside(name) || slices.ContainsFunc(s.persons, func(person string) bool { return nestedIn(person, name) }),
		anonymous: slices.Contains(anonymousColumns, name),
	}
	if !f.person && !f.inside && f.rule.treatment == "" {
		return nil
	}
	return f
}

func (s *Screen) child(parent *Field, key []byte) *Field {
	f, known := parent.children[string(key)]
	if known {
		return f
	}
	if parent == s.root {
		f = s.Field(string(key))
	} else {
		f = s.Field(parent.label + "." + string(key))
	}
	if s.fields < maxFields {
		if parent.children == nil {
			parent.children = map[string]*Field{}
		}
		parent.children[string(key)] = f
		s.fields++
	}
	return f
}

// Drops reports whether nothing of the field is kept.
func (f *Field) Drops() bool { return f.rule.treatment == schema.Drop && !f.inside }

// sighting is what the ids of one row have shown.
type sighting struct{ barred, linked, otherUser bool }

// Begin starts a row.
func (s *Screen) Begin() { s.seen = sighting{} }

// Suppressed reports whether the values since Begin make the row that of somebody on the list.
func (s *Screen) Suppressed() bool { return s.seen.barred || s.seen.linked && !s.seen.otherUser }

// SawLinked reports whether one of them was the anonymous id of someone who is forgotten.
func (s *Screen) SawLinked() bool { return s.seen.linked }

// see notes an id, and reports whether it may not be kept.
func (s *Screen) see(f *Field, id []byte) bool {
	standing := s.list.Standing(id)
	switch {
	case standing == OptedOut || standing == Forgotten:
		s.seen.barred = true
		return true
	// Anyone with a write key can link any text, so a linked id is not taken for a customer's number.
	case standing != Unlisted && f.label != schema.UserIDColumn && (f.anonymous || f.label == schema.PersonIDColumn || isRandom(string(id))):
		s.seen.linked = true
		return f.anonymous
	}
	s.seen.otherUser = s.seen.otherUser || !f.anonymous
	return false
}

// Outcome is what becomes of a value.
type Outcome uint8

// The outcomes.
const (
	Kept     Outcome = iota
	Replaced         // by text
	Edited           // it is JSON, and still is
	Dropped
)

// Value screens a field's value, as text. marked says that its source marked it as text, so that 7.0 is not 7.
// A replacement is valid until the next call.
func (s *Screen) Value(f *Field, value []byte, marked bool) ([]byte, Outcome) {
	treatment := f.rule.treatment
	if treatment != "" && !f.rule.matched.Load() {
		f.rule.matched.Store(true)
	}
	if f.Drops() {
		return nil, Dropped
	}
	if len(value) > 0 && (value[0] == '[' || value[0] == '{') && s.Any() {
		if edited, valid := s.document(nil, f, value); valid {
			return edited, Edited
		} else if treatment == "" && s.inside(schema.ColumnName(f.label)) && bytes.IndexByte(value, ':') >= 0 {
			return Mask(value), Replaced // it has keys, which cannot be read
		}
	}
	if treatment != schema.Drop && (schema.NoUser(value) || !marked && isMissing(value)) {
		return value, Kept
	}
	plain := value
	if !marked {
		plain = plainNumber(value)
	}
	if f.person && s.see(f, plain) {
		return nil, Dropped
	}
	switch treatment {
	case schema.Hash:
		s.text = s.keys.appendPseudonym(s.text[:0], plain)
		return s.text, Replaced
	case schema.TruncateIP:
		var ok bool
		if s.text, ok = AppendNetworks(s.text[:0], value); ok {
			return s.text, Replaced
		}
		s.strays.Add(1)
		return nil, Dropped
	case schema.Drop:
		return nil, Dropped
	}
	return value, Kept
}

// isMissing knows what files write for no value. Hashed, all these would pass for one person.
func isMissing(value []byte) bool {
	switch string(value) {
	case "NA", "N/A", "n/a", "#N/A", "NULL", "NaN", `\N`:
		return true
	}
	return false
}

// plainNumber spells 7.0 and 1e+05 as integers, as a column of ids does.
func plainNumber(value []byte) []byte {
	if len(value) == 0 || value[0] > '9' || !bytes.ContainsAny(value, ".+") {
		return value
	}
	if f, err := strconv.ParseFloat(string(value), 64); err == nil && f == float64(int64(f)) && max(f, -f) <= 1<<53 {
		return strconv.AppendInt(nil, int64(f), 10)
	}
	return value
}
