package privacy

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"tarn/internal/schema"
	"tarn/internal/state"
)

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
	*Mentions

	users, linked []string
	list          *List
	exact, vague  map[string]bool
	spellings     []state.Mention
}

// People prepares the search for some users, and the anonymous ids that are linked to them.
func (p *Policy) People(ctx context.Context, users, linked []string) (*People, error) {
	keys, err := p.hashKeys(ctx)
	if err != nil {
		return nil, err
	}
	people := &People{
		users: users, linked: linked,
		list:  (&List{}).with(keys, merged(keys.entries(Linked, linked), keys.entries(Forgotten, users)), 0),
		exact: map[string]bool{}, vague: map[string]bool{},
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
		people.spellings = append(people.spellings, keys.mention([]byte(mention)))
	}
	people.Mentions = newMentions(keys, people.spellings)
	return people, nil
}

// AddHashes gives the people the hashes by which sketches count them. Call it before any other use.
func (p *People) AddHashes(hashes []uint64) {
	for _, hash := range hashes {
		p.spellings = append(p.spellings, p.list.keys.mention(binary.LittleEndian.AppendUint64(nil, hash)))
	}
	p.Mentions = newMentions(p.list.keys, p.spellings)
}

// Forget puts people on the list for good, and has later mentions of them blanked.
func (p *Policy) Forget(ctx context.Context, people *People) error {
	// These come first, since a reader looks for them when it sees the new standings.
	if err := p.db.AddMentions(ctx, people.spellings); err != nil {
		return fmt.Errorf("change the suppression list: %w", err)
	}
	return errors.Join(p.Suppress(ctx, Forgotten, people.users...), p.Suppress(ctx, Linked, people.linked...))
}

// Screen suppresses these people alone, in a table with this user role or none.
func (p *People) Screen(user string) *Screen {
	return newScreen(p.list.keys, p.list, RulesOf(nil, schema.Declaration{}), user)
}

// ScreenOf is Screen with a table's anonymize rules, whose results its other rules read.
func (p *People) ScreenOf(def *schema.Table) *Screen {
	return newScreen(p.list.keys, p.list, RulesOf(def, def.Declared), def.Roles.User)
}

// Has reports whether an id is one of theirs.
func (p *People) Has(id []byte) bool { return p.exact[string(id)] }

// IsVague reports whether a text is a user's id that is not distinctive.
func (p *People) IsVague(text []byte) bool { return p.vague[string(text)] }
