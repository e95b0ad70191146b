package output

import (
	"strconv"
	"strings"
	"unicode"
)

// HarmlessLines is a text of several lines, none of which can steer a terminal.
func HarmlessLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Harmless(line)
	}
	return strings.Join(lines, "\n")
}

// Harmless escapes the characters with which data could steer a terminal, break a line or reverse it.
func Harmless(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
