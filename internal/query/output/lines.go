package output

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/query"
)

// lines is a format that holds nothing but rows.
type lines struct {
	out   *bufio.Writer
	notes io.Writer
}

func (l lines) write(line []byte) error {
	_, err := l.out.Write(append(line, '\n'))
	return err
}

func (l lines) End(summary query.Summary) error {
	if err := l.out.Flush(); err != nil || summary.Explain == nil {
		return err
	}
	_, err := io.WriteString(l.notes, Explanation(summary))
	return err
}

// csvSink writes null as nothing and empty text as "", which encoding/csv cannot tell apart.
type csvSink struct{ lines }

func (s *csvSink) Begin(columns []string) error { return s.Row(cellsOf(columns)) }

func (s *csvSink) Row(cells []engine.Cell) error {
	line := s.out.AvailableBuffer()
	for i, cell := range cells {
		if i > 0 {
			line = append(line, ',')
		}
		text := cell.Text
		if cell.Kind != engine.Null && text == "" || strings.ContainsAny(text, ",\"\r\n") {
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		line = append(line, text...)
	}
	return s.write(line)
}

type jsonLinesSink struct {
	lines
	keys []string
}

// Begin numbers repeated names, since readers keep one value for a key.
func (s *jsonLinesSink) Begin(columns []string) error {
	for _, column := range columns {
		key := column
		for n := 1; slices.Contains(s.keys, key); n++ {
			key = fmt.Sprintf("%s_%d", column, n)
		}
		s.keys = append(s.keys, key)
	}
	return nil
}

func (s *jsonLinesSink) Row(cells []engine.Cell) error {
	return s.write(engine.AppendObject(s.out.AvailableBuffer(), s.keys, cells))
}
