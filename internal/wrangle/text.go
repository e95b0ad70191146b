package wrangle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"tarn/internal/schema"
)

// appendText appends a cell's value as text.
func appendText(dst []byte, k kind, value []byte) []byte {
	switch k {
	case kindLong:
		return strconv.AppendInt(dst, word(value), 10)
	case kindDouble:
		f := math.Float64frombits(uint64(word(value)))
		if size := math.Abs(f); size >= 1e21 || size < 1e-6 && size > 0 {
			return strconv.AppendFloat(dst, f, 'g', -1, 64)
		}
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	case kindTimestamp:
		return time.UnixMicro(word(value)).UTC().AppendFormat(dst, time.RFC3339Nano)
	case kindDate:
		return append(dst, schema.Daily.Label(int32(word(value)))...)
	default:
		return append(dst, value...)
	}
}

// appendJSON appends a cell's value as JSON.
func appendJSON(dst []byte, k kind, value []byte) []byte {
	text := appendText(nil, k, value)
	if k != kindString && k != kindLoose && json.Valid(text) {
		return append(dst, text...)
	}
	return appendQuoted(dst, string(text))
}

// isDocument reports whether text spells a JSON list or object.
func isDocument(text []byte) bool {
	return len(text) > 0 && (text[0] == '[' || text[0] == '{') && json.Valid(text)
}

func appendQuoted(dst []byte, text string) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string in memory cannot fail
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// appendMember appends a cell as a member of a JSON object.
func appendMember(dst []byte, key string, k kind, value []byte) []byte {
	return appendJSON(append(appendQuoted(dst, key), ':'), k, value)
}

// validText writes the bytes that are not UTF-8 as \xNN, so that they can be stored as text and still be seen.
func validText(raw []byte) []byte {
	if utf8.Valid(raw) {
		return raw
	}
	var text []byte
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		if r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, `\x%02X`, raw[0])
		} else {
			text = append(text, raw[:size]...)
		}
		raw = raw[size:]
	}
	return text
}
