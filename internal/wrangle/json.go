package wrangle

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"tarn/internal/schema"
)

// The JSON parser reads lines. Its text ends with a line feed and has padding in its capacity, so only that line feed,
// which no value may hold, stops a scan. Its functions return the position after what they read, or failed.
const failed = -1

const notUTF8 = "not valid UTF-8: if the file has another encoding, name it with --encoding"

// parseLines parses a chunk of JSON Lines.
func (w *Worker) parseLines(c *Chunk) error {
	text, valid := c.text[:len(c.text)+padding], utf8.Valid(c.text)
	for at, n := 0, 0; at < len(c.text); n++ {
		line := c.line + int64(n)
		if c.lines != nil {
			line = c.lines[n]
		}
		rest := func() []byte { return bytes.TrimSuffix(text[at:at+bytes.IndexByte(text[at:], '\n')], []byte("\r")) }
		if at = skipSpace(text, at); text[at] == '\n' || line <= c.skip {
			at += bytes.IndexByte(text[at:], '\n') + 1
			continue
		}
		w.begin()
		end := failed
		if valid || utf8.Valid(rest()) {
			end = w.record(text, at)
		} else {
			w.problem = notUTF8
		}
		if end == failed {
			if err := w.reject(line, rest(), w.problem); err != nil {
				return err
			}
			at += bytes.IndexByte(text[at:], '\n') + 1
			continue
		}
		if err := w.finish(line, func() []byte { return bytes.TrimSpace(text[at:end]) }); err != nil {
			return err
		}
		if at = end; text[end] == '\n' {
			at++
		} else {
			n-- // another object follows on this line, as when files are joined
		}
	}
	return nil
}

// record parses one object, and stops at the line's end or the next object.
func (w *Worker) record(text []byte, start int) int {
	at := start
	if text[at] != '{' {
		if at = skipSpace(text, at+len(text[at:])-len(bytes.TrimPrefix(text[at:], []byte(byteOrderMark)))); text[at] != '{' {
			w.problem = "not a JSON object"
			return failed
		}
	}
	if at = w.object(text, at, &w.root, 1); at == failed {
		return failed
	}
	if at-start > schema.MaxRecordBytes {
		w.problem = tooLong
		return failed
	}
	if at = skipSpace(text, at); text[at] == ',' {
		at = skipSpace(text, at+1)
	}
	if text[at] != '\n' && text[at] != '{' {
		return w.expected("the end of the line", text, at)
	}
	return at
}

func (w *Worker) expected(what string, text []byte, at int) int {
	found, _, _ := bytes.Cut(text[at:min(at+20, len(text))], []byte("\n"))
	if found = bytes.TrimSpace(found); len(found) == 0 {
		w.problem = fmt.Sprintf("invalid JSON: the line ends where %s should be", what)
	} else {
		w.problem = fmt.Sprintf("invalid JSON: expected %s at %q", what, found)
	}
	return failed
}

func skipSpace(text []byte, at int) int {
	for c := text[at]; c <= ' ' && (c == ' ' || c == '\t' || c == '\r'); c = text[at] {
		at++
	}
	return at
}

var tooDeep = fmt.Sprintf("nested more than %d levels deep", schema.MaxDepth)

// object puts each value of the object at text[at] under its field in parent.
func (w *Worker) object(text []byte, at int, parent *field, depth int) int {
	if depth > schema.MaxDepth {
		w.problem = tooDeep
		return failed
	}
	if at = skipSpace(text, at+1); text[at] == '}' {
		return at + 1
	}
	for guess := &parent.first; ; {
		f := *guess
		if f != nil && len(text)-at > len(f.token) && string(text[at:at+len(f.token)]) == f.token {
			at += len(f.token)
		} else if f, at = w.key(text, at, parent); at == failed {
			return failed
		} else if w.remembers(f) {
			*guess = f
		}
		guess = &f.next
		if text[at] == '"' && (f.seen&isText != 0 || f.isTime) {
			if end := scanString(text, at+1); text[end] == '"' {
				w.put(f, kindString, isText, text[at+1:end])
				if at = end + 1; text[at] == ',' {
					at = skipSpace(text, at+1)
					continue
				}
				goto separator
			}
		}
		if at = w.value(text, at, f, depth); at == failed {
			return failed
		}
	separator:
		switch at = skipSpace(text, at); text[at] {
		case ',':
			at = skipSpace(text, at+1)
		case '}':
			return at + 1
		default:
			return w.expected("a comma or }", text, at)
		}
	}
}

// key reads a key and its colon.
func (w *Worker) key(text []byte, start int, parent *field) (*field, int) {
	key, at := w.keyText(text, start)
	if at == failed {
		return nil, failed
	}
	f := w.child(parent, key)
	if token := text[start:at]; f.token != string(token) {
		f.token = string(token)
	}
	return f, at
}

func (w *Worker) keyText(text []byte, at int) ([]byte, int) {
	if text[at] != '"' {
		return nil, w.expected("a key in double quotes", text, at)
	}
	key, at := w.quoted(text, at)
	if at == failed {
		return nil, failed
	}
	if at = skipSpace(text, at); text[at] != ':' {
		return nil, w.expected("a colon", text, at)
	}
	return key, skipSpace(text, at+1)
}

// value puts the value at text[at] under f.
func (w *Worker) value(text []byte, at int, f *field, depth int) int {
	switch at = skipSpace(text, at); text[at] {
	case '"':
		value, end := w.quoted(text, at)
		if end != failed && f.isTime {
			w.putRare(f, kindString, isText, value)
		} else if end != failed {
			w.put(f, kindString, stringClass(value), value)
		}
		return end
	case '{':
		return w.object(text, at, f, depth+1)
	case '[':
		list, end := w.list(text, at, depth)
		if end != failed {
			w.put(f, kindLiteral, isList, list)
		}
		return end
	}
	end, c := scanLiteral(text, at)
	if c == 0 {
		return w.expected("a value", text, at)
	}
	w.put(f, kindLiteral, c, text[at:end])
	return end
}

// scanLiteral reads a number or a word. Python writes NaN and Infinity, so they count.
func scanLiteral(text []byte, at int) (int, class) {
	switch rest := text[at:]; {
	case isDigit(rest[0]):
	case string(rest[:4]) == "null":
		return at + 4, isNull
	case string(rest[:4]) == "true":
		return at + 4, isBool
	case string(rest[:5]) == "false":
		return at + 5, isBool
	case string(rest[:3]) == "NaN":
		return at + 3, isFraction
	case string(rest[:8]) == "Infinity":
		return at + 8, isFraction
	case string(rest[:9]) == "-Infinity":
		return at + 9, isFraction
	}
	return scanNumber(text, at)
}
