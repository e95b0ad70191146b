// Package rawjson checks JSON and finds its parts in place, for code that passes most of the bytes on unchanged.
//
// Its scanners take the offset at which a value starts, and return the offset after it or Invalid.
// They do not check UTF-8.
package rawjson

import (
	"encoding/binary"
	"math/bits"
)

// Invalid is the offset that a scanner returns for what is not JSON.
const Invalid = -1

// maxDepth bounds the stack. It is far above what a table takes, so that a deep record is refused alone, later.
const maxDepth = 1000

// Space returns the offset of the first byte from i on that is not white space.
func Space(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\t' || b[i] == '\r') {
		i++
	}
	return i
}

// At reports whether the byte at i is c.
func At(b []byte, i int, c byte) bool { return uint(i) < uint(len(b)) && b[i] == c }

// Ends reports whether a scanner's result leaves nothing but white space.
func Ends(b []byte, end int) bool { return end != Invalid && Space(b, end) == len(b) }

// Value scans any value.
func Value(b []byte, i int) int { return value(b, i, 0) }

// Object scans an object. For each member, visit gets the key with its quotes, and scans the value.
func Object(b []byte, i int, visit func(key []byte, at int) int) int {
	if !At(b, i, '{') {
		return Invalid
	}
	return object(b, i, 0, visit)
}

// Array scans an array. Visit scans each element.
func Array(b []byte, i int, visit func(at int) int) int {
	if !At(b, i, '[') {
		return Invalid
	}
	if i = Space(b, i+1); At(b, i, ']') {
		return i + 1
	}
	for {
		if i = visit(i); i == Invalid {
			return Invalid
		}
		if i = Space(b, i); !At(b, i, ',') {
			return closer(b, i, ']')
		}
		i = Space(b, i+1)
	}
}

func value(b []byte, i, depth int) int {
	if i >= len(b) || depth > maxDepth {
		return Invalid
	}
	switch b[i] {
	case '"':
		return text(b, i)
	case '{':
		return object(b, i, depth, nil)
	case '[':
		return Array(b, i, func(at int) int { return value(b, at, depth+1) })
	case 't':
		return literal(b, i, "true")
	case 'f':
		return literal(b, i, "false")
	case 'n':
		return literal(b, i, "null")
	default:
		return number(b, i)
	}
}

func object(b []byte, i, depth int, visit func([]byte, int) int) int {
	if i = Space(b, i+1); At(b, i, '}') {
		return i + 1
	}
	for At(b, i, '"') {
		key, keyEnd := i, text(b, i)
		if keyEnd == Invalid {
			break
		}
		if i = Space(b, keyEnd); !At(b, i, ':') {
			break
		}
		switch i = Space(b, i+1); {
		case visit != nil:
			i = visit(b[key:keyEnd], i)
		case At(b, i, '"'): // the usual case, without a call in between
			i = text(b, i)
		default:
			i = value(b, i, depth+1)
		}
		if i == Invalid {
			break
		}
		if i = Space(b, i); !At(b, i, ',') {
			return closer(b, i, '}')
		}
		i = Space(b, i+1)
	}
	return Invalid
}

func closer(b []byte, i int, c byte) int {
	if At(b, i, c) {
		return i + 1
	}
	return Invalid
}

func literal(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return Invalid
}

// text scans a string, eight bytes at a time.
func text(b []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i++; i < len(b); {
		if i+8 <= len(b) {
			// A subtraction borrows at the first quote, backslash or control character.
			w := binary.LittleEndian.Uint64(b[i : i+8])
			special := ((w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones) | (w - ones*' ')) &^ w & highs
			if special == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(special) / 8
		}
		switch c := b[i]; {
		case c == '"':
			return i + 1
		case c == '\\':
			if i = escape(b, i+1); i == Invalid {
				return Invalid
			}
		case c < ' ':
			return Invalid
		default:
			i++
		}
	}
	return Invalid
}

func escape(b []byte, i int) int {
	if i >= len(b) {
		return Invalid
	}
	switch b[i] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		if i+5 > len(b) {
			return Invalid
		}
		for _, c := range b[i+1 : i+5] {
			if c-'0' > 9 && c|0x20-'a' > 5 {
				return Invalid
			}
		}
		return i + 5
	}
	return Invalid
}

func number(b []byte, i int) int {
	if At(b, i, '-') {
		i++
	}
	if At(b, i, '0') {
		i++
	} else {
		i = digits(b, i)
	}
	if At(b, i, '.') {
		i = digits(b, i+1)
	}
	if At(b, i, 'e') || At(b, i, 'E') {
		if i++; At(b, i, '+') || At(b, i, '-') {
			i++
		}
		i = digits(b, i)
	}
	return i
}

// digits scans one digit or more.
func digits(b []byte, start int) int {
	i := start
	for i < len(b) && b[i]-'0' <= 9 {
		i++
	}
	if i == start {
		return Invalid
	}
	return i
}
