package wrangle

import (
	"math"
	"strings"
	"sync"

	"tarn/internal/privacy"
	"tarn/internal/schema"
)

// registry gives each spelling of a field a slot, which its cells carry. Workers share it.
type registry struct {
	mu       sync.Mutex
	slots    []slot
	numbers  map[string]uint32 // by spelling
	admitted map[string]bool   // the names of the columns that there are, or will be
}

// slot is what all workers have seen of one spelling.
type slot struct {
	spelling, name string
	seen           class
	example        string // a value that is text
	shared         bool   // a record has held this and another spelling of the same name
}

func newRegistry(existing []schema.Column) *registry {
	r := &registry{
		slots: make([]slot, firstFieldSlot), numbers: map[string]uint32{},
		admitted: map[string]bool{schema.SourceColumn: true, schema.ExtraColumn: true},
	}
	for _, c := range existing {
		r.admitted[c.Name] = true
	}
	return r
}

// admit returns extraSlot for a field that can have no column.
func (r *registry) admit(spelling, name string) uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if number, ok := r.numbers[spelling]; ok {
		return number
	}
	if len(r.slots) == maxSlots || len(name) > schema.MaxNameBytes || !r.admitted[name] && len(r.admitted) >= schema.MaxColumns {
		return extraSlot
	}
	r.admitted[name], r.numbers[spelling] = true, uint32(len(r.slots))
	r.slots = append(r.slots, slot{spelling: spelling, name: name})
	return r.numbers[spelling]
}

// field is one worker's view of a key or a CSV column.
type field struct {
	// token is the key as the last record wrote it, from its quote to its value. With first and next, which are the
	// keys that came first inside and next after it, it lets most keys be matched without being parsed.
	token       string
	first, next *field

	ordinary bool // it has a slot, and is not the time
	slot     uint32
	seen     class
	name     *presence // nil until the field has had a value
	row      uint64    // the last row that had it

	children map[string]*field
	spelling string
	example  string
	isTime   bool
	looked   bool // screened is known
	screened *privacy.Field
	patience int // how many more CSV fields may be text before the rest are taken for text unseen
}

// presence is shared by the spellings of one name, to notice when a record has several.
type presence struct {
	row    uint64
	shared bool
}

// maxFields bounds a worker's memory when keys never repeat. Further fields are looked up anew each time.
const maxFields = 8 * maxSlots

var escapeKey = strings.NewReplacer(`\`, `\\`, ".", `\.`, pathMark, `\`+pathMark)

// pathMark starts the spelling of a column that a file's path supplies.
const pathMark = "/"

// child is the field with this key inside parent. Its spelling joins the keys with dots.
func (w *Worker) child(parent *field, key []byte) *field {
	if f := parent.children[string(key)]; f != nil {
		return f
	}
	f := &field{spelling: escapeKey.Replace(string(key))}
	switch parent {
	case &w.root:
	case &w.path:
		f.spelling = pathMark + f.spelling
	default:
		f.spelling = parent.spelling + "." + f.spelling
	}
	if w.remembers(f) {
		if parent.children == nil {
			parent.children = map[string]*field{}
		}
		parent.children[string(key)] = f
		w.fields++
	}
	return f
}

func (w *Worker) remembers(f *field) bool {
	return w.fields < maxFields && len(f.spelling) <= 2*schema.MaxNameBytes
}

func label(spelling string) string { return schema.SpellingLabel(spelling) }

// admit finds the slot of a field at its first value. It returns the worker's one field for that slot.
func (w *Worker) admit(f *field) *field {
	name := schema.ColumnName(label(f.spelling))
	if f.slot = extraSlot; w.feed == nil || w.feed.affords(f.spelling, name) {
		f.slot = w.wrangler.registry.admit(f.spelling, name)
	}
	if f.slot == extraSlot {
		f.name = &presence{}
		return f
	}
	if known := w.slotted[f.slot]; known != nil {
		return known
	}
	if w.names[name] == nil {
		w.names[name] = &presence{}
	}
	f.name, f.isTime = w.names[name], name == w.time
	f.ordinary, f.patience = !f.isTime && w.sampler == nil && w.screened(f) == nil, 1000
	if def := w.wrangler.options.Def; def != nil && def.Index(name) >= 0 && def.Columns[def.Index(name)].Type == schema.Long {
		f.patience = math.MaxInt // any one of them may widen the column
	}
	w.slotted[f.slot] = f
	return f
}

// precedes orders the spellings of one name, to settle which of them has the column of that name: the one that has
// it already, then the plainest, and a record's own before its path's.
func precedes(a, b, name, owner string) bool {
	rank := func(spelling string) int {
		switch {
		case spelling == owner:
			return 0
		case spelling == name:
			return 1
		case !strings.HasPrefix(spelling, pathMark):
			return 2
		}
		return 3
	}
	return rank(a) < rank(b) || rank(a) == rank(b) && a < b
}
