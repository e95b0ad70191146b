package privacy

import (
	"bytes"

	"tarn/internal/rawjson"
)

// maxDepth bounds the stack, far above the nesting that a table takes.
const maxDepth = 1000

// Record appends a JSON object as it may be shown, and reports whether it could be read. It begins a row.
func (s *Screen) Record(dst, object []byte) ([]byte, bool) {
	s.Begin()
	if !rawjson.At(object, rawjson.Space(object, 0), '{') {
		return dst, false
	}
	return s.document(dst, s.root, object)
}

func (s *Screen) document(dst []byte, f *Field, text []byte) ([]byte, bool) {
	e := editor{screen: s, text: text, out: dst}
	end, _ := e.value(f, rawjson.Space(text, 0), 0)
	return e.out, rawjson.Ends(text, end)
}

// editor copies JSON through a screen. Like a load, it takes words such as NaN.
type editor struct {
	screen    *Screen
	text, out []byte
}

// value copies the value that starts at an offset, or reports that it is dropped. A nil field copies it as it is.
func (e *editor) value(f *Field, at, depth int) (end int, kept bool) {
	if f == nil {
		if end = rawjson.Value(e.text, at); end != rawjson.Invalid {
			e.out = append(e.out, e.text[at:end]...)
			return end, true
		}
		if rawjson.At(e.text, at, '"') {
			return end, false
		}
		return e.loose(nil, at, depth)
	}
	if f.Drops() {
		f.rule.matched.Store(true)
		start := len(e.out)
		end, _ = e.value(nil, at, depth)
		e.out = e.out[:start]
		return end, false
	}
	return e.loose(f, at, depth)
}

func (e *editor) loose(f *Field, at, depth int) (end int, kept bool) {
	switch {
	case depth > maxDepth:
		return rawjson.Invalid, false
	case rawjson.At(e.text, at, '{'):
		e.out = append(e.out, '{')
		end = rawjson.Object(e.text, at, func(key []byte, at int) int { return e.member(f, key, at, depth+1) })
		e.out = append(bytes.TrimSuffix(e.out, []byte(",")), '}')
	case rawjson.At(e.text, at, '['):
		e.out = append(e.out, '[')
		end = rawjson.Array(e.text, at, func(at int) int {
			end, kept := e.value(f, at, depth+1)
			if !kept {
				e.out = append(e.out, "null"...)
			}
			e.out = append(e.out, ',')
			return end
		})
		e.out = append(bytes.TrimSuffix(e.out, []byte(",")), ']')
	default:
		return e.scalar(f, at)
	}
	return end, true
}

func (e *editor) member(parent *Field, key []byte, at, depth int) int {
	var f *Field
	if parent != nil {
		f = e.screen.child(parent, rawjson.Text(key))
	}
	start := len(e.out)
	e.out = append(append(e.out, key...), ':')
	end, kept := e.value(f, at, depth)
	if e.out = append(e.out, ','); !kept {
		e.out = e.out[:start]
	}
	return end
}

func (e *editor) scalar(f *Field, at int) (end int, kept bool) {
	end = rawjson.Value(e.text, at)
	for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
		if end == rawjson.Invalid && at <= len(e.text) && bytes.HasPrefix(e.text[at:], []byte(word)) {
			end = at + len(word)
		}
	}
	if end == rawjson.Invalid {
		return end, false
	}
	value, outcome := e.text[at:end], Kept
	if marked := value[0] == '"'; f != nil && value[0] != 'n' {
		if marked {
			value = rawjson.Text(value)
		}
		value, outcome = e.screen.Value(f, value, marked)
	}
	switch outcome {
	case Kept:
		e.out = append(e.out, e.text[at:end]...)
	case Replaced, Edited:
		e.out = rawjson.AppendText(e.out, value)
	case Dropped:
	}
	return end, outcome != Dropped
}
