// Package web is the face for browsers: pages that are rendered on the server from the same use cases as the API.
// A page registers its routes from its own file, and has a template, a style sheet and a script of the same name.
package web

import (
	"cmp"
	"io"
	"net/http"
	"slices"

	"tarn/internal/app"
)

// A section is an entry of the navigation.
type section struct {
	Name, Path, Icon string
	Order            int
	// Needs hides it from lesser keys.
	Needs app.Access
}

type route struct {
	pattern string
	needs   app.Access
	serve   func(*visit) error
}

var (
	sections []section
	routes   []route
)

func addSection(s section) {
	sections = append(sections, s)
	slices.SortFunc(sections, func(a, b section) int { return cmp.Compare(a.Order, b.Order) })
}

// handle takes a pattern of http.ServeMux. Whatever changes the lake is a POST that needs app.Admin.
func handle(pattern string, needs app.Access, serve func(*visit) error) {
	routes = append(routes, route{pattern, needs, serve})
}

func init() {
	handle("GET /{$}", app.AnyReader, func(v *visit) error { return v.redirect(v.sections()[0].Path, "") })
	handle("/", app.AnyReader, func(*visit) error {
		return &app.Refusal{Cause: app.Unknown, Message: "there is no page at this address"}
	})
}

// New serves the pages of a node that has the query role, as a server.Server's Pages.
func New(node *app.Node) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /static/{version}/{name...}", serveStatic)
	for _, route := range routes {
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			v := &visit{Request: r, Node: node, w: w}
			err := v.admit(route.needs)
			if err == nil {
				err = route.serve(v)
			}
			if err != nil {
				v.fail(err)
			}
		})
	}
	return withPolicy(http.NewCrossOriginProtection().Handler(withLongQueries(mux)))
}

var policy = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Referrer-Policy":              "strict-origin", // addresses hold queries and users' values
	"Cache-Control":                "no-store",
}

// withPolicy lets other sites link to a page and no more. SameSite alone would admit other ports and subdomains.
func withPolicy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range policy {
			w.Header().Set(name, value)
		}
		if site := r.Header.Get("Sec-Fetch-Site"); (site == "cross-site" || site == "same-site") && r.Header.Get("Sec-Fetch-Dest") != "document" {
			http.Error(w, "another site may only link to these pages", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// withLongQueries takes a POST for the GET that it stands for, where the query would not fit in a request's headers.
func withLongQueries(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && r.Header.Get("Tarn-Method") == http.MethodGet {
			query, _ := io.ReadAll(r.Body) // the server has it in memory
			r = r.Clone(r.Context())
			r.Method, r.URL.RawQuery = http.MethodGet, string(query)
		}
		next.ServeHTTP(w, r)
	})
}
