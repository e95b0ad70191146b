package privacy

import (
	"bytes"
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"tarn/internal/schema"
)

// Reject is a record that was set aside.
type Reject struct {
	Raw    []byte
	Reason string
	// Header and Separator are set for a row of a CSV file.
	Header    []string
	Separator string
	// Final says that Raw is not a record of the table's, and is never read again.
	Final bool
}

// withheld ends the reason of a reject whose values could not be told apart.
const withheld = "; its values are withheld, since the table anonymizes some"

// Reject screens a reject, and reports whether it may be kept. Where it cannot tell which of the text a rule is about,
// it masks all values.
func (s *Screen) Reject(r Reject) (Reject, bool) {
	defer func(strays *atomic.Int64) { s.strays = strays }(s.strays)
	s.strays = new(atomic.Int64) // only rows count
	var screened []byte
	var readable bool
	if r.Separator != "" {
		screened, readable = s.csvRow(r)
	} else {
		screened, readable = s.Record(nil, r.Raw)
	}
	if readable = readable && !r.Final; !readable {
		s.seeLoosely(r.Raw)
	}
	switch {
	case s.Suppressed():
		return Reject{}, false
	case readable && (s.Any() || s.seen.linked):
		r.Raw, r.Reason = screened, quotedValue.ReplaceAllString(r.Reason, "$1*")
	case s.Any() && !strings.HasSuffix(r.Reason, withheld):
		r.Raw, r.Reason, r.Final = Mask(r.Raw), quotedValue.ReplaceAllString(r.Reason, "$1*")+withheld, true
	}
	return r, true
}

// quotedValue finds where a reason goes on with some of its record.
var quotedValue = regexp.MustCompile(`(?s)(^invalid JSON: expected .*? at |, and cannot hold |Error: ).*`)

func (s *Screen) csvRow(r Reject) ([]byte, bool) {
	s.Begin()
	reader := csv.NewReader(bytes.NewReader(r.Raw))
	reader.Comma, reader.LazyQuotes = rune(r.Separator[0]), true
	cells, err := reader.Read()
	if err != nil {
		return nil, false
	}
	for i, cell := range cells[:min(len(cells), len(r.Header))] {
		if f := s.child(s.root, []byte(r.Header[i])); f != nil && strings.TrimSpace(cell) != "" {
			value, _ := s.Value(f, []byte(strings.TrimSpace(cell)), false)
			cells[i] = string(value)
		}
	}
	var out bytes.Buffer
	writer := csv.NewWriter(&out)
	writer.Comma = reader.Comma
	_ = writer.WriteAll([][]string{cells}) // into memory, with a separator that could be read
	// A broken quote, or a cell too many or too few, moves values under other names.
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), len(cells) == len(r.Header) && !strings.HasPrefix(r.Reason, "invalid CSV")
}

var (
	looseMember = regexp.MustCompile(`["']?([\w.]+)\\?["']?\s*[:=]\s*(?:\\?["']([^"'\\]*)|([^\s"',&{}\[\]]+))`)
	looseWord   = regexp.MustCompile(`[^\s"'\\,;:&={}\[\]]{8,}`)
	keyOrValue  = regexp.MustCompile(`[{,]\s*"[A-Za-z_]\w{0,40}"\s*:|[^\s"',;:|{}\[\]]+`)
)

// seeLoosely looks for ids in text that cannot be parsed: after a key that names a person, or anywhere if the id could
// hardly be anything else.
func (s *Screen) seeLoosely(text []byte) {
	if s.list.Empty() {
		return
	}
	for _, member := range looseMember.FindAllSubmatch(text, -1) {
		if f, id := s.Field(string(member[1])), slices.Concat(member[2], member[3]); f != nil && f.person && !schema.NoUser(id) {
			s.see(f, id)
		}
	}
	for _, word := range looseWord.FindAll(text, -1) {
		if Distinctive(string(word)) && s.list.Standing(word) != Unlisted {
			s.see(&Field{}, word)
		}
	}
}

// Mask keeps the punctuation of a text and what are plainly JSON keys, and puts * for all else.
func Mask(text []byte) []byte {
	return keyOrValue.ReplaceAllFunc(text, func(found []byte) []byte {
		if found[len(found)-1] == ':' {
			return found
		}
		return []byte("*")
	})
}
