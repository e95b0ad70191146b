package server

import (
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/valyala/fasthttp"

	"tarn/internal/app"
	"tarn/internal/rawjson"
)

const jsonType = "application/json"

// A failure is an answer other than 200.
type failure struct {
	status  int
	Message string `json:"error"`
}

func fail(status int, message string) *failure { return &failure{status, message} }

func (f *failure) Error() string { return f.Message }

// GetStatus implements huma.StatusError.
func (f *failure) GetStatus() int { return f.status }

// GetHeaders implements huma.HeadersError.
func (f *failure) GetHeaders() http.Header {
	switch f.status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

func (f *failure) send(ctx *fasthttp.RequestCtx) {
	for name, values := range f.GetHeaders() {
		ctx.Response.Header.Set(name, values[0])
	}
	ctx.SetStatusCode(f.status)
	ctx.SetContentType(jsonType)
	ctx.SetBody(f.body())
}

func (f *failure) body() []byte {
	return append(rawjson.AppendText([]byte(`{"error":`), f.Message), "}\n"...)
}

var statuses = map[app.Cause]int{
	app.Invalid: http.StatusBadRequest, app.Unknown: http.StatusNotFound, app.Forbidden: http.StatusForbidden,
	app.OverLimit: http.StatusUnprocessableEntity, app.TimedOut: http.StatusGatewayTimeout, app.Busy: http.StatusTooManyRequests,
}

// failureOf keeps the server's own faults, which name its files, for the log.
func failureOf(err error) *failure {
	r := app.RefusalOf(err, app.Broken)
	if status, ok := statuses[r.Cause]; ok {
		return fail(status, r.Message)
	}
	slog.Error("a request failed", "error", err)
	if r.Cause == app.Unavailable {
		return fail(http.StatusServiceUnavailable, "the lake's storage does not answer: try again later")
	}
	return fail(http.StatusInternalServerError, "internal error: the server's log has the cause")
}

// This is huma's way to give its own errors another shape.
func init() {
	huma.NewError = func(status int, message string, details ...error) huma.StatusError {
		parts := []string{message}
		for _, detail := range details {
			if d, ok := errors.AsType[*huma.ErrorDetail](detail); ok {
				parts = append(parts, d.Location+": "+d.Message)
			}
		}
		if status == http.StatusUnprocessableEntity { // kept for queries over a limit
			status = http.StatusBadRequest
		}
		return fail(status, strings.Join(parts, "; "))
	}
}
