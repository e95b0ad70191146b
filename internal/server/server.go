// Package server is the HTTP face: the tracking routes, the API, health and metrics, all on one port.
package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"tarn/internal/app"
	"tarn/internal/collect"
)

// Server serves one node.
type Server struct {
	// URL has the port that was taken, also when any would do.
	URL string
	// Pages, if set before Serve, answers the paths that are no route.
	Pages http.Handler

	node     *app.Node
	listener net.Listener
	tls      *tls.Config
	routes   map[string]route
	metrics  *metrics
	tails    chan struct{}
}

// Listen takes the address. Requests wait until Serve.
func Listen(node *app.Node, settings app.Settings) (s *Server, err error) {
	s = &Server{URL: "http://", node: node, metrics: newMetrics(node), tails: make(chan struct{}, maxTails)}
	if files := settings.TLS; files.Cert != "" {
		pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, fmt.Errorf("read the TLS certificate and key: %w", err)
		}
		s.URL, s.tls = "https://", &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	if s.listener, err = net.Listen("tcp", settings.Listen); err != nil {
		return nil, fmt.Errorf("%w: --listen chooses another address", err)
	}
	s.URL += s.listener.Addr().String()
	s.routes = map[string]route{
		"/healthz": {fasthttp.MethodGet, anyone, "", func(ctx *fasthttp.RequestCtx) { ctx.SuccessString(jsonType, `{"ok":true}`) }},
		"/readyz":  {fasthttp.MethodGet, anyone, "", s.ready},
		"/metrics": {fasthttp.MethodGet, wholeLake, "", s.metrics.handler},
	}
	s.addAPI()
	return s, nil
}

// Serve answers until ctx ends, and then finishes the requests that have begun.
func (s *Server) Serve(ctx context.Context) error {
	var beside sync.WaitGroup
	defer beside.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	beside.Go(func() { s.node.Publish(ctx, s.URL) })
	if s.node.Collector != nil {
		beside.Go(func() { s.node.Probe(ctx, s.URL) })
	}
	return collect.Server{Collector: s.node.Collector, Fallback: s.handle, TLS: s.tls}.Serve(ctx, s.listener)
}

// A route is a path that is not the collector's.
type route struct {
	method string
	access access
	// role is what the node needs for it, or empty.
	role  app.Role
	serve fasthttp.RequestHandler
}

func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	name := string(ctx.Path())
	if rest, ok := strings.CutPrefix(name, "/api/tables/"); ok && rest != "" {
		name = "/api/tables/{table}" + rest[strings.IndexByte(rest+"/", '/'):]
	}
	r, known := s.routes[name]
	if known && strings.HasPrefix(name, "/api/") {
		defer func(start time.Time) { s.metrics.observe(name, ctx.Response.StatusCode(), time.Since(start)) }(time.Now())
	}
	ctx.Response.Header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	switch {
	case !known && s.node.Collector == nil && strings.HasPrefix(name, "/v1/"):
		lacksRole(app.CollectRole).send(ctx)
	case !known && s.Pages != nil && isPage(name):
		s.page(ctx)
	case !known:
		fail(fasthttp.StatusNotFound, "no such route").send(ctx)
	case string(ctx.Method()) != r.method && (!ctx.IsHead() || r.access != anyone):
		ctx.Response.Header.Set(fasthttp.HeaderAllow, r.method)
		fail(fasthttp.StatusMethodNotAllowed, "this route takes "+r.method).send(ctx)
	case r.role != "" && !s.node.Has(r.role):
		lacksRole(r.role).send(ctx)
	default:
		if refused := s.authorize(ctx, r.access); refused != nil {
			refused.send(ctx)
		} else {
			r.serve(ctx)
		}
	}
}

// lacksRole is no 404, after which an SDK would drop its events.
func lacksRole(role app.Role) *failure {
	return fail(fasthttp.StatusServiceUnavailable, fmt.Sprintf("this server does not have the role %s", role))
}

func (s *Server) ready(ctx *fasthttp.RequestCtx) {
	if s.node.Ready() != nil {
		fail(fasthttp.StatusServiceUnavailable, "events cannot be stored now").send(ctx) // the cause is not for strangers
		return
	}
	ctx.SuccessString(jsonType, `{"ok":true}`)
}
