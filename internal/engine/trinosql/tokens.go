// Package trinosql reads and writes the SQL of Trino, which is Athena's too. There is no parser for it in Go, so
// all that is promised here follows from tokens and from the grammar, and none of it from guessing at structure.
package trinosql

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

type kind uint8

const (
	none kind = iota
	word
	quotedName
	text
	number
	parameter
	sign
)

type token struct {
	kind kind
	// raw is as it was written. value is a name without quotes and in lower case, and else raw.
	raw, value string
	// gap is the space before it, with one in the place of each comment.
	gap  string
	line int
	// depth counts the brackets around it.
	depth int
}

// is reports whether the token is one of these keywords or signs.
func (t token) is(values ...string) bool {
	return (t.kind == word || t.kind == sign) && slices.Contains(values, t.value)
}

func (t token) isName() bool { return t.kind == word || t.kind == quotedName }

type tokens []token

// at gives the zero token beyond either end.
func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

func (ts tokens) String() string {
	var out strings.Builder
	for _, t := range ts {
		out.WriteString(t.gap + t.raw)
	}
	return out.String()
}

var numeral = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(0[xXoObB][0-9a-fA-F_]+|(\d[\d_]*(\.(\d[\d_]*)?)?|\.\d[\d_]*)([eE][+-]?\d+)?)`)
})

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func inWord(c byte) bool { return c == '_' || isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

func wordLength(s string) (n int) {
	for n < len(s) && inWord(s[n]) {
		n++
	}
	return n
}

// scan refuses whatever Trino's lexer might cut in other places.
func scan(source string) (all tokens, err error) {
	if strings.Contains(source, "\x00") || !utf8.ValidString(source) {
		return nil, errors.New("the query must be UTF-8 text without NUL characters")
	}
	var gap strings.Builder
	for line := 1; source != ""; {
		k, length, err := next(source)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		raw := source[:length]
		breaks := strings.Count(raw, "\n")
		if k == none {
			if gap.WriteString(strings.Repeat("\n", breaks)); breaks == 0 {
				gap.WriteByte(' ')
			}
		} else {
			all = append(all, token{kind: k, raw: raw, value: valueOf(k, raw), gap: gap.String(), line: line})
			gap.Reset()
		}
		source, line = source[length:], line+breaks
	}
	return all, nil
}

func valueOf(k kind, raw string) string {
	switch k {
	case word:
		return strings.ToLower(raw)
	case quotedName:
		return strings.ToLower(strings.ReplaceAll(raw[1:len(raw)-1], `""`, `"`))
	}
	return raw
}

// next measures what s starts with. Spaces and comments are of no kind.
func next(s string) (_ kind, length int, _ error) {
	switch c := s[0]; {
	case c == ' ' || c == '\t' || c == '\r' || c == '\n':
		return none, 1, nil
	case strings.HasPrefix(s, "--"):
		if length = strings.IndexAny(s, "\r\n"); length < 0 {
			length = len(s)
		}
		return none, length, nil
	case strings.HasPrefix(s, "/*"):
		if end := strings.Index(s[2:], "*/"); end >= 0 {
			return none, end + len("/**/"), nil
		}
		return none, 0, errors.New("a comment is not closed")
	case c == '\'':
		return quoted(s, text)
	case c == '"':
		return quoted(s, quotedName)
	case isDigit(c) || c == '.' && len(s) > 1 && isDigit(s[1]):
		if length = len(numeral().FindString(s)); wordLength(s[length:]) > 0 {
			return none, 0, fmt.Errorf("%s is neither a number nor a name: put a name in double quotes", s[:length+wordLength(s[length:])])
		}
		return number, length, nil
	case inWord(c):
		return word, wordLength(s), nil
	case c == '$':
		return parameter, 1 + wordLength(s[1:]), nil
	case strings.IndexByte("()[]{},.;+-*/%<>=!|^?:&", c) >= 0:
		return sign, 1, nil
	}
	c, _ := utf8.DecodeRuneInString(s)
	return none, 0, fmt.Errorf("%q cannot stand outside quotes: put a name in double quotes", c)
}

func quoted(s string, k kind) (_ kind, length int, _ error) {
	for length = 1; ; length++ {
		skip := strings.IndexByte(s[length:], s[0])
		if skip < 0 {
			return none, 0, errors.New("a quote is not closed")
		}
		if length += skip + 1; length == len(s) || s[length] != s[0] {
			return k, length, nil
		}
	}
}

// nest sets each token's depth.
func (ts tokens) nest() error {
	var open []string
	for i, t := range ts {
		if t.is(")", "]") {
			if len(open) == 0 || (open[len(open)-1] == "(") != t.is(")") {
				return fmt.Errorf("line %d: a %s closes nothing", t.line, t.raw)
			}
			open = open[:len(open)-1]
		}
		if ts[i].depth = len(open); t.is("(", "[") {
			open = append(open, t.raw)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("a %s is not closed", open[len(open)-1])
	}
	return nil
}

// Statements cuts a script at its semicolons. The rest is what follows the last one, unless that is only space and comments.
func Statements(script string) (whole []string, rest string) {
	start, begun := 0, false
	for at := 0; at < len(script); {
		k, length, err := next(script[at:])
		switch {
		case err != nil && strings.IndexByte(`'"/`, script[at]) >= 0: // more lines may close it
			return whole, script[start:]
		case script[at] == ';':
			if begun {
				whole = append(whole, script[start:at])
			}
			start, begun = at+1, false
		case k != none || err != nil:
			begun = true
		}
		at += max(length, 1)
	}
	if !begun {
		return whole, ""
	}
	return whole, script[start:]
}
