package privacy

import "maps"

// Standing is why an id is on the list. The numbers are stored.
type Standing int8

// The standings. A later one replaces an earlier.
const (
	// Device is an anonymous id of a user who has opted out. It counts as Linked does, until that user is lifted.
	Device Standing = iota - 1
	Unlisted
	// OptedOut suppresses every row that has the id, until it is lifted.
	OptedOut
	// Linked is an anonymous id of someone who is forgotten. It is never stored again, but another known user's rows
	// from that device are.
	Linked
	Forgotten
)

// maxRecent bounds what a change of the list copies, apart from a rare merge.
const maxRecent = 4096

// List is one version of the suppression list. It never changes.
type List struct {
	keys         *hashKeys
	base, recent map[int64]Standing
	mentions     *Mentions // of those who are forgotten
	version      int64
}

// Empty reports that nobody has ever been suppressed.
func (l *List) Empty() bool { return len(l.base)+len(l.recent) == 0 }

// Mentions are those of the people who are forgotten, or nil.
func (l *List) Mentions() *Mentions { return l.mentions }

// Version grows with every change.
func (l *List) Version() int64 { return l.version }

// Has reports whether an id, or the id that a pseudonym stands for, is suppressed in its own right.
func (l *List) Has(id string) bool { return l.Standing([]byte(id)) > Unlisted }

// Standing says why.
func (l *List) Standing(id []byte) Standing {
	if l.Empty() {
		return Unlisted
	}
	hash := l.keys.listed(id)
	if standing, ok := l.recent[hash]; ok {
		return standing
	}
	return l.base[hash]
}

// Count is how many ids have each standing.
func (l *List) Count() map[Standing]int {
	counts := map[Standing]int{}
	for _, standing := range merged(l.base, l.recent) {
		counts[standing]++
	}
	return counts
}

func (l *List) with(keys *hashKeys, changes map[int64]Standing, version int64) *List {
	next := &List{keys: keys, base: l.base, recent: merged(l.recent, changes), mentions: l.mentions, version: version}
	if len(next.recent) > maxRecent {
		next.base, next.recent = merged(l.base, next.recent), nil
	}
	return next
}

// merged changes neither map, and may be the second.
func merged(old, changes map[int64]Standing) map[int64]Standing {
	if len(old) == 0 {
		return changes
	}
	both := maps.Clone(old)
	maps.Copy(both, changes)
	return both
}
