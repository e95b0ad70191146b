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

	"tarn/internal/schema"
)

// dialect is how a CSV file is laid out.
type dialect struct {
	separator byte
	names     []string // a column without a name has ""
	keys      [][]byte // the names made unique
	start     int      // where the rows start
	titles    int      // the lines above the header that were passed over
}

func (d *dialect) reader(in io.Reader, lazy bool) *csv.Reader {
	r := csv.NewReader(in)
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = rune(d.separator), -1, lazy, d.separator != '\t'
	return r
}

const (
	separators = ",;\t|"
	sniffRows  = 100
)

// sniffedRow is one of a file's first rows.
type sniffedRow struct {
	cells     []string
	line, end int
	filled    int
	data      bool // it holds a number or a time, as no header does
}

func (r sniffedRow) namesTime() bool {
	return slices.ContainsFunc(r.cells, func(cell string) bool { return Candidates("time", []string{schema.ColumnName(cell)}) != nil })
}

func (w *Wrangler) dialect(head []byte) (*dialect, error) {
	firstLine, _, _ := bytes.Cut(head, []byte("\n"))
	if known, ok := w.dialects.Load(string(firstLine)); ok {
		return known.(*dialect), nil
	}
	if !utf8.Valid(firstLine) {
		return nil, errors.New("line 1 is " + notUTF8)
	}
	candidates := separators
	if named, ok := bytes.CutPrefix(bytes.TrimSuffix(firstLine, []byte("\r")), []byte("sep=")); ok && len(named) == 1 && named[0] != '"' && named[0] > 0 {
		candidates = string(named)
	}
	var d *dialect
	var rows []sniffedRow
	var width, best int
	for _, separator := range []byte(candidates) {
		candidate := &dialect{separator: separator}
		sniffed := candidate.sniff(head)
		if w, score := commonWidth(sniffed); d == nil || score > best {
			d, rows, width, best = candidate, sniffed, w, score
		}
	}
	if err := d.findHeader(rows, width, w.options.Reading); err != nil {
		return nil, err
	}
	if d.start == len(firstLine)+1 && len(d.names) > 1 {
		w.dialects.Store(string(firstLine), d)
	}
	return d, nil
}

func (d *dialect) sniff(head []byte) (rows []sniffedRow) {
	r := d.reader(bytes.NewReader(head), false)
	for range sniffRows {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil && len(cells) == 0 {
			continue
		} else if err != nil {
			cells = append(cells, "?") // the field with the odd quote, which is often the last
		}
		row := sniffedRow{cells: cells, end: int(r.InputOffset())}
		row.line, _ = r.FieldPos(0)
		for i, cell := range cells {
			if cells[i] = strings.TrimSpace(cell); cells[i] != "" {
				row.filled++
				row.data = row.data || looseClass([]byte(cells[i]))&(numbers|isDate|isTime) != 0 && isDigit(cells[i][len(cells[i])-1]) || stringClass([]byte(cells[i])) != isText
			}
		}
		if row.filled > 0 && !strings.HasPrefix(cells[0], "# ") {
			rows = append(rows, row)
		}
	}
	return rows
}

// commonWidth is the width that most rows have. The score says how well a separator that gives these rows fits: by
// those rows, then by there being a header among them, then by the width.
func commonWidth(rows []sniffedRow) (width, score int) {
	counts, headed := map[int]int{}, map[int]int{}
	for _, row := range rows {
		if counts[len(row.cells)]++; !row.data {
			headed[len(row.cells)] = 1
		}
	}
	width = 1
	for w, count := range counts {
		if s := (count*2+headed[w])<<16 + w; w > 1 && s > score {
			width, score = w, s
		}
	}
	// A few lines with commas in a list of single values make no table.
	if counts[1] > 4*counts[width] {
		return 1, 0
	}
	return width, score
}

// findHeader takes the fullest row of words that comes before the data.
func (d *dialect) findHeader(rows []sniffedRow, width int, reading Reading) error {
	header := -1
	switch {
	case reading.Header > 0:
		if header = slices.IndexFunc(rows, func(row sniffedRow) bool { return row.line == reading.Header }); header < 0 {
			return fmt.Errorf("--header %d: none of the first %d rows starts on that line", reading.Header, sniffRows)
		}
	case len(reading.Columns) > 0 || len(rows) == 0:
	default:
		for i, row := range rows {
			// A row that lacks one name, as pandas writes it, is a header all the same.
			full := row.filled >= width || width > 2 && row.filled == width-1 && len(row.cells) == width && row.cells[0] == ""
			if row.data && full {
				break
			}
			if !row.data && (header < 0 || row.filled > rows[header].filled) {
				if header = i; full {
					break
				}
			}
		}
		// A row that names a time beats a title that is as full.
		for i := header + 1; header >= 0 && i < min(len(rows), header+5) && !rows[header].namesTime(); i++ {
			if !rows[i].data && rows[i].filled >= rows[header].filled && rows[i].namesTime() && i+1 < len(rows) && rows[i+1].data {
				header = i
			}
		}
		if header < 0 || rows[header].filled*2 <= width && rows[header].filled < rows[len(rows)-1].filled {
			return fmt.Errorf("found no header, as line %d holds numbers or times: name the columns with --columns, or their line with --header",
				rows[min(header+1, len(rows)-1)].line)
		}
	}
	if header >= 0 {
		d.names, d.start, d.titles = rows[header].cells, rows[header].end, header
	}
	// R gives its column of row names no place in the header.
	if rest := rows[header+1:]; header >= 0 && len(rest) > 0 && !slices.ContainsFunc(rest, func(row sniffedRow) bool {
		return len(row.cells) != len(d.names)+1 || row.cells[len(d.names)] == "" || strings.Trim(row.cells[0], "0123456789") != ""
	}) {
		d.names = append([]string{""}, d.names...)
	}
	if len(reading.Columns) > 0 {
		d.names = reading.Columns
	}
	taken := map[string]int{} // and how often it was wanted
	for i, name := range d.names {
		if !utf8.ValidString(name) {
			return errors.New("the header is " + notUTF8)
		}
		if name == "" {
			name = fmt.Sprintf("column_%d", i+1)
		}
		key := name
		for taken[key] > 0 {
			taken[name]++
			key = fmt.Sprintf("%s_%d", name, taken[name])
		}
		taken[key], d.keys = 1, append(d.keys, []byte(key))
	}
	return nil
}
