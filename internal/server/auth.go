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

type access = app.Access

const (
	anyone    = app.Anyone
	anyReader = app.AnyReader
	allApps   = app.AllApps
	wholeLake = app.WholeLake
	admin     = app.Admin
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
	}
	if err := needed.Check(scope); err != nil {
		return failureOf(err)
	}
	ctx.SetUserValue(scopeKey{}, scope)
	return nil
}
