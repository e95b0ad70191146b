// Package draft is an audience as the Audiences page edits it. Unlike a definition it may be unfinished: a block or a
// filter that lacks a choice is kept, and left out of the definition.
package draft

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"tarn/internal/schema"
)

// Kind says which fields of a Block count.
type Kind string

// The kinds of blocks.
const (
	Group    Kind = "group"
	Event    Kind = "event"
	Sequence Kind = "sequence"
	Saved    Kind = "saved"
)

// Block is a set of users. The root of a draft is a Group.
type Block struct {
	// ID is unique among a draft's blocks and filters, and outlasts edits.
	ID   int  `json:"i"`
	Kind Kind `json:"k"`

	// A Group is the users in all or Any of Include, and in none of Exclude. Without the first it starts from everyone.
	// A Sequence has its steps in Include.
	Any     bool     `json:"o,omitempty"`
	Include []*Block `json:"c,omitempty"`
	Exclude []*Block `json:"x,omitempty"`

	Events []Value `json:"e,omitempty"`
	// AnyEvent finishes an Event for which nothing else is chosen.
	AnyEvent bool      `json:"a,omitempty"`
	Last     int       `json:"l,omitempty"`
	From     string    `json:"f,omitempty"`
	To       string    `json:"t,omitempty"`
	Filters  []*Filter `json:"w,omitempty"`

	// Within is a number of Units, or 0 for a Sequence that may take any time.
	Within int    `json:"n,omitempty"`
	Unit   string `json:"u,omitempty"`

	// Name is that of a Saved audience.
	Name string `json:"s,omitempty"`
}

// Value is a value as text, or nil for events that have none.
type Value = *string

// Test says which fields of a Filter count.
type Test string

// The tests.
const (
	App    Test = "app"    // Values
	Attr   Test = "attr"   // Column and Values
	Trait  Test = "trait"  // Column and Values
	Amount Test = "amount" // Column, Compare and Number
	Total  Test = "total"  // those, and Aggregate
	Count  Test = "count"  // Min and Max
	Where  Test = "where"  // SQL
	Having Test = "having" // SQL
)

var tests = []Test{App, Attr, Trait, Amount, Total, Count, Where, Having}

// Filter narrows an Event or a Sequence.
type Filter struct {
	ID        int     `json:"i"`
	Test      Test    `json:"k"`
	Column    string  `json:"c,omitempty"`
	Values    []Value `json:"v,omitempty"`
	Aggregate string  `json:"g,omitempty"`
	Compare   string  `json:"o,omitempty"`
	Number    string  `json:"n,omitempty"`
	Min       int     `json:"l,omitempty"`
	Max       int     `json:"h,omitempty"`
	SQL       string  `json:"q,omitempty"`
}

// New is a draft with one event to choose.
func New() *Block { return numbered(&Block{Kind: Group, Include: []*Block{{Kind: Event}}}) }

// Has reports whether the block has such a filter.
func (b *Block) Has(test Test) bool {
	return slices.ContainsFunc(b.Filters, func(f *Filter) bool { return f.Test == test })
}

// Parts are a block's children, the excluded ones last.
func (b *Block) Parts() []*Block { return slices.Concat(b.Include, b.Exclude) }

// All yields the block and those in it, parents first.
func (b *Block) All() iter.Seq[*Block] {
	return func(yield func(*Block) bool) { b.walk(yield) }
}

func (b *Block) walk(yield func(*Block) bool) bool {
	return yield(b) && !slices.ContainsFunc(b.Parts(), func(part *Block) bool { return !part.walk(yield) })
}

// numbered gives an id to each block and filter that has none.
func numbered(root *Block) *Block {
	var ids []*int
	last := 0
	for b := range root.All() {
		ids, last = append(ids, &b.ID), max(last, b.ID)
		for _, f := range b.Filters {
			ids, last = append(ids, &f.ID), max(last, f.ID)
		}
	}
	for _, id := range ids {
		if *id == 0 {
			last++
			*id = last
		}
	}
	return root
}

// maxJSON bounds what a link may unpack to.
const maxJSON = 1 << 20

// Encode gives the draft as text for a URL.
func (b *Block) Encode() string {
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestCompression) // neither the level, the types nor a buffer can fail
	_ = json.NewEncoder(w).Encode(b)
	_ = w.Close()
	return base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

var errDamaged = errors.New("this link to an audience is damaged or cut short: copy all of it, or start a new audience")

// Decode reads what Encode gave.
func Decode(text string) (*Block, error) {
	var root Block
	packed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxJSON)).Decode(&root) != nil || root.Kind != Group {
		return nil, errDamaged
	}
	if err := root.check(); err != nil {
		return nil, err
	}
	return numbered(&root), nil
}

func (b *Block) check() error {
	room := 4 * schema.MaxCriteria
	return b.checkAt(1, &room)
}

func (b *Block) checkAt(level int, room *int) error {
	if b == nil || !slices.Contains([]Kind{Group, Event, Sequence, Saved}, b.Kind) {
		return errDamaged
	}
	if *room -= 1 + len(b.Filters); *room < 0 || level > schema.MaxLevels+1 {
		return fmt.Errorf("an audience may have at most %d criteria and %d levels", schema.MaxCriteria, schema.MaxLevels)
	}
	if slices.ContainsFunc(b.Filters, func(f *Filter) bool { return f == nil || !slices.Contains(tests, f.Test) }) {
		return errDamaged
	}
	for _, part := range b.Parts() {
		if err := part.checkAt(level+1, room); err != nil {
			return err
		}
		if b.Kind != Group && (b.Kind != Sequence || part.Kind != Event) {
			return errDamaged
		}
	}
	return nil
}
