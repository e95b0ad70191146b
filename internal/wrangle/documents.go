package wrangle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"tarn/internal/schema"
)

// openJSON tells JSON Lines from the other ways to lay records out, by the start of the file.
func (r *Reader) openJSON(head []byte) {
	r.next = func(c *Chunk) error {
		return r.cutLines(c, func(text []byte, _ bool) int { return bytes.LastIndexByte(text, '\n') + 1 })
	}
	head = bytes.TrimSpace(head)
	firstLine, laterLines, _ := bytes.Cut(head, []byte("\n"))
	firstLine = bytes.TrimSpace(firstLine)
	if bytes.HasPrefix(firstLine, []byte("{")) && bytes.HasPrefix(laterLines, []byte("{")) && bytes.IndexByte(firstLine, '[') < 0 {
		return // the usual case, told quickly for the sake of many small files
	}
	splitter := &documents{line: 1, skip: r.skip}
	switch {
	case bytes.HasPrefix(head, []byte("[")):
		// A whole list with objects after it is a broken line among good ones.
		if json.Valid(firstLine) && bytes.HasPrefix(laterLines, []byte("{")) || !bytes.HasPrefix(bytes.TrimSpace(head[1:]), []byte("{")) && len(firstLine) > 2 {
			return
		}
	case bytes.HasPrefix(head, []byte("{")):
		first := outline(head, r.eof)
		if list, others, ok := first.wrapped(r.wrangler.isTimeName); ok && r.wrangler.options.As == "" { // a batch shares its context
			splitter.wrapper, splitter.bare = append(appendQuoted(nil, list), ':', '['), len(others) == 0
			if len(others) > 0 {
				r.origin.Notes = append(r.origin.Notes, fmt.Sprintf("read the list %q, and left out what stands beside it: %s", list, strings.Join(others, ", ")))
			}
		} else if len(firstLine) > 1 && (first.broken || first.end <= len(firstLine) && !bytes.HasPrefix(bytes.TrimSpace(firstLine[first.end:]), []byte("{"))) {
			return
		}
	default:
		return
	}
	r.next = func(c *Chunk) error { return splitter.next(r, c) }
}

// objectOutline describes the first object of a file.
type objectOutline struct {
	keys, lists []string // lists are the keys that hold a list of objects
	end         int
	broken      bool
	dated       bool // one of its own values is a time
	endless     bool // it goes on beyond what was read
	alone       bool // nothing follows it there
}

func outline(head []byte, whole bool) (o objectOutline) {
	decoder := json.NewDecoder(bytes.NewReader(head))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var token json.Token
		if token, err = decoder.Token(); err != nil {
			break
		}
		key, _ := token.(string)
		o.keys = append(o.keys, key)
		const space = " \t\r\n"
		if list, ok := bytes.CutPrefix(bytes.TrimLeft(head[decoder.InputOffset():], space+":"), []byte("[")); ok {
			// An empty list may be a wrapper too, but only by itself.
			if list = bytes.TrimLeft(list, space); bytes.HasPrefix(list, []byte("{")) || len(o.keys) == 1 && string(bytes.Join(bytes.Fields(list[:min(len(list), 16)]), nil)) == "]}" {
				o.lists = append(o.lists, key)
			}
		}
		var value json.RawMessage
		err = decoder.Decode(&value)
		o.dated = o.dated || stringClass(bytes.Trim(value, `"`)) != isText
	}
	if err == nil {
		_, err = decoder.Token()
	}
	if o.end = int(decoder.InputOffset()); !whole && (errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF)) {
		o.end, o.endless, err = len(head), true, nil
	}
	o.broken, o.alone = err != nil, o.end == len(head)
	return o
}

var (
	eventLists = strings.Fields("records events data results logs batch")
	otherLists = strings.Fields("rows items entries value")
)

// wrapped reports whether the object is no event, but an envelope around one list of them.
func (o objectOutline) wrapped(isTime func(key string) bool) (list string, others []string, ok bool) {
	if len(o.lists) != 1 {
		return "", nil, false
	}
	// Beside other keys, only its name tells a list of records from a list in a record.
	name := strings.ToLower(o.lists[0])
	usual := o.endless || slices.Contains(eventLists, name) || slices.Contains(otherLists, name) && !o.dated
	if len(o.keys) > 1 && (!o.alone || !usual || slices.ContainsFunc(o.keys, isTime)) {
		return "", nil, false
	}
	return o.lists[0], slices.DeleteFunc(o.keys, func(key string) bool { return key == o.lists[0] }), true
}

// documents lays arrays, wrapped lists, and objects that span or share lines out as JSON Lines. It only counts
// brackets, so a record with a mistake in it reaches the parser and is rejected alone.
type documents struct {
	wrapper []byte // the key, colon and bracket that start the list of records in a top-level object
	bare    bool   // the first such object had no other key, so one that has is no envelope

	record            []byte
	line, start, skip int64
	depth             int
	quoted, escaped   bool
	inList, envelope  bool // envelope: the top-level object has had its list, and is no record
	out               []byte
	lines             []int64
	refused           []refusal
}

func (d *documents) next(r *Reader, c *Chunk) error {
	if err := r.fill(c, chunkBytes); err != nil {
		return err
	}
	d.out, d.lines, d.refused = d.out[:0], []int64{}, nil
	for text := c.text; len(text) > 0; {
		text = text[d.take(text):]
	}
	if len(d.record) > schema.MaxRecordBytes {
		return fmt.Errorf("line %d: %s, or lacks a closing bracket", d.start, tooLong)
	}
	if r.done = r.eof; r.done {
		if r.origin.Ending != Final && (d.inList || d.depth > 0) {
			return errUnfinished
		}
		if len(d.record) == 0 && d.inList {
			d.refused = append(d.refused, refusal{line: d.line, reason: "the file ends before its list does, so it may be cut short"})
		}
		d.emit()
		r.origin.unended = len(c.text) > 0 && c.text[len(c.text)-1] != '\n'
		if r.origin.lines = d.line - 1; r.origin.unended {
			r.origin.lines++
		}
	}
	c.text, d.out, c.lines, c.refused = d.out, c.text, d.lines, d.refused
	return nil
}

// take consumes the start of text, and says how much.
func (d *documents) take(text []byte) int {
	c := text[0]
	if c == '\n' {
		d.line++
	}
	if d.quoted {
		return d.takeQuoted(text)
	}
	between := len(d.record) == 0
	switch {
	case c == ' ' || c == '\t' || c == '\r' || c == '\n':
		if c == '\n' && d.depth == 0 {
			d.emit()
		} else if !between && bytes.IndexByte([]byte(`{}[],:" `), d.record[len(d.record)-1]) < 0 {
			d.record = append(d.record, ' ') // "1 2" must not become "12"
		}
		return 1
	case d.depth == 0 && c == ',':
		d.emit()
		return 1
	case d.depth == 0 && c == ']' && d.inList:
		d.emit()
		if d.inList = false; d.wrapper != nil {
			d.record, d.depth, d.envelope = append(d.record, '{'), 1, true
		}
		return 1
	case between && c == '[' && !d.inList && d.wrapper == nil:
		d.inList = true
		return 1
	case between:
		d.start = d.line
	case c == '{' && d.depth == 1 && !d.envelope && d.record[0] == '{' && d.record[len(d.record)-1] != ':':
		d.emit() // no object can start here, so the record lacks its closing brace
		d.start = d.line
	}
	d.record = append(d.record, c)
	switch c {
	case '"':
		d.quoted = true
	case '{', '[':
		if d.depth++; d.depth == 2 && !d.inList && d.startsList() {
			d.record, d.depth, d.inList = d.record[:0], 0, true
		}
	case '}', ']':
		if d.depth--; d.depth <= 0 {
			d.emit()
		}
	}
	return 1
}

func (d *documents) startsList() bool {
	return d.wrapper != nil && bytes.HasSuffix(d.record, d.wrapper) && (!d.bare || len(d.record) == len(d.wrapper)+1)
}

func (d *documents) takeQuoted(text []byte) int {
	n := 0
	for !d.escaped && n < len(text) && text[n] != '"' && text[n] != '\\' && text[n] != '\n' {
		n++
	}
	switch {
	case n > 0:
		d.record = append(d.record, text[:n]...)
		return n
	case text[0] == '\n':
		// No string spans lines. The carriage return keeps this one invalid.
		d.record, d.quoted, d.escaped = append(d.record, '\r'), false, false
	default:
		d.record = append(d.record, text[0])
		d.quoted, d.escaped = d.escaped || text[0] != '"', !d.escaped && text[0] == '\\'
	}
	return 1
}

func (d *documents) emit() {
	if len(d.record) > 0 && !d.envelope {
		d.out, d.lines = append(append(d.out, d.record...), '\n'), append(d.lines, d.start)
	}
	if d.envelope && d.bare && len(d.record) > len("{}") && d.line > d.skip {
		d.refused = append(d.refused, refusal{d.line, bytes.Clone(d.record), "these fields stand beside a list of records, which was loaded without them"})
	}
	d.record, d.depth, d.envelope = d.record[:0], 0, false
}
