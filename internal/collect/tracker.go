package collect

import (
	_ "embed" // the tracker
	"fmt"
	"sync"

	"github.com/valyala/fasthttp"
	"github.com/zeebo/xxh3"
)

//go:embed tracker/tarn.js
var tracker []byte

var gzippedTracker = sync.OnceValue(func() []byte {
	return fasthttp.AppendGzipBytesLevel(nil, tracker, fasthttp.CompressBestCompression)
})

func (c *Collector) serveTracker(ctx *fasthttp.RequestCtx, _ route) *refusal {
	const scriptType = "text/javascript; charset=utf-8"
	header, tag := &ctx.Response.Header, fmt.Sprintf(`W/"%x"`, xxh3.Hash(tracker))
	header.Set(fasthttp.HeaderETag, tag)
	header.Set(fasthttp.HeaderCacheControl, "public, max-age=3600")
	header.Set(fasthttp.HeaderVary, "Origin, Accept-Encoding")
	header.Set(fasthttp.HeaderXContentTypeOptions, "nosniff")
	header.Set("Cross-Origin-Resource-Policy", "cross-origin")
	switch {
	case string(ctx.Request.Header.Peek(fasthttp.HeaderIfNoneMatch)) == tag:
		ctx.SetStatusCode(fasthttp.StatusNotModified)
	case ctx.Request.Header.HasAcceptEncoding("gzip"):
		header.SetContentEncoding("gzip")
		ctx.Success(scriptType, gzippedTracker())
	default:
		ctx.Success(scriptType, tracker)
	}
	return nil
}
