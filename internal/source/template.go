package source

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Column is a value that a path gives to each of a file's rows.
type Column struct {
	Name, Value string
}

// template is a glob in which {name} stands for part of one folder's or file's name, and makes it a column.
type template struct {
	glob    string
	names   []string
	matcher *regexp.Regexp
}

var (
	placeholder = regexp.MustCompile(`\{(\w+)\}`)
	globToken   = regexp.MustCompile(`\{\w+\}|\*\*/?|\*|\?|\[[^]]*\]|\{[^}]*\}|.`)
	// Fixed widths let {yyyy}{mm}{dd} be told apart, and keep other folders out.
	widths = map[string]int{"yyyy": 4, "mm": 2, "dd": 2, "hh": 2}
)

func parseTemplate(path string) template {
	t := template{glob: placeholder.ReplaceAllStringFunc(path, func(token string) string {
		if width := widths[strings.ToLower(strings.Trim(token, "{}"))]; width > 0 {
			return strings.Repeat("[0-9]", width)
		}
		return "*"
	})}
	pattern := globToken.ReplaceAllStringFunc(path, func(token string) string {
		switch name := strings.Trim(token, "{}"); {
		case placeholder.MatchString(token):
			t.names = append(t.names, name)
			if width := widths[strings.ToLower(name)]; width > 0 {
				return "(" + strings.Repeat("[0-9]", width) + ")"
			}
			return "([^/]*?)"
		case strings.HasPrefix(token, "**"):
			return ".*?"
		case token == "*" || len(token) > 1 && token[0] == '{':
			return "[^/]*?"
		case token == "?" || len(token) > 1 && token[0] == '[':
			return "[^/]"
		default:
			return regexp.QuoteMeta(token)
		}
	})
	t.matcher = regexp.MustCompile("^" + pattern + "(?:/|$)")
	return t
}

// HiveNull is the value of a key=value folder that stands for null.
const HiveNull = "__HIVE_DEFAULT_PARTITION__"

// columns are the template's placeholders, then the folders that are named key=value.
func (t template) columns(path, absolute string) (columns []Column) {
	var values []string
	if len(t.names) > 0 {
		values = t.matcher.FindStringSubmatch(path)
	}
	for i := 1; i < len(values); i++ {
		columns = addColumn(columns, t.names[i-1], values[i])
	}
	for folder := range strings.SplitSeq(filepath.Dir(absolute), "/") {
		if key, value, ok := strings.Cut(folder, "="); ok && key != "" && value != HiveNull {
			columns = addColumn(columns, key, value)
		}
	}
	return columns
}

func addColumn(columns []Column, name, value string) []Column {
	if slices.ContainsFunc(columns, func(c Column) bool { return c.Name == name }) {
		return columns
	}
	if unescaped, err := url.PathUnescape(value); err == nil {
		value = unescaped
	}
	return append(columns, Column{Name: strings.ToValidUTF8(name, "\uFFFD"), Value: strings.ToValidUTF8(value, "\uFFFD")})
}
