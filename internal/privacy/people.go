package privacy

import (
	"bytes"
	"context"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tarn/internal/schema"
)

// Blank stands where other people's data named someone who is forgotten.
const Blank = "[forgotten]"

const (
	distinctiveBytes = 8
	// randomBytes is the length from which an id with a digit is taken for a random one, which nothing else resembles.
	randomBytes = 16
)

// Distinctive reports whether text that holds this id is almost surely about its person. That is not so of 42 or of
// "alice", which may be a quantity or a word.
func Distinctive(id string) bool {
	_, err := strconv.ParseFloat(id, 64)
	return len(id) >= distinctiveBytes && err != nil && !strings.ContainsAny(id, `"\`) && strings.ContainsFunc(id, unicode.IsLetter) &&
		strings.ContainsFunc(id, func(r rune) bool { return !unicode.IsLetter(r) && r != ' ' })
}

func isRandom(id string) bool {
	return len(id) >= randomBytes && strings.ContainsFunc(id, unicode.IsDigit) && !strings.ContainsAny(id, "@/:")
}

// People are those whom one erasure is about, by their plain ids. They are safe for concurrent use.
type People struct {
	// IDs are all their ids, and the pseudonyms of those.
	IDs []string

	list         *List
	exact, vague map[string]bool
	// byStart has the spellings of the distinctive ids, and pairs their first two bytes, which rule most places out.
	byStart map[[distinctiveBytes]byte][]string
	pairs   [256][256]bool
}

// People prepares the search for some users, and the anonymous ids that are linked to them.
func (p *Policy) People(ctx context.Context, users, linked []string) (*People, error) {
	keys, err := p.hashKeys(ctx)
	if err != nil {
		return nil, err
	}
	people := &People{
		list:    (&List{}).with(keys, merged(keys.entries(Linked, linked), keys.entries(Forgotten, users)), 0),
		byStart: map[[distinctiveBytes]byte][]string{}, exact: map[string]bool{}, vague: map[string]bool{},
	}
	var mentions []string
	for i, id := range slices.Concat(users, linked) {
		pseudonym := string(keys.appendPseudonym(nil, []byte(id)))
		people.IDs, mentions = append(people.IDs, id, pseudonym), append(mentions, pseudonym)
		people.exact[id], people.exact[pseudonym] = true, true
		// Anyone with a write key can link any text to a user, so that must not blank much.
		if isUser := i < len(users); Distinctive(id) && (isUser || isRandom(id)) {
			quoted, _ := json.Marshal(id) // a string cannot fail
			mentions = append(mentions, id, url.QueryEscape(id), string(quoted[1:len(quoted)-1]))
		} else if isUser {
			people.vague[id] = true
		}
	}
	for _, mention := range slices.Compact(slices.Sorted(slices.Values(mentions))) {
		start := [distinctiveBytes]byte([]byte(mention))
		people.byStart[start], people.pairs[start[0]][start[1]] = append(people.byStart[start], mention), true
	}
	return people, nil
}

// Screen suppresses these people alone, in a table with this user role or none.
func (p *People) Screen(user string) *Screen {
	return newScreen(p.list.keys, p.list, RulesOf(nil, schema.Declaration{}), user)
}

// Has reports whether an id is one of theirs.
func (p *People) Has(id []byte) bool { return p.exact[string(id)] }

// IsVague reports whether a text is a user's id that is not distinctive.
func (p *People) IsVague(text []byte) bool { return p.vague[string(text)] }

// MentionedIn reports whether a text holds one of their distinctive ids.
func (p *People) MentionedIn(text []byte) bool {
	_, mentioned := p.Blanked(text)
	return mentioned
}

// Blanked puts Blank for each mention in a text, and reports whether there was any. If not, it returns the text itself.
func (p *People) Blanked(text []byte) ([]byte, bool) {
	var out []byte
	copied := 0
	for at := 0; at+distinctiveBytes <= len(text); at++ {
		if !p.pairs[text[at]][text[at+1]] || at < copied || !startsWord(text, at) {
			continue
		}
		for _, mention := range slices.Backward(p.byStart[[distinctiveBytes]byte(text[at:])]) {
			if bytes.HasPrefix(text[at:], []byte(mention)) && standsAlone(text, at, at+len(mention), isRandom(mention)) {
				out, copied = append(append(out, text[copied:at]...), Blank...), at+len(mention)
				break
			}
		}
	}
	if out == nil {
		return text, false
	}
	return append(out, text[copied:]...), true
}

func inWord(text []byte, at int) bool {
	if at < 0 || at >= len(text) {
		return false
	}
	c := text[at]
	return c-'0' < 10 || c|0x20-'a' < 26
}

// startsWord lets a word follow an escape, such as %3D or \n, but not start inside one.
func startsWord(text []byte, at int) bool {
	if at >= 2 && text[at-1] == '\\' && text[at-2] != '\\' {
		return false
	}
	return !inWord(text, at-1) || at >= 3 && text[at-3] == '%' || at >= 2 && text[at-2] == '\\' && text[at-1] != 'u'
}

// standsAlone tells user-1234 from the start of user-12345 or user-1234-b, who are others.
func standsAlone(text []byte, start, end int, random bool) bool {
	joins := func(at, beyond int) bool { return inWord(text, beyond) && strings.IndexByte("-_.+", text[at]) >= 0 }
	return !inWord(text, end) && (random || !joins(start-1, start-2) && !joins(end, end+1))
}
