// Package collect takes events over HTTP: it checks the key, wraps the body, appends it to the stream and answers.
// It does not judge a body. What is not valid is acknowledged too, and becomes a reject later.
package collect

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"tarn/internal/privacy"
	"tarn/internal/rawjson"
	"tarn/internal/schema"
	"tarn/internal/state"
	"tarn/internal/stream"
)

// DefaultTable takes the tracking events of a key that names no table.
const DefaultTable = "events"

// Keys finds the key of a token, as a state.Keyring does.
type Keys interface {
	Find(token []byte) (*state.Key, error)
}

// Options are a collector's settings. The zero value is the default.
type Options struct {
	// FullAddresses keeps clients' addresses whole, also a body's context.ip. Otherwise only their network is stored.
	FullAddresses bool
	// BehindProxy believes the address that the nearest proxy put last in X-Forwarded-For.
	BehindProxy bool
	// MaxOpenRequests and MaxOpenBytes replace the limits of those names in schema.
	MaxOpenRequests, MaxOpenBytes int64
	// Browsers turns /v1/id and /v1/opt-out on.
	Browsers *Browsers
}

// Counters are a collector's running totals, and two gauges.
type Counters struct {
	Accepted, AcceptedBytes atomic.Int64
	// Requests refused with any other status; 401 or 403; 413; 429; and 503.
	Malformed, Unauthorized, TooLarge, Overloaded, Unavailable atomic.Int64
	// What is being read or waits for the stream now.
	OpenRequests, OpenBytes atomic.Int64
}

// Collector serves the tracking routes.
type Collector struct {
	Counters Counters
	stream   stream.Appender
	keys     Keys
	options  Options
	optOuts  optOutQuota
}

// New returns a collector that appends to s.
func New(s stream.Appender, keys Keys, o Options) *Collector {
	o.MaxOpenRequests = cmp.Or(o.MaxOpenRequests, schema.MaxOpenRequests)
	o.MaxOpenBytes = cmp.Or(o.MaxOpenBytes, schema.MaxOpenBytes)
	return &Collector{stream: s, keys: keys, options: o}
}

// Ready says why events cannot be taken now, or is nil.
func (c *Collector) Ready() error { return c.stream.Ready() }

// take makes a request's events durable.
func (c *Collector) take(ctx *fasthttp.RequestCtx, r route) *refusal {
	body := c.newBuffer()
	defer body.release()

	// A key outside the body is checked first, so that a stranger's body is never held.
	var key *state.Key
	var refused *refusal
	if token := presentedToken(ctx, body); len(token) > 0 {
		if key, refused = c.writeKey(token); refused != nil {
			return refused
		}
	}
	defer c.Counters.OpenRequests.Add(-1)
	if c.Counters.OpenRequests.Add(1) > c.options.MaxOpenRequests {
		return overloaded
	}
	if refused = r.read(ctx, body); refused != nil {
		return refused
	}
	if key == nil {
		if key, refused = c.writeKey(rawjson.Text(rawjson.Member(body.data, `"writeKey"`))); refused != nil {
			return refused
		}
	}
	if r.kind == Rows && (key.Table == "" || !bytes.EqualFold(r.table, []byte(key.Table))) {
		return wrongTable
	}

	if !c.options.FullAddresses {
		truncateAddresses(body.data)
	}
	var address [48]byte
	agent := ctx.UserAgent()
	envelope := Envelope{
		Body: body.data, Received: time.Now(), Kind: r.kind, Table: cmp.Or(key.Table, DefaultTable), App: key.App,
		Address: c.address(ctx).AppendTo(address[:0]), UserAgent: agent[:min(len(agent), schema.MaxUserAgentBytes)],
	}
	size := len(body.data)
	body.data = envelope.Record()
	if c.store(key, body.data) != nil {
		return unavailable // the stream logs the cause, which is not for strangers
	}
	c.Counters.Accepted.Add(1)
	c.Counters.AcceptedBytes.Add(int64(size))
	return nil
}

func (c *Collector) store(key *state.Key, record []byte) error {
	if spilling, ok := c.stream.(*stream.Failover); ok && key.NoSpill {
		return spilling.AppendRemote(record)
	}
	return c.stream.Append(record)
}

// presentedToken is the Basic user name, the bearer token or the writeKey parameter. It borrows the empty buffer.
func presentedToken(ctx *fasthttp.RequestCtx, scratch *buffer) []byte {
	scheme, credentials, _ := bytes.Cut(ctx.Request.Header.Peek(fasthttp.HeaderAuthorization), []byte(" "))
	switch {
	case bytes.EqualFold(scheme, []byte("Basic")):
		decoded, _ := base64.StdEncoding.AppendDecode(scratch.data, credentials) // a bad one matches no key
		user, _, _ := bytes.Cut(decoded, []byte(":"))
		return user
	case bytes.EqualFold(scheme, []byte("Bearer")):
		return credentials
	default:
		return ctx.QueryArgs().Peek("writeKey")
	}
}

func (c *Collector) writeKey(token []byte) (*state.Key, *refusal) {
	if len(token) == 0 {
		return nil, noKey
	}
	key, err := c.keys.Find(token)
	switch {
	case errors.Is(err, state.ErrUnknownKey):
		return nil, unknownKey
	case err != nil:
		return nil, keysUnavailable
	case key.Role != state.WriteRole:
		return nil, secretKey
	}
	return key, nil
}

// address is the client's address as it may be stored. It is the zero value if there is none.
func (c *Collector) address(ctx *fasthttp.RequestCtx) netip.Addr {
	address, _ := netip.AddrFromSlice(ctx.RemoteIP())
	if c.options.BehindProxy {
		if lines := ctx.Request.Header.PeekAll(fasthttp.HeaderXForwardedFor); len(lines) > 0 {
			hops := lines[len(lines)-1]
			if last, err := netip.ParseAddr(string(bytes.TrimSpace(hops[bytes.LastIndexByte(hops, ',')+1:]))); err == nil {
				address = last.WithZone("")
			}
		}
	}
	if address = address.Unmap(); c.options.FullAddresses {
		return address
	}
	return privacy.Network(address)
}
