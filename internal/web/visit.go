package web

import (
	"encoding/json"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/server"
	"tarn/internal/state"
)

// A visit is one request, with the key that its session stands for.
type visit struct {
	*http.Request
	Node  *app.Node
	Key   state.Key
	Scope query.Scope

	w http.ResponseWriter
}

// Admin reports whether the visitor may change the lake.
func (v *visit) Admin() bool { return v.may(app.Admin) }

func (v *visit) may(needs app.Access) bool { return v.Key.ID != "" && needs.Check(v.Scope) == nil }

func (v *visit) sections() []section {
	return slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return !v.may(s.Needs) })
}

// scripted reports whether frame.js asks, and wantsPart whether it will show the answer inside a page that it has.
func (v *visit) scripted() bool  { return v.Header.Get("Tarn-Wants") != "" }
func (v *visit) wantsPart() bool { return v.Header.Get("Tarn-Wants") == "part" }

// A layout is what surrounds a page's own data.
type layout struct {
	Title, Theme, Current string
	Key                   state.Key
	Sections              []section
	Assets                *assets
	Data                  any
}

// page answers with the template "main" of templates/NAME.html, inside the layout.
func (v *visit) page(name, title string, data any) error {
	return v.pageWithStatus(http.StatusOK, name, title, data)
}

func (v *visit) pageWithStatus(status int, name, title string, data any) error {
	first, _, _ := strings.Cut(strings.TrimPrefix(v.URL.Path, "/"), "/")
	l := layout{Title: title, Current: "/" + first, Key: v.Key, Sections: v.sections(), Assets: staticAssets(), Data: data}
	if theme, err := v.Cookie("tarn_theme"); err == nil {
		l.Theme = theme.Value
	}
	return v.render(status, name, "layout", l)
}

// fragment answers with one template of templates/NAME.html.
func (v *visit) fragment(name, template string, data any) error {
	return v.render(http.StatusOK, name, template, data)
}

func (v *visit) render(status int, name, template string, data any) error {
	html, err := execute(v, name, template, data)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, err = v.w.Write(html)
	return err
}

// redirect leads to another page of this site, where the note appears for a moment.
func (v *visit) redirect(to, note string) error {
	if !isLocal(to) {
		to = "/"
	}
	if !v.scripted() {
		http.Redirect(v.w, v.Request, to, http.StatusSeeOther)
		return nil
	}
	// A script cannot read the headers of a real redirect, nor follow one to a long address.
	return v.json(struct {
		Location string `json:"location"`
		Note     string `json:"note"`
	}{to, note})
}

// isLocal knows that browsers read a backslash as a slash, and drop tabs and line breaks.
func isLocal(address string) bool {
	path, _, _ := strings.Cut(address, "?")
	return strings.HasPrefix(path, "/") && !strings.HasPrefix(path, "//") && !strings.Contains(path, `\`) && !strings.ContainsFunc(address, unicode.IsControl)
}

// A suggestion is an entry of the list under an input that has data-suggest.
type suggestion struct {
	Value string `json:"value"`
	Note  string `json:"note"`
}

func (v *visit) suggest(all []suggestion) error { return v.json(append([]suggestion{}, all...)) }

func (v *visit) json(value any) error {
	v.w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(v.w).Encode(value)
}

var downloadTypes = map[string]string{".csv": "text/csv; charset=utf-8", ".jsonl": "application/jsonl"}

// download has the browser save a worker's reply as a file.
func (v *visit) download(name string, reply *app.Reply) {
	v.w.Header().Set("Content-Type", downloadTypes[path.Ext(name)])
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	server.SendReply(v.Context(), reply)
}

// secure reports whether the browser uses HTTPS, which may end at a proxy.
func (v *visit) secure() bool {
	return v.TLS != nil || v.Header.Get("X-Forwarded-Proto") == "https" ||
		strings.HasPrefix(v.Header.Get("Origin"), "https://") || v.Referer() == "https://"+v.Host+"/"
}
