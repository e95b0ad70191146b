package server

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
	"github.com/valyala/fasthttp/fasthttpadaptor"

	"tarn/internal/app"
)

// guardedCells is a header, or a trailer if the answer is streamed.
const guardedCells = "Tarn-Guarded-Cells"

// pieceTimeout is how long a client may take to accept the next part of a streamed answer.
const pieceTimeout = 30 * time.Second

// An exchange carries a worker's reply past huma, which can neither break an answer off nor add trailers here.
type exchange struct {
	reply *app.Reply
	// guards is set if the reply keeps cells from being formulas.
	guards bool
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange { return ctx.Value(exchangeKey{}).(*exchange) }

// encoded is an answer that a worker has written.
type encoded struct {
	Type string `header:"Content-Type"`
	Body []byte
}

// adapt runs a handler in a context that ends when the client leaves.
func adapt(handler http.Handler) fasthttp.RequestHandler {
	serve := fasthttpadaptor.NewFastHTTPHandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The address lies in a buffer that the next request overwrites, and a table's name from it is kept in caches.
		r.URL.Path, r.URL.RawPath, r.URL.RawQuery = strings.Clone(r.URL.Path), strings.Clone(r.URL.RawPath), strings.Clone(r.URL.RawQuery)
		handler.ServeHTTP(w, r.WithContext(r.Context().Value(exchangeKey{}).(context.Context)))
	})
	return func(request *fasthttp.RequestCtx) {
		// fasthttp's own context ends as soon as a drain begins, and is reused after the request.
		x := &exchange{}
		ctx := context.WithValue(context.WithValue(context.Background(), scopeKey{}, scopeOf(request)), exchangeKey{}, x)
		ctx, stop := whileConnected(ctx, request.Conn())
		request.SetUserValue(exchangeKey{}, ctx)
		serve(request)
		if x.reply == nil {
			stop()
		} else {
			x.send(request, stop)
		}
	}
}

func (x *exchange) send(request *fasthttp.RequestCtx, stop func()) {
	header := &request.Response.Header
	count := func() {
		if x.guards {
			header.Set(guardedCells, strconv.FormatInt(x.reply.GuardedCells(), 10))
		}
	}
	if answer, whole := x.reply.Whole(); whole {
		stop()
		count()
		request.Response.SetBodyRaw(answer)
		return
	}
	if x.guards {
		_ = header.SetTrailer(guardedCells) // it refuses only the names that HTTP reserves
	}
	request.SetBodyStream(&streamedBody{reply: x.reply, conn: request.Conn(), ended: count, stop: stop}, -1)
}

// streamedBody ends a failed answer with a line that says why, and then breaks the connection off, so that no client
// takes it for whole.
type streamedBody struct {
	reply       *app.Reply
	conn        net.Conn
	ended, stop func()
	failure     error
}

func (b *streamedBody) Read(p []byte) (int, error) {
	if b.failure != nil {
		return 0, b.failure
	}
	n, err := b.reply.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		b.ended()
		return n, err
	case err != nil:
		b.failure, n = err, copy(p, append([]byte("\n"), failureOf(err).body()...))
	}
	return n, b.conn.SetWriteDeadline(time.Now().Add(pieceTimeout))
}

func (b *streamedBody) Close() error {
	b.stop()
	return b.reply.Close()
}
