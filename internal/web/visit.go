package web

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/server"
	"tarn/internal/state"
	"tarn/internal/web/format"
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

var downloadTypes = map[string]string{".csv": "text/csv; charset=utf-8", ".json": "application/json", ".jsonl": "application/jsonl"}

// download has the browser save a file. It closes the body.
func (v *visit) download(name string, body io.ReadCloser) error {
	v.w.Header().Set("Content-Type", cmp.Or(downloadTypes[path.Ext(name)], "application/octet-stream"))
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	if reply, ok := body.(*app.Reply); ok {
		server.SendReply(v.Context(), reply)
		return nil
	}
	_, err := io.Copy(v.w, body)
	return errors.Join(err, body.Close())
}

func invalid(format string, values ...any) error {
	return &app.Refusal{Cause: app.Invalid, Message: fmt.Sprintf(format, values...)}
}

// explain is what a visitor may be told of an error.
func (v *visit) explain(err error) string {
	_, message := v.judge(err)
	return message
}

func (v *visit) judge(err error) (status int, message string) {
	if v.Context().Err() != nil { // the visitor has moved on, which is nothing to log
		err = invalid("the request was cancelled")
	}
	status, message = server.StatusOf(err)
	return status, format.Sentence(message)
}

// A trouble is the data of the error page.
type trouble struct{ Title, Advice, Message string }

var troubles = map[int]trouble{
	http.StatusBadRequest:          {Title: "That did not work", Advice: "Go back and change what you asked for."},
	http.StatusForbidden:           {Title: "Your key does not allow this", Advice: "Sign out, and sign in with a key that has more rights."},
	http.StatusNotFound:            {Title: "Not found", Advice: "It may have been renamed or removed. Check the address, or pick a page from the menu."},
	http.StatusUnprocessableEntity: {Title: "That is too much at once", Advice: "Ask for a shorter range or fewer rows."},
	http.StatusTooManyRequests:     {Title: "The server is busy", Advice: "Try again in a moment."},
	http.StatusGatewayTimeout:      {Title: "That took too long", Advice: "Ask for a shorter range, or try again."},
	http.StatusInternalServerError: {Title: "Something went wrong", Advice: "Try again. If it goes on, tell whoever runs this server."},
}

func (v *visit) fail(err error) {
	if errors.Is(err, state.ErrUnknownPass) {
		v.askToSignIn()
		return
	}
	status, message := v.judge(err)
	t := troubles[status]
	t.Message = message
	if v.wantsPart() || v.scripted() && v.Method == http.MethodPost || v.pageWithStatus(status, "error", t.Title, t) != nil {
		http.Error(v.w, message, status)
	}
}

func (v *visit) askToSignIn() {
	switch {
	case v.scripted() || v.Method != http.MethodGet:
		http.Error(v.w, "You are signed out. Reload the page to sign in.", http.StatusUnauthorized)
	case v.URL.Path == "/":
		_ = v.redirect(signInPath, "")
	default:
		_ = v.redirect(signInPath+"?next="+url.QueryEscape(v.URL.RequestURI()), "")
	}
}
