package collect

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime/debug"
	"time"

	"github.com/valyala/fasthttp"

	"tarn/internal/schema"
)

const (
	// clientTimeout is how long a client may take to send a request, or to accept an answer.
	clientTimeout = 30 * time.Second
	// idleTimeout outlasts the minute for which load balancers usually keep a connection.
	idleTimeout = 75 * time.Second
	// drainTimeout ends a drain before the 30 seconds after which supervisors usually kill.
	drainTimeout = 25 * time.Second
)

// Server is a process's one HTTP server. Every field is optional.
type Server struct {
	Collector *Collector
	// Fallback serves all other routes. The body has been read for it, up to schema.MaxBodyBytes.
	Fallback fasthttp.RequestHandler
	TLS      *tls.Config
	// ClientTimeout replaces the 30 seconds that a client has to send a request.
	ClientTimeout time.Duration
}

// Serve answers on listener until ctx ends. Then it drains: it takes no new connections, and finishes the requests
// that have begun. Close the stream only after it returns.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	// Bodies for the fallback have a budget of their own, so that a slow stream does not stop queries.
	budget := New(nil, nil, Options{})
	server := &fasthttp.Server{
		Handler:      func(request *fasthttp.RequestCtx) { s.handle(request, budget) },
		ErrorHandler: s.handleError,
		Logger:       slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),

		Concurrency:    schema.MaxConnections,
		ReadBufferSize: schema.MaxHeaderBytes,
		ReadTimeout:    cmp.Or(s.ClientTimeout, clientTimeout),
		WriteTimeout:   clientTimeout,
		IdleTimeout:    idleTimeout,

		StreamRequestBody:            true, // so that a body is admitted before it takes memory
		DisablePreParseMultipartForm: true,
		CloseOnShutdown:              true,
		NoDefaultServerHeader:        true,
		SecureErrorLogMessage:        true,
	}
	if s.TLS != nil {
		listener = tls.NewListener(listener, s.TLS)
	}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	// Closing the listener first also stops a server that has not started yet.
	_ = listener.Close()
	<-served
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.ShutdownWithContext(drain); err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("drain the open requests: %w", err)
	}
	return nil
}

func (s Server) handle(ctx *fasthttp.RequestCtx, budget *Collector) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("a request panicked", "cause", cause, "stack", string(debug.Stack()))
			ctx.Response.Reset()
			ctx.SetConnectionClose()
			internalError.send(ctx)
		}
	}()
	if s.Collector != nil && s.Collector.Handle(ctx) {
		return
	}
	body := budget.newBuffer()
	defer body.release()
	refused := notFound
	if s.Fallback != nil {
		refused = body.receive(ctx, schema.MaxBodyBytes)
	}
	if refused != nil {
		discardBody(ctx)
		refused.send(ctx)
		return
	}
	ctx.Request.SetBody(body.data)
	s.Fallback(ctx)
}

// handleError answers a request that could not be read as far as a handler.
func (s Server) handleError(ctx *fasthttp.RequestCtx, err error) {
	refused := unreadable(err)
	if s.Collector != nil {
		s.Collector.Counters.count(refused)
	}
	allowOrigin(ctx)
	refused.send(ctx)
}

// Push answers with a body that has no set end, such as server-sent events. Send runs after the handler has returned,
// so it must not touch request. Each write goes out at once, and fails if the client is gone or has stopped reading.
// Its context ends when the server drains.
func Push(request *fasthttp.RequestCtx, send func(ctx context.Context, w io.Writer)) {
	conn, draining := request.Conn(), request.Done()
	request.Response.ImmediateHeaderFlush = true
	request.SetBodyStreamWriter(func(w *bufio.Writer) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		go func() {
			select {
			case <-draining:
				cancel()
			case <-ctx.Done():
			}
		}()
		send(ctx, pusher{conn, w})
	})
}

type pusher struct {
	conn net.Conn
	w    *bufio.Writer
}

func (p pusher) Write(b []byte) (int, error) {
	if err := p.conn.SetWriteDeadline(time.Now().Add(clientTimeout)); err != nil {
		return 0, err
	}
	n, err := p.w.Write(b)
	return n, cmp.Or(err, p.w.Flush())
}
