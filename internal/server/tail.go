package server

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/valyala/fasthttp"

	"tarn/internal/app"
	"tarn/internal/collect"
)

const (
	eventStreamType = "text/event-stream"
	// maxTails is low because each one decodes the whole stream.
	maxTails = 16
	// heartbeat is how soon a tail notices that its client is gone or its key revoked.
	heartbeat = time.Second
)

func (s *Server) addTail(a api) {
	a.serve = s.tail
	op := a.add(operation{"GET /api/tail", anyReader, "tail", "Follow live events"})
	text, texts := &huma.Schema{Type: huma.TypeString}, &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}}
	op.Responses = a.answers(eventStreamType, app.LiveEvent{})
	op.Parameters = []*huma.Param{
		{Name: "table", In: "query", Schema: text},
		{Name: "app", In: "query", Schema: text},
		{Name: "event", In: "query", Schema: texts, Description: "Any of these names."},
		{Name: "where", In: "query", Schema: texts, Description: "PATH=VALUE, such as properties.plan=pro."},
		{Name: "rejects", In: "query", Schema: &huma.Schema{Type: huma.TypeBoolean}, Description: "What could not be decoded, instead. For admins."},
		{Name: "from", In: "query", Schema: text, Description: "now, start, or the position to go on after."},
		{Name: "Last-Event-ID", In: "header", Schema: text, Description: "Takes the place of from."},
	}
	a.OpenAPI().AddOperation(&op)
}

// tailRequest refuses a parameter that it does not know, since a filter that is passed over lets everything through.
func tailRequest(ctx *fasthttp.RequestCtx) (f app.Filter, from string, err error) {
	f.Where = map[string]string{}
	for name, raw := range ctx.QueryArgs().All() {
		switch value := string(raw); string(name) {
		case "table":
			f.Table = value
		case "app":
			f.App = value
		case "event":
			f.Events = append(f.Events, value)
		case "where":
			path, wanted, ok := strings.Cut(value, "=")
			if f.Where[path] = wanted; !ok {
				err = &app.Refusal{Cause: app.Invalid, Message: "where has the form PATH=VALUE"}
			}
		case "rejects":
			f.Rejects = value != "false"
		case "from":
			from = value
		default:
			err = &app.Refusal{Cause: app.Invalid, Message: fmt.Sprintf("unknown parameter %q", name)}
		}
	}
	if err == nil {
		f, err = f.Within(scopeOf(ctx))
	}
	return f, cmp.Or(string(ctx.Request.Header.Peek("Last-Event-ID")), from, app.FromNow), err
}

// tail bypasses huma, whose adapter would keep the server's write timeout on an answer that has no end.
func (s *Server) tail(request *fasthttp.RequestCtx) {
	var after app.Cursor
	filter, from, err := tailRequest(request)
	if err == nil {
		after, err = s.node.TailPosition(context.Background(), from)
	}
	if err == nil {
		err = s.node.CheckTail(context.Background(), filter, from, after)
	}
	if err != nil {
		failureOf(err).send(request)
		return
	}
	select {
	case s.tails <- struct{}{}:
	default:
		fail(fasthttp.StatusTooManyRequests, fmt.Sprintf("%d tails are open already", maxTails)).send(request)
		return
	}
	token := bearer(request)
	request.SetContentType(eventStreamType)
	request.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	collect.Push(request, func(ctx context.Context, client io.Writer) {
		defer func() { <-s.tails }()
		w := bufio.NewWriterSize(client, 64<<10)
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		var beat time.Time
		err := s.node.Tail(ctx, filter, after, app.Consumer{
			Event: func(e app.LiveEvent) error {
				fmt.Fprintf(w, "id: %s\ndata: ", cmp.Or(e.Cursor, e.Position))
				return cmp.Or(encoder.Encode(e), w.WriteByte('\n'))
			},
			Cursors: true,
			Flush: func(reached app.Cursor) error {
				if time.Since(beat) >= heartbeat {
					if _, err := s.node.Authorize(token); err != nil {
						return err
					}
					// An id without data moves a client past the events that its filter left out.
					beat = time.Now()
					fmt.Fprintf(w, "id: %s\n\n", reached)
				}
				return w.Flush()
			},
		})
		if ctx.Err() == nil && w.Flush() == nil { // else the server is draining, or the client has left
			slog.Warn("a tail ended", "error", err)
		}
	})
}
