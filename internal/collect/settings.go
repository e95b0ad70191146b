package collect

import (
	"bytes"
	"encoding/json"

	"github.com/valyala/fasthttp"
)

type object = map[string]any

// settingsToken finds the key in /v1/projects/KEY/settings.
func settingsToken(path []byte) ([]byte, bool) {
	rest, prefixed := bytes.CutPrefix(path, []byte("/v1/projects/"))
	token, suffixed := bytes.CutSuffix(rest, []byte("/settings"))
	return token, prefixed && suffixed
}

// serveSettings tells Segment's browser SDK to send everything here, and to load nothing else.
func (c *Collector) serveSettings(ctx *fasthttp.RequestCtx, _ route) *refusal {
	token, _ := settingsToken(bytes.TrimSuffix(ctx.Path(), []byte("/")))
	if _, refused := c.writeKey(token); refused != nil {
		return refused
	}
	host, protocol := string(ctx.Host())+"/v1", "http"
	if overHTTPS(ctx) {
		protocol = "https"
	}
	return sendUncached(ctx, object{
		"integrations": object{"Segment.io": object{"apiKey": string(token), "apiHost": host, "protocol": protocol}},
		"metrics":      object{"host": host, "sampleRate": 0},
	})
}

// serveSourceConfig tells RudderStack's browser and mobile SDKs that their source is on, without destinations.
func (c *Collector) serveSourceConfig(ctx *fasthttp.RequestCtx, _ route) *refusal {
	key, refused := c.writeKey(presentedToken(ctx, new(buffer)))
	if refused != nil {
		return refused
	}
	off := object{"enabled": false}
	return sendUncached(ctx, object{"source": object{
		"id": key.ID, "name": key.App, "writeKey": key.Token, "workspaceId": "tarn", "enabled": true, "updatedAt": key.Created,
		"config": object{"statsCollection": object{"errors": off, "metrics": off}}, "destinations": []object{},
	}})
}

func overHTTPS(ctx *fasthttp.RequestCtx) bool {
	return ctx.IsTLS() || string(ctx.Request.Header.Peek(fasthttp.HeaderXForwardedProto)) == "https"
}

// sendUncached is for an answer that depends on who asks, or repeats the request's Host.
func sendUncached[T any](ctx *fasthttp.RequestCtx, answer T) *refusal {
	body, err := json.Marshal(answer)
	if err != nil {
		return internalError
	}
	ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	ctx.Success(jsonType, body)
	return nil
}
