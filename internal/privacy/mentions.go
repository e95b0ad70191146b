package privacy

import (
	"encoding/binary"
	"slices"
	"strings"

	"tarn/internal/state"
)

// Blank stands where other people's data named someone who is forgotten.
const Blank = "[forgotten]"

// startBits is how much is kept of the hash of a spelling's first bytes: enough to rule most places in a text out.
const startBits = 20

// Mentions finds the spellings of some distinctive ids in text, and knows only keyed hashes of them. It never changes.
// Nil finds none.
type Mentions struct {
	keys   *hashKeys
	hashes map[int64]bool
	// starts has a bit for each key of lengths, which are in ascending order.
	starts  [1 << startBits / 64]uint64
	lengths map[int64][]int
}

func (k *hashKeys) start(text []byte) int64 {
	return int64(binary.LittleEndian.Uint64(text) * (k.opening[0] | 1) >> (64 - startBits))
}

func (k *hashKeys) mention(spelling []byte) state.Mention {
	return state.Mention{Hash: int64(k.spelling.sum(spelling)), Start: k.start(spelling), Bytes: len(spelling)}
}

func newMentions(keys *hashKeys, all []state.Mention) *Mentions {
	if len(all) == 0 {
		return nil
	}
	m := &Mentions{keys: keys, hashes: map[int64]bool{}, lengths: map[int64][]int{}}
	for _, one := range all {
		m.hashes[one.Hash] = true
		m.starts[one.Start/64] |= 1 << (one.Start % 64)
		if at, known := slices.BinarySearch(m.lengths[one.Start], one.Bytes); !known {
			m.lengths[one.Start] = slices.Insert(m.lengths[one.Start], at, one.Bytes)
		}
	}
	return m
}

// MentionedIn reports whether a text holds one of the ids.
func (m *Mentions) MentionedIn(text []byte) bool {
	_, mentioned := m.Blanked(text)
	return mentioned
}

// HasHash reports whether a hash is one by which a sketch counts one of the people.
func (m *Mentions) HasHash(hash uint64) bool {
	var spelling [8]byte
	binary.LittleEndian.PutUint64(spelling[:], hash)
	return m != nil && m.mayStart(spelling[:]) && m.hashes[m.keys.mention(spelling[:]).Hash]
}

func (m *Mentions) mayStart(text []byte) bool {
	start := uint64(m.keys.start(text))
	return m.starts[start/64]>>(start%64)&1 != 0
}

// Blanked puts Blank for each mention in a text, and reports whether there was any. If not, it returns the text itself.
func (m *Mentions) Blanked(text []byte) ([]byte, bool) {
	var out []byte
	copied := 0
	for at := 0; m != nil && at+distinctiveBytes <= len(text); at++ {
		if !m.mayStart(text[at:]) || at < copied || !startsWord(text, at) {
			continue
		}
		if end := m.endOfLongest(text, at); end > at {
			out, copied = append(append(out, text[copied:at]...), Blank...), end
		}
	}
	if out == nil {
		return text, false
	}
	return append(out, text[copied:]...), true
}

func (m *Mentions) endOfLongest(text []byte, at int) int {
	for _, length := range slices.Backward(m.lengths[m.keys.start(text[at:])]) {
		end := at + length
		if end <= len(text) && !inWord(text, end) && m.hashes[m.keys.mention(text[at:end]).Hash] && standsAlone(text, at, end) {
			return end
		}
	}
	return at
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

// standsAlone tells user-1234 from the start of user-1234-b, who is another.
func standsAlone(text []byte, start, end int) bool {
	joins := func(at, beyond int) bool { return inWord(text, beyond) && strings.IndexByte("-_.+", text[at]) >= 0 }
	return isRandom(string(text[start:end])) || !joins(start-1, start-2) && !joins(end, end+1)
}
