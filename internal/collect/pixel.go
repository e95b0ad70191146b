package collect

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"image"
	"image/color"
	"image/gif"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"
)

var clearPixel = sync.OnceValue(func() []byte {
	var b bytes.Buffer
	_ = gif.Encode(&b, image.NewPaletted(image.Rect(0, 0, 1, 1), color.Palette{color.Transparent}), nil) // into memory
	return b.Bytes()
})

func (c *Collector) servePixel(ctx *fasthttp.RequestCtx, r route) *refusal {
	refused := c.take(ctx, r)
	if refused == nil {
		ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
		ctx.Success("image/gif", clearPixel())
	}
	return refused
}

// urlSafe accepts both alphabets of base64, with or without padding, and a "+" that a query turned into a space.
var urlSafe = strings.NewReplacer("+", "-", " ", "-", "/", "_", "=", "")

// readPixel takes the message from the query: as base64 JSON in data, or as parameters such as properties.plan=pro.
func (b *buffer) readPixel(query *fasthttp.Args) *refusal {
	var message []byte
	var err error
	if query.Has("data") {
		message, err = base64.RawURLEncoding.DecodeString(urlSafe.Replace(string(query.Peek("data"))))
	} else {
		message, err = json.Marshal(queryMessage(query))
	}
	if err != nil {
		return badPixel
	}
	return b.fill(bytes.NewReader(message), len(message), len(message))
}

func queryMessage(query *fasthttp.Args) map[string]any {
	message, nested := map[string]any{}, map[string]map[string]any{}
	for key, value := range query.All() {
		object, name := message, string(key)
		if outer, inner, ok := strings.Cut(name, "."); ok && !query.Has(outer) {
			if nested[outer] == nil {
				nested[outer] = map[string]any{}
				message[outer] = nested[outer]
			}
			object, name = nested[outer], inner
		}
		switch earlier := object[name].(type) { // a repeated parameter is a list
		case string:
			object[name] = []string{earlier, string(value)}
		case []string:
			object[name] = append(earlier, string(value))
		default:
			object[name] = string(value)
		}
	}
	delete(message, "writeKey")
	return message
}
