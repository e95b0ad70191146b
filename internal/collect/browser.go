package collect

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/valyala/fasthttp"
	"golang.org/x/net/publicsuffix"

	"tarn/internal/schema"
)

const (
	idCookie = "tarn_id"
	// tokenHeader carries the signed id that a page has stored, which works where the cookie does not.
	tokenHeader = "Tarn-Token"
	// cookieLife is the longest that browsers allow. Each visit renews it.
	cookieLife = 400 * 24 * time.Hour
)

// Browsers is what the identity service needs of a lake.
type Browsers struct {
	// Secret signs the ids.
	Secret   []byte
	OptedOut func(ctx context.Context, id string) (bool, error)
	// OptOut is durable when it returns.
	OptOut func(ctx context.Context, ids ...string) error
}

var (
	noSignedID      = &refusal{fasthttp.StatusUnauthorized, "no signed id: send the token of /v1/id as the header " + tokenHeader + ", or its cookie from the same site"}
	forgedID        = &refusal{fasthttp.StatusForbidden, "this server has not signed that id"}
	foreignID       = &refusal{fasthttp.StatusForbidden, "a browser can opt out only its own id, so the body must be empty or name that one"}
	tooManyOptOuts  = &refusal{fasthttp.StatusTooManyRequests, "too many browsers have opted out in this hour: try again later"}
	listUnavailable = &refusal{fasthttp.StatusServiceUnavailable, "opt-outs cannot be read or stored now: try again"}
)

// token is an id with its signature.
func (b *Browsers) token(id string) string {
	mac := hmac.New(sha256.New, b.Secret)
	mac.Write([]byte(id))
	return id + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:18])
}

// presented lists the ids that a request proves to be its own, the cookie's first, and whether it had a false one.
func (b *Browsers) presented(ctx *fasthttp.RequestCtx) (ids []string, forged bool) {
	tokens := [][]byte{ctx.Request.Header.Cookie(idCookie), ctx.Request.Header.Peek(tokenHeader)}
	if crossSite(ctx) {
		tokens = tokens[1:] // any page can make a browser send its cookie
	}
	for _, token := range tokens {
		if id, _, _ := bytes.Cut(token, []byte(".")); hmac.Equal(token, []byte(b.token(string(id)))) {
			ids = append(ids, string(id))
		} else if len(token) > 0 {
			forged = true
		}
	}
	return slices.Compact(ids), forged
}

// crossSite reports whether a page of another site has made the request.
func crossSite(ctx *fasthttp.RequestCtx) bool {
	if relation := string(ctx.Request.Header.Peek("Sec-Fetch-Site")); relation != "" {
		return !slices.Contains([]string{"same-origin", "same-site", "none"}, relation)
	}
	// Browsers send that header only over HTTPS and to this machine.
	origin := ctx.Request.Header.Peek(fasthttp.HeaderOrigin)
	page, err := url.Parse(string(origin))
	return len(origin) > 0 && (err != nil || page.Host == "" || site(page) != site(&url.URL{Host: string(ctx.Host())}))
}

// site is the registered domain, or the whole host where there is none, as for an address.
func site(u *url.URL) string {
	host := strings.ToLower(u.Hostname())
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}

type browserID struct {
	ID       *string `json:"id"`
	Token    *string `json:"token"`
	OptedOut bool    `json:"opted_out"`
}

// serveID gives a browser its id, or a new one. One that has opted out keeps its id, since that is how it is known.
func (c *Collector) serveID(ctx *fasthttp.RequestCtx, _ route) *refusal {
	b := c.options.Browsers
	if b == nil {
		return notFound
	}
	if string(ctx.Request.Header.Peek("Sec-GPC")) == "1" {
		return sendUncached(ctx, browserID{OptedOut: true})
	}
	ids, _ := b.presented(ctx)
	for _, id := range ids {
		if optedOut, err := b.OptedOut(context.Background(), id); err != nil {
			slog.Error("could not read the opt-outs", "error", err)
			return listUnavailable
		} else if optedOut {
			return b.sendID(ctx, id, true)
		}
	}
	if len(ids) == 0 || ctx.QueryArgs().Has("new") {
		return b.sendID(ctx, uuid.NewString(), false)
	}
	return b.sendID(ctx, ids[0], false)
}

// serveOptOut takes no id on trust: those in events are known to whoever reads them, and a user id is anybody's to claim.
func (c *Collector) serveOptOut(ctx *fasthttp.RequestCtx, _ route) *refusal {
	b := c.options.Browsers
	if b == nil {
		return notFound
	}
	ids, forged := b.presented(ctx)
	switch {
	case len(ids) == 0 && forged:
		return forgedID
	case len(ids) == 0:
		return noSignedID
	}
	body := c.newBuffer()
	defer body.release()
	if refused := body.readBody(ctx, schema.MaxEventBytes); refused != nil {
		return refused
	}
	if !namesOnly(body.data, ids) {
		return foreignID
	}
	added := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		listed, _ := b.OptedOut(context.Background(), id) // in doubt it is stored again
		return listed
	})
	if len(added) > 0 && !c.optOuts.take(c.address(ctx), time.Now()) {
		return tooManyOptOuts
	}
	if err := b.OptOut(context.Background(), added...); err != nil {
		slog.Error("could not store an opt-out", "error", err)
		return listUnavailable
	}
	return b.sendID(ctx, ids[0], true)
}

// namesOnly keeps a caller who names somebody else from believing that it has worked.
func namesOnly(body []byte, ids []string) bool {
	var named map[string]string
	if len(bytes.TrimSpace(body)) > 0 && json.Unmarshal(body, &named) != nil {
		return false
	}
	for _, id := range named {
		if !slices.Contains(ids, id) {
			return false
		}
	}
	return true
}

func (b *Browsers) sendID(ctx *fasthttp.RequestCtx, id string, optedOut bool) *refusal {
	token := b.token(id)
	if !crossSite(ctx) {
		var cookie fasthttp.Cookie
		cookie.SetKey(idCookie)
		cookie.SetValue(token)
		cookie.SetPath("/")
		cookie.SetMaxAge(int(cookieLife.Seconds()))
		cookie.SetHTTPOnly(true)
		cookie.SetSecure(overHTTPS(ctx))
		cookie.SetSameSite(fasthttp.CookieSameSiteLaxMode)
		ctx.Response.Header.SetCookie(&cookie)
	}
	return sendUncached(ctx, browserID{ID: &id, Token: &token, OptedOut: optedOut})
}
