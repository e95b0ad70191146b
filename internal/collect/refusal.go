package collect

import (
	"fmt"

	"github.com/valyala/fasthttp"

	"tarn/internal/rawjson"
	"tarn/internal/schema"
)

// A refusal is an answer other than 200.
type refusal struct {
	status int
	reason string
}

var (
	noKey      = &refusal{fasthttp.StatusUnauthorized, "no write key: send it as the Basic user name, or as writeKey in the body or the query"}
	unknownKey = &refusal{fasthttp.StatusUnauthorized, "unknown or revoked write key"}
	secretKey  = &refusal{fasthttp.StatusUnauthorized, "this is not a write key: make one with tarn key create --role write"}
	wrongTable = &refusal{fasthttp.StatusForbidden, "this key is not for that table: make one with tarn key create --role write --table NAME"}

	notFound    = &refusal{fasthttp.StatusNotFound, "no such route"}
	wrongMethod = &refusal{fasthttp.StatusMethodNotAllowed, "this route does not take that method"}
	malformed   = &refusal{fasthttp.StatusBadRequest, "the request is cut short, or its HTTP or gzip is not valid"}
	badPixel    = &refusal{fasthttp.StatusBadRequest, "the parameter data is not base64"}
	badEncoding = &refusal{fasthttp.StatusUnsupportedMediaType, "the only Content-Encoding is gzip"}
	tooSlow     = &refusal{fasthttp.StatusRequestTimeout, "the request took too long to arrive"}
	longHeaders = &refusal{fasthttp.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("the URL and headers are over %d bytes", schema.MaxHeaderBytes)}

	overloaded      = &refusal{fasthttp.StatusTooManyRequests, "too many requests are waiting: try again"}
	unavailable     = &refusal{fasthttp.StatusServiceUnavailable, "events cannot be stored now: try again"}
	keysUnavailable = &refusal{fasthttp.StatusServiceUnavailable, "the key cannot be checked now: try again"}
	internalError   = &refusal{fasthttp.StatusInternalServerError, "internal error"}
)

func tooLarge(limit int) *refusal {
	return &refusal{fasthttp.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over this route's limit of %d bytes, as sent or decompressed", limit)}
}

func (r *refusal) send(ctx *fasthttp.RequestCtx) {
	ctx.SetStatusCode(r.status)
	if r.status == fasthttp.StatusTooManyRequests || r.status == fasthttp.StatusServiceUnavailable {
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, "1")
		ctx.Response.Header.Set(fasthttp.HeaderAccessControlExposeHeaders, fasthttp.HeaderRetryAfter)
	}
	ctx.SetContentType(jsonType)
	ctx.SetBody(append(rawjson.AppendText([]byte(`{"success":false,"error":`), r.reason), '}'))
}

func (c *Counters) count(r *refusal) {
	switch r.status {
	case fasthttp.StatusUnauthorized, fasthttp.StatusForbidden:
		c.Unauthorized.Add(1)
	case fasthttp.StatusRequestEntityTooLarge:
		c.TooLarge.Add(1)
	case fasthttp.StatusTooManyRequests:
		c.Overloaded.Add(1)
	case fasthttp.StatusServiceUnavailable:
		c.Unavailable.Add(1)
	default:
		c.Malformed.Add(1)
	}
}
