package server

import (
	"context"
	"strings"

	"github.com/valyala/fasthttp"

	"tarn/internal/app"
	"tarn/internal/query"
)

// isPage leaves programs their JSON answers for a route that does not exist.
func isPage(path string) bool {
	return !strings.HasPrefix(path, "/api/") && !strings.HasPrefix(path, "/v1/")
}

func (s *Server) page(request *fasthttp.RequestCtx) {
	if !s.node.Has(app.QueryRole) {
		lacksRole(app.QueryRole).send(request)
		return
	}
	request.SetUserValue(scopeKey{}, query.Scope{}) // the pages find theirs by the session
	adapt(s.Pages)(request)
}

// SendReply makes a worker's reply the body of a page's answer. It is streamed after the handler has returned, and closed.
func SendReply(ctx context.Context, reply *app.Reply) { exchangeOf(ctx).reply = reply }

// StatusOf gives an error's HTTP status and what a client may be told. It logs the server's own faults.
func StatusOf(err error) (status int, message string) {
	f := failureOf(err)
	return f.status, f.Message
}
