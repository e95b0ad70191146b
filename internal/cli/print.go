package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"tarn/internal/query/output"
)

// notef writes to stderr. What it quotes may come from a file, so it lets nothing steer the terminal.
func notef(format string, args ...any) {
	fmt.Fprintln(os.Stderr, harmless(fmt.Sprintf(format, args...)))
}

func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func printNotes(notes []string) {
	for _, note := range notes {
		notef("note: %s", note)
	}
}

// print writes a result: value as JSON, and else the rows.
func (g *globals) print(value any, columns []string, rows ...[]any) error {
	if g.Format != output.JSON {
		return output.Print(os.Stdout, g.Format, columns, rows)
	}
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// confirm says what is about to be destroyed and, on a terminal, asks first.
func confirm(what string, yes bool) error {
	notef("%s", what)
	if yes || !isTerminal(os.Stdin) {
		return nil
	}
	fmt.Fprint(os.Stderr, "Go on? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
