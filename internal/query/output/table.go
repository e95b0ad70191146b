package output

import (
	"bufio"
	"slices"
	"strings"

	"github.com/mattn/go-runewidth"

	"tarn/internal/engine"
	"tarn/internal/query"
)

const (
	// measuredRows are held back to find the columns' widths. A wider value after them pushes its own line aside.
	measuredRows = 1000
	// maxWidth keeps one long value from padding every line. No value is cut.
	maxWidth = 80
	gap      = "  "
)

// widths ignores the machine's locale.
var widths = runewidth.Condition{StrictEmojiNeutral: true}

// tableSink aligns columns for a terminal: numbers to the right, the rest to the left.
type tableSink struct {
	out     *bufio.Writer
	held    [][]string // the header first; nil once written
	widths  []int
	numeric []bool
}

func (s *tableSink) Begin(columns []string) error {
	s.widths, s.numeric = make([]int, len(columns)), make([]bool, len(columns))
	s.hold(cellsOf(columns))
	return nil
}

func (s *tableSink) Row(cells []engine.Cell) error {
	if s.held == nil {
		return s.write(shown(cells))
	}
	if s.hold(cells); len(s.held) > measuredRows {
		return s.release()
	}
	return nil
}

func (s *tableSink) End(summary query.Summary) error {
	if err := s.release(); err != nil {
		return err
	}
	if summary.Explain != nil {
		if _, err := s.out.WriteString("\n" + Explanation(summary)); err != nil {
			return err
		}
	}
	return s.out.Flush()
}

func (s *tableSink) hold(cells []engine.Cell) {
	texts := shown(cells)
	for i, text := range texts {
		s.widths[i] = max(s.widths[i], min(widths.StringWidth(text), maxWidth))
		s.numeric[i] = s.numeric[i] || cells[i].Kind == engine.Number
	}
	s.held = append(s.held, texts)
}

func (s *tableSink) release() error {
	if s.held == nil {
		return nil
	}
	rule := make([]string, len(s.widths))
	for i, width := range s.widths {
		rule[i] = strings.Repeat("-", width)
	}
	for _, texts := range slices.Insert(s.held, 1, rule) {
		if err := s.write(texts); err != nil {
			return err
		}
	}
	s.held = nil
	return nil
}

func (s *tableSink) write(texts []string) error {
	for i, text := range texts {
		if s.numeric[i] {
			texts[i] = widths.FillLeft(text, s.widths[i])
		} else if i < len(texts)-1 {
			texts[i] = widths.FillRight(text, s.widths[i])
		}
	}
	_, err := s.out.WriteString(strings.Join(texts, gap) + "\n")
	return err
}

func shown(cells []engine.Cell) []string {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		if texts[i] = Harmless(cell.Text); cell.Kind == engine.Null {
			texts[i] = "NULL"
		}
	}
	return texts
}
