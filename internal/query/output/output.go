// Package output writes results as a table, JSON, JSON Lines or CSV, row by row.
package output

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"tarn/internal/engine"
	"tarn/internal/query"
	"tarn/internal/schema"
)

// Format is a way to write a result.
type Format string

// The formats.
const (
	Table     Format = "table"
	JSON      Format = "json"
	JSONLines Format = "jsonl"
	CSV       Format = "csv"
)

// New returns a sink that writes to out. An explanation that the format has no place for goes to notes.
func New(format Format, out, notes io.Writer) (query.Sink, error) {
	buffered := bufio.NewWriterSize(out, 64<<10)
	switch format {
	case Table:
		return &tableSink{out: buffered}, nil
	case JSON:
		return &jsonSink{out: buffered}, nil
	case JSONLines:
		return &jsonLinesSink{lines: lines{buffered, notes}}, nil
	case CSV:
		return &csvSink{lines{buffered, notes}}, nil
	}
	return nil, schema.NotFound("format", string(format), []string{string(Table), string(JSON), string(JSONLines), string(CSV)})
}

// Print writes a small table of values, as engine.CellOf takes them. As JSON it is an array with an object for each row.
func Print(out io.Writer, format Format, columns []string, rows [][]any) error {
	sink, err := New(format, out, io.Discard)
	if err != nil {
		return err
	}
	if j, ok := sink.(*jsonSink); ok {
		j.records = true
	}
	if err := sink.Begin(columns); err != nil {
		return err
	}
	for _, row := range rows {
		if err := sink.Row(cellsOf(row)); err != nil {
			return err
		}
	}
	return sink.End(query.Summary{})
}

func cellsOf[T any](values []T) []engine.Cell {
	cells := make([]engine.Cell, len(values))
	for i, value := range values {
		cells[i] = engine.CellOf(value)
	}
	return cells
}

// listedFiles is how many files of a table an explanation names for people. JSON has them all.
const listedFiles = 20

// Explanation says for people which files a query read. It is empty unless the request asked for it.
func Explanation(summary query.Summary) string {
	if summary.Explain == nil {
		return ""
	}
	if stats := summary.Stats; stats.Engine != "" {
		return fmt.Sprintf("%s\n%s read %s in %.1f ms\n", HarmlessLines(summary.Plan), stats.Engine, schema.Size(stats.BytesRead), stats.ElapsedMS)
	}
	var text strings.Builder
	for _, read := range summary.Explain {
		reason := "no filter rules any out"
		if read.Filter != "" {
			reason = "chosen by " + Harmless(read.Filter)
		}
		fmt.Fprintf(&text, "%s: %d of %d files, %s\n", read.Table, len(read.Files), read.FilesTotal, reason)
		for _, name := range read.Files[:min(len(read.Files), listedFiles)] {
			fmt.Fprintf(&text, "  %s\n", name)
		}
		if more := len(read.Files) - listedFiles; more > 0 {
			fmt.Fprintf(&text, "  and %d more\n", more)
		}
		for _, v := range read.Rollups {
			verdict := "not used"
			if v.Used {
				verdict = "used"
			}
			fmt.Fprintf(&text, "  rollup %s (%s): %s: %s\n", v.Rollup, Harmless(v.Definition), verdict, Harmless(v.Reason))
		}
	}
	fmt.Fprintf(&text, "read %d of %d files in %.1f ms\n", summary.Stats.FilesRead, summary.Stats.FilesTotal, summary.Stats.ElapsedMS)
	return text.String()
}
