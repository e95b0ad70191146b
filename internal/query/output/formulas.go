package output

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"tarn/internal/engine"
	"tarn/internal/query"
)

// formulaStarts has the full-width forms too, which spreadsheets take in East Asian locales.
const formulaStarts = "=+-@＝＋－＠"

// FormulaGuard is a sink for CSV that a spreadsheet may open. It puts an apostrophe before each text, or name of a
// column, that would be taken for a formula.
type FormulaGuard struct {
	query.Sink
	// Cells counts those that it changed.
	Cells int64

	row []engine.Cell
}

// Begin implements query.Sink.
func (g *FormulaGuard) Begin(columns []string) error {
	names := make([]string, len(columns))
	for i, name := range columns {
		names[i] = g.guard(name)
	}
	return g.Sink.Begin(names)
}

// Row implements query.Sink.
func (g *FormulaGuard) Row(cells []engine.Cell) error {
	g.row = append(g.row[:0], cells...)
	for i, cell := range cells {
		if cell.Kind == engine.Text {
			g.row[i].Text = g.guard(cell.Text)
		}
	}
	return g.Sink.Row(g.row)
}

func (g *FormulaGuard) guard(text string) string {
	// Spreadsheets skip what is blank or invisible when they import.
	shown := strings.TrimLeftFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
	first, _ := utf8.DecodeRuneInString(shown)
	if !strings.ContainsRune(formulaStarts, first) && !strings.HasPrefix(text, "\t") && !strings.HasPrefix(text, "\r") {
		return text
	}
	g.Cells++
	return "'" + text
}
