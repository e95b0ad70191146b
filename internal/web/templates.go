package web

import (
	"bytes"
	"fmt"
	"html/template"
	"io/fs"
	"math"
	"net/url"
	"path"
	"reflect"
	"strings"
	"sync"
	"time"

	"tarn/internal/web/format"
)

// A templateSet is a page's file with the shared ones. It renders for one visit at a time, which its functions
// refer to: a clone for each request would be escaped anew.
type templateSet struct {
	mu     sync.Mutex
	parsed *template.Template
	visit  *visit
}

func listTemplates() map[string]*templateSet {
	sets := map[string]*templateSet{}
	names, _ := fs.Glob(files, "templates/*.html")
	for _, name := range names {
		sets[strings.TrimSuffix(path.Base(name), ".html")] = &templateSet{}
	}
	return sets
}

func execute(v *visit, page, name string, data any) (_ []byte, err error) {
	s := templateSets()[page]
	if s == nil {
		return nil, fmt.Errorf("there is no templates/%s.html", page)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.parsed == nil {
		if s.parsed, err = template.New("").Funcs(s.functions()).ParseFS(files, "templates/_*.html", "templates/"+page+".html"); err != nil {
			return nil, err
		}
	}
	s.visit = v
	defer func() { s.visit = nil }()
	var html bytes.Buffer
	err = s.parsed.ExecuteTemplate(&html, name, data)
	return html.Bytes(), err
}

func (s *templateSet) functions() template.FuncMap {
	return template.FuncMap{
		"admin": func() bool { return s.visit.Admin() },
		"here":  func(pairs ...any) string { return withQuery(s.visit.URL.Path, s.visit.URL.Query(), pairs) },
		"link":  link,
		"icon":  s.icon,
		"args":  args,

		"number":   ofNumber(format.Number),
		"compact":  ofNumber(format.Compact),
		"percent":  ofNumber(format.Percent),
		"change":   ofNumber(format.Change),
		"bytes":    ofNumber(format.Bytes),
		"bar":      ofNumber(bar),
		"heat":     ofNumber(func(share float64) string { return fmt.Sprint("heat-", math.Ceil(9*clamp(share))) }),
		"plural":   func(n any, noun string) string { return format.Plural(float(n), noun) },
		"share":    func(part, whole any) float64 { return float(part) / float(whole) },
		"rest":     func(share float64) float64 { return 1 - clamp(share) },
		"clip":     format.Clip,
		"sentence": format.Sentence,
		"words":    func(name any) string { return format.Sentence(strings.ReplaceAll(fmt.Sprint(name), "_", " ")) },
		"duration": format.Duration,
		"ago":      format.Ago,
		"day":      func(t time.Time) string { return t.Format(format.Day) },
		"clock":    func(t time.Time) string { return t.Format(format.Clock) },
	}
}

func (s *templateSet) icon(name string) (template.HTML, error) {
	var svg strings.Builder
	svg.WriteString(`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true">`)
	err := s.parsed.ExecuteTemplate(&svg, "icon-"+name, nil)
	return template.HTML(svg.String() + "</svg>"), err
}

// link makes an address from a path and pairs of a name and a value, or a list of them. Empty values are left out.
func link(path string, pairs ...any) string { return withQuery(path, url.Values{}, pairs) }

func withQuery(path string, query url.Values, pairs []any) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		name := fmt.Sprint(pairs[i])
		if list, ok := pairs[i+1].([]string); ok {
			query[name] = list
		} else if value := fmt.Sprint(pairs[i+1]); value != "" {
			query.Set(name, value)
		} else {
			query.Del(name)
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

func args(pairs ...any) map[string]any {
	named := map[string]any{}
	for i := 0; i+1 < len(pairs); i += 2 {
		named[fmt.Sprint(pairs[i])] = pairs[i+1]
	}
	return named
}

// ofNumber lets a template pass any kind of number, or a pointer to one.
func ofNumber[T any](f func(float64) T) func(any) T { return func(n any) T { return f(float(n)) } }

func float(n any) float64 {
	if value := reflect.Indirect(reflect.ValueOf(n)); value.IsValid() {
		return value.Convert(reflect.TypeFor[float64]()).Float()
	}
	return math.NaN()
}

func clamp(share float64) float64 {
	if math.IsNaN(share) {
		return 0
	}
	return min(max(share, 0), 1)
}

// bar is SVG because the policy forbids a style attribute.
func bar(share float64) template.HTML {
	return template.HTML(fmt.Sprintf(`<svg class="bar" aria-hidden="true"><rect width="%.1f%%" height="100%%" rx="3"/></svg>`, 100*clamp(share)))
}
