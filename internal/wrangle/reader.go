package wrangle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tarn/internal/schema"
	"tarn/internal/source"
)

const (
	chunkBytes    = 1 << 20
	byteOrderMark = "\uFEFF"
)

var tooLong = fmt.Sprintf("the record is longer than %d MB", schema.MaxRecordBytes>>20)

// Chunk is whole records, which any worker can parse. A goroutine reuses one. The zero value is ready.
type Chunk struct {
	origin  *Origin
	parse   func(*Worker, *Chunk) error
	refused []refusal

	text  []byte  // ends with a line feed, and has padding in its capacity
	line  int64   // the number of its first line, or of its first row
	lines []int64 // each line's number in the file, if they were laid out anew
	skip  int64   // the last line that an earlier load took

	batch arrow.RecordBatch
}

// refusal is a record that is rejected without being parsed.
type refusal struct {
	line   int64
	raw    []byte
	reason string
}

// Reader cuts a file into chunks. One goroutine uses it at a time.
type Reader struct {
	wrangler *Wrangler
	origin   *Origin
	content  *source.Content
	skip     int64

	next    func(*Chunk) error // nil until the format is known
	cleanup func()
	done    bool

	in       io.Reader
	rest     []byte // read, but in no chunk yet
	eof      bool
	returns  bool // lines end with a carriage return alone
	lastLine int64
}

// Reader reads the content as the origin's rows, from after the line skip.
func (w *Wrangler) Reader(origin *Origin, content *source.Content, skip int64) *Reader {
	return &Reader{wrangler: w, origin: origin, content: content, skip: skip, in: content, cleanup: func() {}}
}

// Next fills the chunk, and reports whether more follow. The content has been read to its end by the time none do.
func (r *Reader) Next(c *Chunk) (more bool, err error) {
	*c = Chunk{origin: r.origin, skip: r.skip, text: append(c.text[:0], r.rest...), parse: (*Worker).parseLines}
	r.rest = r.rest[:0]
	if r.next == nil {
		err = r.recognize(c)
	}
	if err == nil {
		err = r.next(c)
	}
	if err != nil {
		return false, fmt.Errorf("%s: %w", r.origin.Name, err)
	}
	c.text = slices.Grow(c.text, padding)
	return !r.done, nil
}

// Close frees what the reader holds, but not its content.
func (r *Reader) Close() { r.cleanup() }

// fill reads until the chunk has size bytes or the content ends.
func (r *Reader) fill(c *Chunk, size int) error {
	if r.eof || len(c.text) >= size {
		return nil
	}
	start := len(c.text)
	c.text = slices.Grow(c.text, size+padding+1-start)
	n, err := io.ReadFull(r.in, c.text[start:size])
	if c.text = c.text[:start+n]; r.returns {
		feedLines(c.text[start:])
	}
	if r.eof = err == io.EOF || err == io.ErrUnexpectedEOF; r.eof {
		return nil
	}
	return err
}

func feedLines(text []byte) {
	for i, c := range text {
		if c == '\r' {
			text[i] = '\n'
		}
	}
}

// foreign are the first bytes of files that people try to load, and that would pass for broken CSV.
var foreign = map[string]string{
	"PK\x03\x04": "a zip file or an Excel workbook: unpack it, or save it as CSV", "\xd0\xcf\x11\xe0": "an Excel workbook: save it as CSV",
	"BZh9": "compressed with bzip2: pipe it through bzcat", "\xfd7zX": "compressed with xz: pipe it through xzcat",
	"Obj\x01": "an Avro file", "%PDF": "a PDF file",
}

// recognize reads the start of the content into the chunk, and chooses how to go on.
func (r *Reader) recognize(c *Chunk) error {
	if err := r.fill(c, chunkBytes); err != nil {
		return err
	}
	magic := string(c.text[:min(4, len(c.text))])
	if what, ok := foreign[magic]; ok {
		return fmt.Errorf("Tarn loads JSON, CSV and Parquet, and this is %s", what) //nolint:staticcheck // a name
	}
	if magic == "PAR1" && r.wrangler.options.As != "" {
		return errors.New("--as segment reads JSON, and this is Parquet")
	} else if magic == "PAR1" {
		return r.openParquet(c)
	}
	if enc := r.wrangler.encoding; enc != nil || strings.HasPrefix(magic, "\xff\xfe") || strings.HasPrefix(magic, "\xfe\xff") {
		var fallback transform.Transformer = transform.Nop
		if enc != nil {
			fallback = enc.NewDecoder()
		}
		r.in = transform.NewReader(io.MultiReader(bytes.NewReader(bytes.Clone(c.text)), r.in), unicode.BOMOverride(fallback))
		c.text, r.eof = c.text[:0], false
		if err := r.fill(c, chunkBytes); err != nil {
			return err
		}
	}
	if bytes.HasPrefix(c.text, []byte(byteOrderMark)) {
		c.text = slices.Delete(c.text, 0, len(byteOrderMark))
	}
	if bytes.IndexByte(c.text[:min(2, len(c.text))], 0) >= 0 {
		return errors.New("this is not UTF-8 text: if it is UTF-16, pass --encoding utf-16le or --encoding utf-16be")
	}
	if r.returns = bytes.IndexByte(c.text, '\n') < 0; r.returns {
		r.returns = bytes.IndexByte(bytes.TrimSuffix(c.text, []byte("\r")), '\r') >= 0
	}
	if r.returns {
		feedLines(c.text)
	}
	if r.wrangler.options.As == AsSegment {
		r.openSegment(c.text)
		return nil
	}
	if isJSON(r.content.File.Path, c.text) {
		r.openJSON(c.text)
		return nil
	}
	return r.openCSV(c)
}

// isJSON goes by the name if that tells, and else by how the first lines start.
func isJSON(name string, head []byte) bool {
	for name = strings.ToLower(name); path.Ext(name) != ""; name = strings.TrimSuffix(name, path.Ext(name)) {
		switch path.Ext(name) {
		case ".json", ".jsonl", ".ndjson":
			return true
		case ".csv", ".tsv":
			return false
		}
	}
	first, rest, _ := bytes.Cut(bytes.TrimSpace(head), []byte("\n"))
	return len(first) == 0 || first[0] == '{' || first[0] == '[' || bytes.HasPrefix(rest, []byte(`{"`))
}

// cutLines ends the chunk after the last whole record. lastEnd finds that, or gives 0; when told to hurry, it waits
// for no closing quote.
func (r *Reader) cutLines(c *Chunk, lastEnd func(text []byte, hurry bool) int) error {
	end := 0
	for size := chunkBytes; end == 0; size *= 2 {
		if err := r.fill(c, min(size, schema.MaxRecordBytes+2)); err != nil {
			return err
		}
		if r.eof {
			r.holdBack(c, lastEnd)
			if r.origin.unended = len(c.text) > 0 && c.text[len(c.text)-1] != '\n'; r.origin.unended {
				c.text = append(c.text, '\n')
			}
			end, r.done = len(c.text), true
			break
		}
		full := len(c.text) > schema.MaxRecordBytes
		if end = lastEnd(c.text, full); end == 0 && full {
			return r.refuseLine(c)
		}
	}
	r.rest, c.text, c.line = append(r.rest, c.text[end:]...), c.text[:end], r.lastLine+1
	r.lastLine += int64(bytes.Count(c.text, []byte("\n")))
	if r.origin.lines = r.lastLine; r.lastLine <= r.skip {
		c.text = c.text[:0]
	}
	return nil
}

// refuseLine rejects the overlong line that the chunk starts with, and reads on to its end.
func (r *Reader) refuseLine(c *Chunk) error {
	if r.lastLine++; r.lastLine > r.skip {
		c.refused = []refusal{{r.lastLine, bytes.Clone(c.text[:1024]), tooLong + "; this is its start"}}
	}
	for skipped := 0; skipped < schema.MaxSkippedBytes; skipped += chunkBytes {
		if _, after, found := bytes.Cut(c.text, []byte("\n")); found || r.eof {
			r.rest, c.text = append(r.rest, after...), c.text[:0]
			return nil
		}
		c.text = c.text[:0]
		if err := r.fill(c, chunkBytes); err != nil {
			return err
		}
	}
	return fmt.Errorf("line %d does not end within %d MB", r.lastLine, schema.MaxSkippedBytes>>20)
}
