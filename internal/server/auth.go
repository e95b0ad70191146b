package server

import (
	"context"
	"errors"
	"strings"

	"github.com/valyala/fasthttp"

	"tarn/internal/app"
	"tarn/internal/query"
	"tarn/internal/state"
)

// access is the key that a route needs. Each asks more than the one before.
type access int

const (
	anyone    access = iota
	anyReader        // a read or admin key; the route keeps to its scope
	allApps          // one that is not limited to an app
	wholeLake        // nor to a table
	admin
)

type scopeKey struct{}

// scopeOf is the scope of a request that was authorized.
func scopeOf(ctx context.Context) query.Scope { return ctx.Value(scopeKey{}).(query.Scope) }

func bearer(ctx *fasthttp.RequestCtx) string {
	scheme, token, _ := strings.Cut(string(ctx.Request.Header.Peek(fasthttp.HeaderAuthorization)), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}

func (s *Server) authorize(ctx *fasthttp.RequestCtx, needed access) *failure {
	if needed == anyone {
		return nil
	}
	token := bearer(ctx)
	if token == "" {
		return fail(fasthttp.StatusUnauthorized, "no key: send a read or admin key as Authorization: Bearer KEY")
	}
	scope, err := s.node.Authorize(token)
	switch {
	case errors.Is(err, state.ErrUnknownKey):
		return fail(fasthttp.StatusUnauthorized, err.Error())
	case errors.Is(err, app.ErrWriteKey):
		return fail(fasthttp.StatusForbidden, err.Error())
	case err != nil:
		return fail(fasthttp.StatusServiceUnavailable, "the key cannot be checked now: try again")
	case needed >= admin && !scope.Rejects: // which only an admin key reads
		return fail(fasthttp.StatusForbidden, "this route needs an admin key")
	case needed >= allApps && scope.App != "":
		return fail(fasthttp.StatusForbidden, "this route tells of all apps, and the key is limited to one")
	case needed >= wholeLake && scope.Table != "":
		return fail(fasthttp.StatusForbidden, "this route tells of all tables, and the key is limited to one")
	}
	ctx.SetUserValue(scopeKey{}, scope)
	return nil
}
