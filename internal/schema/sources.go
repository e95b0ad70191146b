package schema

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

// Source is a folder or an S3 prefix whose files are loaded as they come.
type Source struct {
	Name  string `json:"name"`
	Table string `json:"table"`
	Path  string `json:"path"`
	// Every is the time between polls, and Settle how long a file must be unchanged to count as finished.
	Every  string `json:"every"`
	Settle string `json:"settle"`
	// Changed is what to do with a loaded file that has other content: report, replace or append.
	Changed string `json:"changed"`

	// The rest are the reading options of a load.
	TimeFormat    string   `json:"time_format,omitempty"`
	InputTimezone string   `json:"input_timezone,omitempty"`
	Encoding      string   `json:"encoding,omitempty"`
	Columns       []string `json:"columns,omitempty"`
	Header        int      `json:"header,omitempty"`
	Decimal       string   `json:"decimal,omitempty"`
	As            string   `json:"as,omitempty"`
	AppID         string   `json:"app_id,omitempty"`
}

// SourceEntry is one source in a definitions file.
type SourceEntry struct {
	Source
	Line int
}

var sourceName = regexp.MustCompile(`^\w[\w.-]*$`)

func (d *Definitions) readSource(key, body *yaml.Node) error {
	if !sourceName.MatchString(key.Value) {
		return fmt.Errorf("%q cannot name a source: use letters, digits, _ and -", key.Value)
	}
	s := Source{Name: key.Value, Every: "1m", Settle: "30s", Changed: "report"}
	text := func(value *string, choices ...string) nodeReader {
		return func(n *yaml.Node) (err error) {
			if *value, err = readText(n); err == nil && choices != nil && !slices.Contains(choices, *value) {
				return NotFound("choice", *value, choices)
			}
			return err
		}
	}
	err := readKeys(body, map[string]nodeReader{
		"table": text(&s.Table), "path": text(&s.Path), "every": text(&s.Every), "settle": text(&s.Settle),
		"changed":     text(&s.Changed, "report", "replace", "append"),
		"time_format": text(&s.TimeFormat), "input_timezone": text(&s.InputTimezone), "encoding": text(&s.Encoding),
		"decimal": text(&s.Decimal, "point", "comma", "none"), "as": text(&s.As), "app_id": text(&s.AppID),
		"columns": listInto(&s.Columns),
		"header": func(n *yaml.Node) (err error) {
			if s.Header, err = strconv.Atoi(n.Value); err != nil || s.Header < 1 {
				return errors.New("expected the number of the line that names the columns")
			}
			return nil
		},
	})
	if err != nil {
		return err
	}
	if s.Table == "" || s.Path == "" {
		return fmt.Errorf("the source %s needs a table and a path", s.Name)
	}
	s.Table, err = TableName(s.Table)
	d.Sources = append(d.Sources, SourceEntry{s, key.Line})
	return err
}
