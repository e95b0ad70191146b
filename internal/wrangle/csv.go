package wrangle

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

func (r *Reader) openCSV(c *Chunk) error {
	d, err := r.wrangler.dialect(c.text)
	if err != nil {
		return err
	}
	r.origin.context.Header, r.origin.context.Separator = d.names, string(rune(d.separator))
	if d.titles > 0 {
		r.origin.Notes = append(r.origin.Notes, fmt.Sprintf("passed over %d line(s) above the header %q", d.titles, excerpt([]byte(strings.Join(d.names, ",")))))
	}
	r.lastLine = int64(bytes.Count(c.text[:d.start], []byte("\n")))
	c.text = slices.Delete(c.text, 0, d.start)
	parse := func(w *Worker, c *Chunk) error { return w.parseCSV(c, d) }
	r.next = func(c *Chunk) error {
		c.parse = parse
		return r.cutLines(c, d.lastEnd)
	}
	return nil
}

// lastEnd finds the end of the last whole record, where parseCSV would.
func (d *dialect) lastEnd(text []byte, hurry bool) (end int) {
	for at := 0; ; {
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 {
			quote = len(text) - at
		}
		if feed := bytes.LastIndexByte(text[at:at+quote], '\n'); feed >= 0 {
			end = at + feed + 1
		}
		if quote += at; quote == len(text) {
			return end
		}
		at = quote + 1
		if before := bytes.TrimRight(text[end:quote], " "); len(before) > 0 && before[len(before)-1] != d.separator {
			continue // inside a field it is only a character
		}
		after := closingQuote(text, at)
		if after >= len(text) && !hurry {
			return end
		}
		if at = after; after >= len(text) || text[after] != d.separator && text[after] != '\n' && text[after] != '\r' {
			// The record is broken, and the next one starts after its first line.
			feed := bytes.IndexByte(text[end:], '\n')
			if feed < 0 {
				return end
			}
			at = end + feed
		}
	}
}

// closingQuote is the position after the quote that ends the field whose text starts at text[at].
func closingQuote(text []byte, at int) int {
	for {
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 {
			return len(text)
		}
		if at += quote + 1; at == len(text) || text[at] != '"' {
			return at
		}
		at++
	}
}

// parseCSV parses a chunk of rows. After a row that encoding/csv refuses, it starts anew at the next.
func (w *Worker) parseCSV(c *Chunk, d *dialect) error {
	if !utf8.Valid(c.text) {
		line := c.line
		for text := range bytes.Lines(c.text) {
			if !utf8.Valid(text) {
				break
			}
			line++
		}
		return fmt.Errorf("%s: line %d is %s", c.origin.Name, line, notUTF8)
	}
	fields := make([]*field, len(d.keys))
	for i, key := range d.keys {
		fields[i] = w.child(&w.root, key)
	}
	classes := make([]class, len(fields))
	defer c.origin.noteNumerals(fields, classes)
	var r *csv.Reader
	for base, at, line := 0, 0, c.line; at < len(c.text); {
		if c.text[at] == '\n' || c.text[at] == '\r' && c.text[at+1] == '\n' {
			at, line, r = at+bytes.IndexByte(c.text[at:], '\n')+1, line+1, nil
			continue
		}
		if r == nil {
			w.csv.Reset(bytes.NewReader(c.text[at:]))
			r, base = d.reader(w.csv, false), at
			r.ReuseRecord = true
		}
		cells, err := r.Read()
		raw, cellsOf := c.text[at:base+int(r.InputOffset())], r
		if err != nil {
			raw, r = c.text[at:at+bytes.IndexByte(c.text[at:], '\n')+1], nil
		}
		if errors.Is(err, csv.ErrBareQuote) { // as in: 5" disk
			cellsOf = d.reader(bytes.NewReader(raw), true)
			if cells, err = cellsOf.Read(); err == nil && strings.HasSuffix(cells[len(cells)-1], "\n") {
				err = csv.ErrQuote
			}
		}
		if errors.Is(err, csv.ErrQuote) && bytes.Contains(raw, []byte(`\"`)) { // as Spark writes a quote
			cellsOf = d.reader(strings.NewReader(backslashes.Replace(string(raw))), false)
			cells, err = cellsOf.Read()
		}
		if plain := d.unquotedRow(raw, err); plain != nil {
			raw, r, cellsOf, err = plain, nil, nil, nil
			cells = strings.Split(strings.TrimRight(string(plain), "\r\n"), "\t")
		}
		if line > c.skip && !errors.Is(err, io.EOF) {
			w.begin()
			if err != nil {
				err = w.reject(line, bytes.TrimRight(raw, "\r\n"), "invalid CSV: a quote is not closed, or text follows it")
			} else {
				err = w.csvRow(d, fields, classes, csvRecord{cells, raw, line, cellsOf})
			}
			if err != nil {
				return err
			}
		}
		at, line = at+len(raw), line+int64(bytes.Count(raw, []byte("\n")))
	}
	return nil
}

// unquotedRow is the first line of a record whose quotes are only characters, as in the many tab-separated files that
// quote nothing: the record is broken or has several lines, and each line is a whole row.
func (d *dialect) unquotedRow(record []byte, broken error) (first []byte) {
	if d.separator != '\t' || broken == nil && bytes.IndexByte(record, '\n') == len(record)-1 {
		return nil
	}
	for line := range bytes.Lines(record) {
		if len(bytes.TrimRight(line, "\r\n")) > 0 && bytes.Count(line, []byte("\t")) != len(d.keys)-1 {
			return nil
		}
		if first == nil {
			first = line
		}
	}
	return first
}

var backslashes = strings.NewReplacer(`\"`, `""`, `\\`, `\`)

type csvRecord struct {
	cells  []string
	raw    []byte
	line   int64
	reader *csv.Reader // nil if nothing is quoted
}

// quoted reports whether a cell was written in quotes.
func (r csvRecord) quoted(cell int) bool {
	if r.reader == nil {
		return false
	}
	first, _ := r.reader.FieldPos(0)
	line, column := r.reader.FieldPos(cell)
	text := r.raw
	for range line - first {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return text[column-1] == '"'
}

// isHeader knows the header when joined files repeat it.
func (d *dialect) isHeader(cells []string) bool {
	return len(cells) == len(d.names) && slices.Equal(cells[1:], d.names[1:]) &&
		strings.Trim(strings.TrimPrefix(cells[0], byteOrderMark), `"`) == d.names[0]
}

func blank(cell string) bool { return strings.TrimSpace(cell) == "" }

func (w *Worker) csvRow(d *dialect, fields []*field, classes []class, r csvRecord) error {
	raw := func() []byte { return bytes.TrimRight(r.raw, "\r\n") }
	filled := len(r.cells)
	for filled > 0 && blank(r.cells[filled-1]) {
		filled--
	}
	if filled == 0 || d.isHeader(r.cells) {
		w.rows = w.rows[:w.start]
		return nil
	}
	if filled > len(fields) || len(r.cells) < len(fields) && slices.ContainsFunc(d.names[len(r.cells):], func(name string) bool { return name != "" }) {
		return w.reject(r.line, raw(), fmt.Sprintf("the row has %d fields, and the header has %d", len(r.cells), len(fields)))
	}
	for i, cell := range r.cells[:min(len(r.cells), len(fields))] {
		f, bare := fields[i], cell
		if cell != "" && (cell[0] == ' ' || cell[len(cell)-1] == ' ') {
			if bare = strings.Trim(cell, " "); !r.quoted(i) {
				cell = bare
			}
		}
		if cell == "" {
			if d.names[i] != "" {
				w.put(f, kindLoose, isNull, w.unescaped[:0])
			}
			continue
		}
		w.unescaped = append(slices.Grow(w.unescaped[:0], padding), cell...)
		c := isText
		if !f.isTime && len(bare) == len(cell) && (f.seen&isText == 0 || f.patience > 0) {
			if c = looseClass(w.unescaped); c == isText {
				f.patience--
			}
		}
		classes[i] |= c
		w.put(f, kindLoose, c, w.unescaped)
	}
	return w.finish(r.line, raw)
}
