package collect

import (
	"bytes"

	"github.com/valyala/fasthttp"

	"tarn/internal/schema"
)

const jsonType = "application/json"

// A route is what a path asks for.
type route struct {
	method string
	serve  func(*Collector, *fasthttp.RequestCtx, route) *refusal
	kind   string
	pixel  bool
	table  []byte
}

var fixedRoutes = func() map[string]route {
	post := func(kind string) route {
		return route{method: fasthttp.MethodPost, serve: (*Collector).serveEvents, kind: kind}
	}
	sourceConfig := route{method: fasthttp.MethodGet, serve: (*Collector).serveSourceConfig}
	routes := map[string]route{
		"/v1/import":       post(Batch), // older server SDKs
		"/beacon/v1/batch": post(Batch), // RudderStack's beacons
		"/v1/m":            {method: fasthttp.MethodPost, serve: (*Collector).serveSDKMetrics},
		"/sourceConfig":    sourceConfig,
		"/tarn.js":         {method: fasthttp.MethodGet, serve: (*Collector).serveTracker},
		"/v1/id":           {method: fasthttp.MethodGet, serve: (*Collector).serveID},
		"/v1/opt-out":      {method: fasthttp.MethodPost, serve: (*Collector).serveOptOut},
	}
	for _, kind := range []string{"track", "identify", "page", "screen", "group", "alias", Batch} {
		routes["/v1/"+kind], routes["/v1/"+kind[:1]] = post(kind), post(kind)
		if kind != Batch {
			routes["/v1/pixel/"+kind] = route{method: fasthttp.MethodGet, serve: (*Collector).servePixel, kind: kind, pixel: true}
		}
	}
	return routes
}()

func findRoute(path []byte) (route, bool) {
	path = bytes.TrimSuffix(path, []byte("/")) // never a redirect, which the JavaScript SDKs take for success
	if r, ok := fixedRoutes[string(path)]; ok {
		return r, true
	}
	if table, ok := bytes.CutPrefix(path, []byte("/v1/tables/")); ok {
		return route{method: fasthttp.MethodPost, serve: (*Collector).serveEvents, kind: Rows, table: table}, true
	}
	_, ok := settingsToken(path)
	return route{method: fasthttp.MethodGet, serve: (*Collector).serveSettings}, ok
}

func (r route) read(ctx *fasthttp.RequestCtx, body *buffer) *refusal {
	switch {
	case r.pixel:
		return body.readPixel(ctx.QueryArgs())
	case r.kind == Batch || r.kind == Rows:
		return body.readBody(ctx, schema.MaxBodyBytes)
	default:
		return body.readBody(ctx, schema.MaxEventBytes)
	}
}

// Handle answers a request for a tracking route, and reports whether it was one. It needs a Server's settings.
func (c *Collector) Handle(ctx *fasthttp.RequestCtx) bool {
	r, ok := findRoute(ctx.Path())
	if !ok {
		return false
	}
	allowOrigin(ctx)
	refused := wrongMethod
	switch string(ctx.Method()) {
	case r.method:
		refused = r.serve(c, ctx, r)
	case fasthttp.MethodOptions:
		refused = nil
		ctx.Response.Header.Set(fasthttp.HeaderAccessControlAllowMethods, r.method)
		ctx.Response.Header.SetBytesV(fasthttp.HeaderAccessControlAllowHeaders, ctx.Request.Header.Peek(fasthttp.HeaderAccessControlRequestHeaders))
		ctx.Response.Header.Set(fasthttp.HeaderAccessControlMaxAge, "86400")
	default:
		ctx.Response.Header.Set(fasthttp.HeaderAllow, r.method+", "+fasthttp.MethodOptions)
	}
	if refused != nil {
		c.Counters.count(refused)
		discardBody(ctx)
		refused.send(ctx)
	}
	return true
}

// allowOrigin lets any page send. It names the origin because beacons carry credentials, which rule out "*".
// That gives nothing away: only the identity service reads a cookie, and not for another site.
func allowOrigin(ctx *fasthttp.RequestCtx) {
	if origin := ctx.Request.Header.Peek(fasthttp.HeaderOrigin); len(origin) > 0 {
		ctx.Response.Header.SetBytesV(fasthttp.HeaderAccessControlAllowOrigin, origin)
		ctx.Response.Header.Set(fasthttp.HeaderAccessControlAllowCredentials, "true")
		ctx.Response.Header.Set(fasthttp.HeaderVary, fasthttp.HeaderOrigin)
	}
}

var success = []byte(`{"success":true}`)

func (c *Collector) serveEvents(ctx *fasthttp.RequestCtx, r route) *refusal {
	refused := c.take(ctx, r)
	if refused == nil {
		ctx.Success(jsonType, success)
	}
	return refused
}

// serveSDKMetrics drops what the browser SDK reports about itself. It carries no key and no events.
func (c *Collector) serveSDKMetrics(ctx *fasthttp.RequestCtx, _ route) *refusal {
	ctx.Success(jsonType, success)
	return nil
}
