package wrangle

import (
	"bytes"
	"encoding/json"
	"errors"
)

// Ending says what a file's unfinished last record means.
type Ending uint8

// The endings.
const (
	// Final takes the record as it is, or sets it aside.
	Final Ending = iota
	// Paused is Final for a file of lines, which can be read on later. A JSON document that is cut short is an error.
	Paused
	// Growing is Paused, but leaves an unfinished line for a later read.
	Growing
)

var errUnfinished = errors.New("the JSON ends before its last list or object does")

// Held reports whether the file's last line was left for a later read.
func (o *Origin) Held() bool { return o.held }

// holdBack cuts the end of a growing file after its last whole record. A JSON object shows by itself that it is whole.
func (r *Reader) holdBack(c *Chunk, lastEnd func(text []byte, hurry bool) int) {
	if r.origin.Ending != Growing {
		return
	}
	end := lastEnd(c.text, false)
	if last := bytes.TrimSpace(c.text[end:]); !bytes.HasPrefix(last, []byte("{")) || !json.Valid(last) {
		c.text, r.origin.held = c.text[:end], end < len(c.text)
	}
}
