package wrangle

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"tarn/internal/schema"
)

// scanString finds the first quote, backslash or control character from text[at] on, eight bytes at a time.
func scanString(text []byte, at int) int {
	const ones = 0x0101010101010101
	for ; ; at += 8 {
		x := binary.LittleEndian.Uint64(text[at:])
		// Flipping one bit puts the quote just above the control characters, so one subtraction finds both.
		if found := (((x ^ (0x02 * ones)) - 0x21*ones) | ((x ^ (0x5c * ones)) - ones)) &^ x & (0x80 * ones); found != 0 {
			return at + bits.TrailingZeros64(found)/8
		}
	}
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// quoted reads the string at text[at]. Its value is valid until the next call. A lone surrogate becomes U+FFFD.
func (w *Worker) quoted(text []byte, at int) ([]byte, int) {
	at++
	end := scanString(text, at)
	if text[end] == '"' {
		return text[at:end], end + 1
	}
	value := w.unescaped[:0]
	for ; ; end = scanString(text, at) {
		value = append(value, text[at:end]...)
		switch {
		case text[end] == '"':
			w.unescaped = value
			return value, end + 1
		case text[end] != '\\':
			return nil, w.expected("a closing quote", text, end)
		case escapes[text[end+1]] != 0:
			value, at = append(value, escapes[text[end+1]]), end+2
		default:
			r := unicodeEscape(text, end)
			if r < 0 {
				return nil, w.expected("a valid escape", text, end)
			}
			if at = end + 6; utf16.IsSurrogate(r) {
				if r = utf16.DecodeRune(r, unicodeEscape(text, at)); r != utf8.RuneError {
					at += 6
				}
			}
			value = utf8.AppendRune(value, r)
		}
	}
}

// unicodeEscape is the code of the \uXXXX at text[at], or -1.
func unicodeEscape(text []byte, at int) rune {
	code, err := strconv.ParseUint(string(text[at+2:at+6]), 16, 16)
	if err != nil || text[at] != '\\' || text[at+1] != 'u' {
		return -1
	}
	return rune(code)
}

// list reads the list at text[at] in one spelling: without spaces and needless escapes.
func (w *Worker) list(text []byte, at, depth int) ([]byte, int) {
	w.compact = w.compact[:0]
	end := w.copyValue(text, at, depth+1)
	return w.compact, end
}

func (w *Worker) copyValue(text []byte, at, depth int) int {
	opener := text[at]
	if opener == '"' {
		value, end := w.quoted(text, at)
		w.copyString(value)
		return end
	}
	if opener != '[' && opener != '{' {
		end, c := scanLiteral(text, at)
		if c == 0 {
			return w.expected("a value", text, at)
		}
		w.compact = append(w.compact, text[at:end]...)
		return end
	}
	if depth > schema.MaxDepth {
		w.problem = tooDeep
		return failed
	}
	closer := opener + 2
	w.compact = append(w.compact, opener)
	for at = skipSpace(text, at+1); text[at] != closer; {
		if opener == '{' {
			var key []byte
			if key, at = w.keyText(text, at); at == failed {
				return failed
			}
			w.copyString(key)
			w.compact = append(w.compact, ':')
		}
		if at = w.copyValue(text, at, depth+1); at == failed {
			return failed
		}
		if at = skipSpace(text, at); text[at] == closer {
			break
		}
		if text[at] != ',' {
			return w.expected("a comma or "+string(closer), text, at)
		}
		if at = skipSpace(text, at+1); text[at] == closer {
			return w.expected("a value", text, at)
		}
		w.compact = append(w.compact, ',')
	}
	w.compact = append(w.compact, closer)
	return at + 1
}

func (w *Worker) copyString(value []byte) {
	if bytes.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		w.compact = appendQuoted(w.compact, string(value))
	} else {
		w.compact = append(append(append(w.compact, '"'), value...), '"')
	}
}
