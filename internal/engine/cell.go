package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"time"

	"github.com/duckdb/duckdb-go/v2"
)

// Kind says how JSON holds a Cell.
type Kind uint8

// The kinds.
const (
	Null   Kind = iota
	Text        // a string
	Number      // a number, or NaN, Infinity or -Infinity, which JSON holds as strings
	JSON        // as it is: a boolean, a list, a struct, a map or a JSON value
)

// Cell is one value of a result, as text that loses nothing.
type Cell struct {
	Kind Kind
	Text string
}

// AppendJSON appends the cell as a JSON value.
func (c Cell) AppendJSON(dst []byte) []byte {
	switch {
	case c.Kind == Null:
		return append(dst, "null"...)
	case c.Kind == JSON, c.Kind == Number && c.Text != "NaN" && c.Text != "Infinity" && c.Text != "-Infinity":
		return append(dst, c.Text...)
	}
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(c.Text) // a string always encodes, and a buffer always takes it
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// CellOf is the cell for nil, a boolean, a number, a string or a time. Anything else becomes text, as fmt prints it.
func CellOf(value any) Cell {
	switch v := value.(type) {
	case nil:
		return Cell{}
	case string:
		return Cell{Text, v}
	case bool:
		return Cell{JSON, strconv.FormatBool(v)}
	case int64:
		return Cell{Number, strconv.FormatInt(v, 10)}
	case int, int8, int16, int32, uint, uint8, uint16, uint32, uint64, *big.Int, duckdb.Decimal:
		return Cell{Number, fmt.Sprint(v)}
	case float32:
		return floatCell(float64(v), 32)
	case float64:
		return floatCell(v, 64)
	case time.Time:
		// RFC 3339 has no offsets with seconds, which zones had before about 1900.
		if _, offset := v.Zone(); offset%60 != 0 {
			v = v.UTC()
		}
		return Cell{Text, v.Format(time.RFC3339Nano)}
	}
	return Cell{Text, fmt.Sprint(value)}
}

func floatCell(f float64, bits int) Cell {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return Cell{Number, "Infinity"}
	case math.IsInf(f, -1):
		return Cell{Number, "-Infinity"}
	case size != 0 && size < 1e-6 || size >= 1e21:
		return Cell{Number, strconv.FormatFloat(f, 'e', -1, bits)}
	}
	return Cell{Number, strconv.FormatFloat(f, 'f', -1, bits)}
}

// format makes the cell for a value of one type, which is not null.
type format func(value any) Cell

func (f format) cell(value any) Cell {
	if value == nil {
		return Cell{}
	}
	return f(value)
}

// formatOf is nil for the types that DuckDB must turn into text itself. The driver would round the numbers in JSON, for one.
func formatOf(t duckdb.TypeInfo, zone *time.Location) format {
	if t == nil || t.Alias() != "" {
		return nil
	}
	switch details := t.Details().(type) {
	case *duckdb.ListDetails:
		return listFormat(formatOf(details.Child, zone))
	case *duckdb.ArrayDetails:
		return listFormat(formatOf(details.Child, zone))
	case *duckdb.StructDetails:
		return structFormat(details.Entries, zone)
	}
	switch t.InternalType() {
	case duckdb.TYPE_BOOLEAN, duckdb.TYPE_VARCHAR, duckdb.TYPE_ENUM, duckdb.TYPE_FLOAT, duckdb.TYPE_DOUBLE, duckdb.TYPE_DECIMAL,
		duckdb.TYPE_TINYINT, duckdb.TYPE_SMALLINT, duckdb.TYPE_INTEGER, duckdb.TYPE_BIGINT, duckdb.TYPE_HUGEINT, duckdb.TYPE_BIGNUM,
		duckdb.TYPE_UTINYINT, duckdb.TYPE_USMALLINT, duckdb.TYPE_UINTEGER, duckdb.TYPE_UBIGINT, duckdb.TYPE_UHUGEINT:
		return CellOf
	case duckdb.TYPE_DATE:
		return timeFormat(func(t time.Time) Cell { return Cell{Text, t.Format(time.DateOnly)} })
	case duckdb.TYPE_TIMESTAMP_TZ:
		return timeFormat(func(t time.Time) Cell { return CellOf(t.In(zone)) })
	case duckdb.TYPE_TIMESTAMP, duckdb.TYPE_TIMESTAMP_S, duckdb.TYPE_TIMESTAMP_MS, duckdb.TYPE_TIMESTAMP_NS:
		return timeFormat(func(t time.Time) Cell { return CellOf(clockIn(t, zone)) })
	}
	return nil
}

// clockIn gives a zoneless time the zone's offset and keeps its digits, even those that the zone skips.
func clockIn(t time.Time, zone *time.Location) time.Time {
	_, offset := time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone).Zone()
	offset -= offset % 60
	return t.Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset))
}

// The driver gives infinite dates and timestamps as times beyond this year, in either direction.
const lastYear = 290_000

func timeFormat(finite func(time.Time) Cell) format {
	return func(value any) Cell {
		switch t := value.(time.Time); {
		case t.Year() > lastYear:
			return Cell{Text, "infinity"}
		case t.Year() < -lastYear:
			return Cell{Text, "-infinity"}
		default:
			return finite(t)
		}
	}
}

func listFormat(item format) format {
	if item == nil {
		return nil
	}
	return func(value any) Cell {
		out := []byte{'['}
		for i, v := range value.([]any) {
			if i > 0 {
				out = append(out, ',')
			}
			out = item.cell(v).AppendJSON(out)
		}
		return Cell{JSON, string(append(out, ']'))}
	}
}

func structFormat(entries []duckdb.StructEntry, zone *time.Location) format {
	names, formats := make([]string, len(entries)), make([]format, len(entries))
	for i, entry := range entries {
		if names[i], formats[i] = entry.Name(), formatOf(entry.Info(), zone); formats[i] == nil {
			return nil
		}
	}
	return func(value any) Cell {
		cells := make([]Cell, len(names))
		for i, name := range names {
			cells[i] = formats[i].cell(value.(map[string]any)[name])
		}
		return Cell{JSON, string(AppendObject(nil, names, cells))}
	}
}

// AppendObject appends a JSON object with these keys and values, in order.
func AppendObject(dst []byte, keys []string, values []Cell) []byte {
	dst = append(dst, '{')
	for i, key := range keys {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = values[i].AppendJSON(append(Cell{Text, key}.AppendJSON(dst), ':'))
	}
	return append(dst, '}')
}

// asText wraps a column's expression so that DuckDB gives text, and returns the format for that text.
func asText(expression string, c resultColumn) (string, format) {
	switch c.id {
	case duckdb.TYPE_VARCHAR: // JSON
		return expression + "::VARCHAR", jsonCell
	case duckdb.TYPE_LIST, duckdb.TYPE_ARRAY, duckdb.TYPE_STRUCT, duckdb.TYPE_MAP, duckdb.TYPE_UNION, duckdb.TYPE_VARIANT:
		return "to_json(" + expression + ")::VARCHAR", jsonCell
	}
	return expression + "::VARCHAR", CellOf
}

var stringOrNonFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|(?i:-?nan|-?inf(?:inity)?)`)

// jsonCell puts JSON on one line, and quotes NaN and Infinity, which DuckDB writes bare.
func jsonCell(value any) Cell {
	text := value.(string)
	var compact bytes.Buffer
	if json.Compact(&compact, []byte(text)) == nil {
		return Cell{JSON, compact.String()}
	}
	quoted := stringOrNonFinite.ReplaceAllStringFunc(text, func(word string) string {
		if word[0] == '"' {
			return word
		}
		return `"` + word + `"`
	})
	if json.Compact(&compact, []byte(quoted)) == nil {
		return Cell{JSON, compact.String()}
	}
	return Cell{Text, text}
}
