package rawjson

import (
	"bytes"
	"encoding/json"
)

// Text is the content of a scanned string, which it may point into. For any other value it is nil.
func Text(value []byte) []byte {
	if !At(value, 0, '"') {
		return nil
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	var s string
	_ = json.Unmarshal(value, &s) // it was scanned
	return []byte(s)
}

// AppendText appends s as a JSON string. Bytes that are not UTF-8 become U+FFFD.
func AppendText[T string | []byte](dst []byte, s T) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted, _ := json.Marshal(string(s)) // a string cannot fail
			return append(dst, quoted...)
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}

// Member returns the value of an object's first member with that key, quotes included. It reads no further.
func Member(b []byte, key string) (found []byte) {
	Object(b, Space(b, 0), func(name []byte, at int) int {
		end := Value(b, at)
		if end != Invalid && string(name) == key {
			found = b[at:end]
			return Invalid
		}
		return end
	})
	return found
}
