package output

import "strings"

// HarmlessLines is a text of several lines, none of which can steer a terminal.
func HarmlessLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = harmless(line)
	}
	return strings.Join(lines, "\n")
}

// Harmless is a text as one line that cannot steer a terminal.
func Harmless(text string) string { return harmless(text) }
