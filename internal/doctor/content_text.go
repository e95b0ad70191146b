package doctor

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/valyala/fastjson"

	"tarn/internal/schema"
)

// wrappedStart is a list of records as CloudTrail wraps it.
var wrappedStart = regexp.MustCompile(`^\{\s*"Records"\s*:\s*\[`)

// readJSON reads records until the input ends or breaks off, which the budget makes it do.
func (c *content) readJSON(start []byte) error {
	opening := 0
	if start[0] == '[' {
		opening = 1
	} else if wrappedStart.Match(start) {
		opening = 3
	}
	decoder := json.NewDecoder(bytes.NewReader(start))
	for range opening {
		if _, err := decoder.Token(); err != nil {
			return err
		}
	}
	reader := jsonReader{content: c, names: map[string]string{}}
	var raw json.RawMessage
	for first := true; decoder.More(); first = false {
		err := decoder.Decode(&raw)
		if err == nil {
			err = reader.readRecord(raw)
		}
		if err != nil && first {
			return err
		} else if err != nil {
			break
		}
	}
	return nil
}

type jsonReader struct {
	*content
	parser fastjson.Parser
	// names has the column of each path of keys.
	names map[string]string
	path  []byte
	// The record's columns and their values.
	columns []string
	values  []*fastjson.Value
}

func (r *jsonReader) readRecord(raw []byte) error {
	record, err := r.parser.ParseBytes(raw)
	if err != nil {
		return err
	}
	r.columns, r.values = r.columns[:0], r.values[:0]
	r.visit(record.GetObject())
	at := slices.Index(r.columns, r.timeColumn)
	if r.timeColumn == "" {
		at = r.chooseTime(r.columns, func(i int) bool { return isTime(r.values[i].GetStringBytes()) })
	}
	switch {
	case at < 0:
	case r.values[at].Type() == fastjson.TypeString:
		r.addTime(r.values[at].GetStringBytes())
	default:
		r.addTime(r.values[at].MarshalTo(nil))
	}
	return nil
}

var jsonTypes = map[fastjson.Type]string{
	fastjson.TypeNumber: number, fastjson.TypeString: text, fastjson.TypeTrue: boolean, fastjson.TypeFalse: boolean,
	fastjson.TypeArray: list, fastjson.TypeObject: object,
}

func (r *jsonReader) visit(o *fastjson.Object) {
	parent := len(r.path)
	o.Visit(func(key []byte, value *fastjson.Value) {
		r.path = append(r.path[:parent], key...)
		name, known := r.names[string(r.path)]
		if !known && len(r.names) >= schema.MaxColumns {
			return
		} else if !known {
			name = schema.ColumnName(string(r.path))
			r.names[string(r.path)] = name
		}
		r.addType(name, jsonTypes[value.Type()])
		r.columns, r.values = append(r.columns, name), append(r.values, value)
		if value.Type() == fastjson.TypeObject {
			r.path = append(r.path, '.')
			r.visit(value.GetObject())
		}
	})
	r.path = r.path[:parent]
}

var csvNumber = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func (c *content) readCSV(start []byte) error {
	firstLine, _, _ := bytes.Cut(start, []byte("\n"))
	reader := csv.NewReader(bytes.NewReader(start))
	reader.LazyQuotes, reader.FieldsPerRecord = true, -1
	reader.Comma = slices.MaxFunc([]rune(",;\t|"), func(a, b rune) int {
		return bytes.Count(firstLine, []byte{byte(a)}) - bytes.Count(firstLine, []byte{byte(b)})
	})
	columns, err := reader.Read()
	if err != nil {
		return err
	}
	for i, name := range columns {
		if csvNumber.MatchString(name) || isTime([]byte(name)) {
			return errors.New("its first line is no header")
		}
		columns[i] = schema.ColumnName(name)
	}
	numbers, texts, at := make([]int, len(columns)), make([]int, len(columns)), -1
	for {
		row, err := reader.Read()
		if err != nil {
			break
		} else if len(row) != len(columns) {
			continue
		}
		if at < 0 {
			at = c.chooseTime(columns, func(i int) bool { return isTime([]byte(row[i])) })
		}
		for i, value := range row {
			switch value = strings.TrimSpace(value); {
			case csvNumber.MatchString(value):
				numbers[i]++
			case !slices.Contains([]string{"", "NA", "N/A", "#N/A", "null", "NULL", "NaN", `\N`}, value):
				texts[i]++
			}
			if i == at {
				c.addTime([]byte(value))
			}
		}
	}
	// CSV has no types. A file with both kinds of value, such as postcodes, says nothing against another.
	for i, name := range columns {
		switch c.addType(name, ""); {
		case texts[i] == 0 && numbers[i] > 0:
			c.addType(name, number)
		case numbers[i] == 0 && texts[i] > 0:
			c.addType(name, text)
		}
	}
	return nil
}
