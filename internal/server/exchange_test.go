package server

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/valyala/fasthttp"

	"tarn/internal/query"
)

func TestAHandlerMayKeepPartsOfTheAddress(t *testing.T) {
	var kept []string
	handle := adapt(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { kept = append(kept, r.URL.Path, r.FormValue("table")) }))
	var request fasthttp.RequestCtx
	request.Init(&fasthttp.Request{}, nil, nil)
	request.SetUserValue(scopeKey{}, query.Scope{})
	for _, address := range []string{"/one?table=events", "/two?table=orders"} {
		request.Request.SetRequestURI(address)
		handle(&request)
	}
	assert.Equal(t, []string{"/one", "events", "/two", "orders"}, kept)
}
