package remote

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"tarn/internal/engine"
	"tarn/internal/engine/trinosql"
)

// Column is a column of a result, or a part of a type.
type Column struct {
	Name string
	Type Type
}

// Type is a type of Trino's.
type Type struct {
	Name string
	// Sizes are its precision and scale.
	Sizes []int64
	// Parts are an array's item, a map's key and value, or a row's fields. Athena does not tell them.
	Parts []Column
}

const zonedTime = "timestamp with time zone"

// InUTC gives the instants in an expression of the type the zone UTC. Engines print a time with its zone's name, which
// does not tell the two passes of a repeated hour apart.
func (t Type) InUTC(expression string) string {
	if t.Name == zonedTime {
		return trinosql.InZone(expression, "UTC")
	}
	if t.Name == "array" && len(t.Parts) == 1 {
		if item := t.Parts[0].Type.InUTC("item"); item != "item" {
			return fmt.Sprintf("transform(%s, item -> %s)", expression, item)
		}
	}
	return expression
}

// cellOfJSON reads a value of Trino's protocol. What it cannot read stays as it came.
func (t Type) cellOfJSON(value json.RawMessage, zone *time.Location) engine.Cell {
	switch value[0] {
	case 'n':
		return engine.Cell{}
	case '[', '{':
		return t.nested(value, zone)
	case '"':
		text := string(value[1 : len(value)-1])
		if bytes.IndexByte(value, '\\') >= 0 {
			_ = json.Unmarshal(value, &text) // the page was valid
		}
		if t.Name == "varbinary" {
			if content, err := base64.StdEncoding.DecodeString(text); err == nil {
				return blobCell(content)
			}
		}
		return t.cell(text, zone)
	}
	return t.cell(string(value), zone)
}

func (t Type) nested(value json.RawMessage, zone *time.Location) engine.Cell {
	var (
		items   []json.RawMessage
		entries map[string]json.RawMessage
		keys    []string
		cells   []engine.Cell
	)
	switch {
	case t.Name == "map" && len(t.Parts) == 2 && json.Unmarshal(value, &entries) == nil:
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			keys, cells = append(keys, key), append(cells, t.Parts[1].Type.cellOfJSON(entries[key], zone))
		}
		return engine.Cell{Kind: engine.JSON, Text: string(engine.AppendObject(nil, keys, cells))}
	case len(t.Parts) == 0 || json.Unmarshal(value, &items) != nil:
		return engine.JSONCell(string(value))
	}
	list := []byte{'['}
	for i, item := range items {
		part := t.Parts[min(i, len(t.Parts)-1)]
		keys, cells = append(keys, part.Name), append(cells, part.Type.cellOfJSON(item, zone))
		list = append(cells[i].AppendJSON(list), ',')
	}
	if t.Name == "row" && !slices.Contains(keys, "") {
		return engine.Cell{Kind: engine.JSON, Text: string(engine.AppendObject(nil, keys, cells))}
	}
	return engine.Cell{Kind: engine.JSON, Text: strings.TrimSuffix(string(list), ",") + "]"}
}

// cellOfAthena reads a value of Athena's results, which are all text.
func (t Type) cellOfAthena(text string, zone *time.Location) engine.Cell {
	if t.Name == "varbinary" {
		if content, err := hex.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
			return blobCell(content)
		}
	}
	return t.cell(text, zone)
}

func (t Type) cell(text string, zone *time.Location) engine.Cell {
	switch t.Name {
	case "boolean", "json":
		return engine.JSONCell(text)
	case "tinyint", "smallint", "integer", "bigint":
		return engine.Cell{Kind: engine.Number, Text: text}
	case "decimal":
		if strings.Contains(text, ".") {
			text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
		return engine.Cell{Kind: engine.Number, Text: cmp.Or(text, "0")}
	case "real", "float":
		if f, err := strconv.ParseFloat(text, 32); err == nil {
			return engine.CellOf(float32(f))
		}
	case "double":
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return engine.CellOf(f)
		}
	case "timestamp":
		if clock, err := time.Parse(time.DateTime, text); err == nil {
			return engine.ClockCell(clock, zone)
		}
	case zonedTime:
		if instant, err := parseInstant(text); err == nil {
			return engine.CellOf(instant.In(zone))
		}
	}
	return engine.CellOf(text)
}

var zones sync.Map

func parseInstant(text string) (time.Time, error) {
	cut := max(strings.LastIndexByte(text, ' '), 0)
	clock, name := text[:cut], strings.TrimSpace(text[cut:])
	if strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") {
		return time.Parse(time.DateTime+" -07:00", text)
	}
	zone, known := zones.Load(name)
	if !known {
		loaded, err := time.LoadLocation(name)
		if err != nil {
			return time.Time{}, err
		}
		zone, _ = zones.LoadOrStore(name, loaded)
	}
	return time.ParseInLocation(time.DateTime, clock, zone.(*time.Location))
}

// blobCell spells bytes as DuckDB does.
func blobCell(content []byte) engine.Cell {
	var text []byte
	for _, b := range content {
		if b < ' ' || b > '~' || b == '\\' || b == '\'' || b == '"' {
			text = fmt.Appendf(text, `\x%02X`, b)
		} else {
			text = append(text, b)
		}
	}
	return engine.CellOf(string(text))
}

// FromText is DuckDB's expression for the value of a cell of the type, given one for its text.
func (t Type) FromText(text string) string {
	switch {
	case t.Name == "timestamp": // its cell has an offset, but the digits are the value's
		text = fmt.Sprintf(`regexp_replace(%s, '(Z|[+-]\d\d:\d\d)$', '')`, text)
	case len(t.Parts) > 0:
		text += "::JSON"
	}
	return text + "::" + t.inDuckDB()
}

func (t Type) inDuckDB() string {
	switch t.Name {
	case "boolean", "tinyint", "smallint", "integer", "bigint", "real", "float", "double", "date", "timestamp", zonedTime, "json", "uuid", "varbinary":
		return t.Name
	case "decimal":
		if len(t.Sizes) == 2 && t.Sizes[0] > 0 {
			return fmt.Sprintf("DECIMAL(%d, %d)", t.Sizes[0], t.Sizes[1])
		}
	}
	switch {
	case t.Name == "array" && len(t.Parts) == 1:
		return t.Parts[0].Type.inDuckDB() + "[]"
	case len(t.Parts) > 0:
		return "JSON"
	}
	return "VARCHAR"
}
