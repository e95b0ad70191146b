package collect

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"image/gif"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/valyala/fasthttp"

	"tarn/internal/schema"
	"tarn/internal/state"
)

type fakeKeys struct{}

func (fakeKeys) Find(token []byte) (*state.Key, error) {
	switch string(token) {
	case "w":
		return &state.Key{Role: state.WriteRole, App: "shop"}, nil
	case "clicks":
		return &state.Key{Role: state.WriteRole, Table: "clicks"}, nil
	case "admin":
		return &state.Key{Role: state.AdminRole}, nil
	case "down":
		return nil, errors.New("down")
	}
	return nil, state.ErrUnknownKey
}

// fakeStream hangs while its gate is locked.
type fakeStream struct {
	gate    sync.RWMutex
	failing atomic.Bool
	records chan []byte
}

func (s *fakeStream) Append(record []byte) error {
	s.records <- bytes.Clone(record)
	s.gate.RLock()
	defer s.gate.RUnlock()
	return s.Ready()
}

func (s *fakeStream) Ready() error {
	if s.failing.Load() {
		return errors.New("disk full")
	}
	return nil
}

func (s *fakeStream) Close() error { return nil }

type rig struct {
	*fakeStream
	t         *testing.T
	collector *Collector
	address   string
	url       string
	client    *http.Client
	stop      func() error
}

func start(t *testing.T, o Options, server Server) *rig {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &rig{fakeStream: &fakeStream{records: make(chan []byte, 100)}, t: t, address: listener.Addr().String()}
	r.url, r.client = "http://"+r.address, &http.Client{Transport: &http.Transport{}}
	r.collector = New(r.fakeStream, fakeKeys{}, o)
	server.Collector = r.collector
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, listener) }()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return <-served
	})
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		require.NoError(t, r.stop())
		require.Zero(t, r.collector.Counters.OpenBytes.Load())
		require.Zero(t, r.collector.Counters.OpenRequests.Load())
	})
	return r
}

type answer struct {
	status int
	header http.Header
	body   string
}

// do sends a request such as "POST /v1/t", with headers as names and values in turn. A failure has no status.
func (r *rig) do(line, body string, headers ...string) answer {
	method, path, _ := strings.Cut(line, " ")
	request, _ := http.NewRequest(method, r.url+path, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if request.Header.Get("Transfer-Encoding") != "" {
		request.ContentLength = -1
	}
	response, err := r.client.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(content)}
}

func (r *rig) stored() Envelope {
	require.Len(r.t, r.records, 1)
	e, err := Unwrap(<-r.records)
	require.NoError(r.t, err)
	return e
}

func zipped(text string) string {
	var b strings.Builder
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func TestBodiesAreStoredUntouched(t *testing.T) {
	r := start(t, Options{}, Server{})
	large, keyed := strings.Repeat("x", schema.MaxBodyBytes), `{"properties":{"writeKey":"no"},"writeKey":"w"}`
	for _, c := range []struct {
		line, body, stored, where string
		headers                   []string
	}{
		{"POST /v1/track", "not JSON", "not JSON", "track events shop", []string{"Authorization", "Basic dzo="}},
		{"POST /v1/i/", keyed, keyed, "identify events shop", nil},
		{"POST /v1/b", zipped(keyed), keyed, "batch events shop", []string{"Content-Encoding", "gzip", "Content-Type", "application/x-www-form-urlencoded"}},
		{"POST /beacon/v1/batch?writeKey=w", large, large, "batch events shop", nil},
		{"POST /v1/tables/Clicks", large, large, "rows clicks ", []string{"Authorization", "Bearer clicks", "Transfer-Encoding", "chunked"}},
		{"GET /v1/pixel/page?data=" + base64.StdEncoding.EncodeToString([]byte(keyed)), "", keyed, "page events shop", nil},
		{"GET /v1/pixel/track?writeKey=w&event=a+b&properties.x=1&properties.x=2", "", `{"event":"a b","properties":{"x":["1","2"]}}`, "track events shop", nil},
	} {
		a := r.do(c.line, c.body, c.headers...)
		require.Equal(t, 200, a.status, "%s: %s", c.line, a.body)
		if strings.Contains(c.line, "pixel") {
			_, err := gif.Decode(strings.NewReader(a.body))
			require.NoError(t, err)
		}
		e := r.stored()
		require.True(t, c.stored == string(e.Body), c.line)
		require.Equal(t, c.where+" 127.0.0.0 Go-http-client/1.1", fmt.Sprintf("%s %s %s %s %s", e.Kind, e.Table, e.App, e.Address, e.UserAgent))
	}
}

func TestRefusalsGiveAReason(t *testing.T) {
	r := start(t, Options{}, Server{})
	huge, gz := strings.Repeat("x", schema.MaxBodyBytes+1), []string{"Content-Encoding", "gzip"}
	for _, c := range []struct {
		status     int
		line, body string
		headers    []string
	}{
		{401, "POST /v1/track", "{}", nil},
		{401, "POST /v1/batch?writeKey=wrong", huge, nil},
		{401, "POST /v1/track?writeKey=admin", "{}", nil},
		{401, "GET /v1/projects/wrong/settings", "", nil},
		{401, "GET /sourceConfig", "", nil},
		{403, "POST /v1/tables/events?writeKey=w", "{}", nil},
		{403, "POST /v1/tables/other?writeKey=clicks", "{}", nil},
		{413, "POST /v1/track?writeKey=w", huge[:schema.MaxEventBytes+1], nil},
		{413, "POST /v1/batch?writeKey=w", huge, nil},
		{413, "POST /v1/batch?writeKey=w", huge, []string{"Transfer-Encoding", "chunked"}},
		{413, "POST /v1/batch?writeKey=w", zipped(huge), gz},
		{400, "POST /v1/batch?writeKey=w", zipped("{}")[:15], gz},
		{400, "GET /v1/pixel/track?data=*", "", nil},
		{415, "POST /v1/batch?writeKey=w", "{}", []string{"Content-Encoding", "br"}},
		{405, "GET /v1/track", "", nil},
		{404, "GET /v1/other", "", nil},
		{503, "POST /v1/track?writeKey=down", "{}", nil},
	} {
		a := r.do(c.line, c.body, c.headers...)
		require.Equal(t, c.status, a.status, "%s: %s", c.line, a.body)
		var reason struct{ Error string }
		require.NoError(t, json.Unmarshal([]byte(a.body), &reason))
		require.NotEmpty(t, reason.Error)
	}
	require.Empty(t, r.records)
	require.EqualValues(t, 4, r.collector.Counters.TooLarge.Load())
	r.failing.Store(true)
	require.Equal(t, 503, r.do("POST /v1/t?writeKey=w", "{}").status)
}

func TestAddresses(t *testing.T) {
	for want, o := range map[string]Options{
		"127.0.0.1": {FullAddresses: true}, "2001:db8:1::": {BehindProxy: true}, "2001:db8:1:2::3": {BehindProxy: true, FullAddresses: true},
	} {
		r := start(t, o, Server{})
		r.do("POST /v1/t?writeKey=w", "{}", "X-Forwarded-For", "192.0.2.1, 2001:db8:1:2::3")
		require.Equal(t, want, string(r.stored().Address))
	}
}

func TestWhatBrowsersAskFirst(t *testing.T) {
	r := start(t, Options{}, Server{})
	a := r.do("OPTIONS /v1/t", "", "Origin", "http://localhost", "Access-Control-Request-Headers", "authorization,x-retry-count")
	require.Equal(t, 200, a.status)
	require.Equal(t, "http://localhost", a.header.Get("Access-Control-Allow-Origin"))
	require.Equal(t, "authorization,x-retry-count", a.header.Get("Access-Control-Allow-Headers"))
	require.Contains(t, r.do("GET /sourceConfig/?writeKey=w", "").body, `"enabled":true`)
	require.Equal(t, 200, r.do("POST /v1/m", "{}").status)
	require.Empty(t, r.records)
}

func TestASlowStreamMeans429AndADrainWaitsForIt(t *testing.T) {
	for _, o := range []Options{{MaxOpenRequests: 3}, {MaxOpenBytes: 3500}} {
		r := start(t, o, Server{})
		post := func() answer { return r.do("POST /v1/t?writeKey=w", strings.Repeat("x", 1000)) }
		r.gate.Lock()
		answers := make(chan answer)
		for range 3 {
			go func() { answers <- post() }()
			<-r.records
		}
		a := post()
		require.Equal(t, 429, a.status)
		require.Equal(t, "1", a.header.Get("Retry-After"))

		go func() { _ = r.stop() }()
		require.Eventually(t, func() bool { return post().status == 0 }, time.Minute, time.Millisecond)
		r.gate.Unlock()
		for range 3 {
			require.Equal(t, 200, (<-answers).status)
		}
	}
}

func TestHalfABodyIsNotTaken(t *testing.T) {
	r := start(t, Options{}, Server{ClientTimeout: 500 * time.Millisecond})
	for want, hangUp := range map[string]bool{"408": false, "400": true} {
		conn, err := net.Dial("tcp", r.address)
		require.NoError(t, err)
		fmt.Fprint(conn, "POST /v1/t?writeKey=w HTTP/1.1\r\nHost: localhost\r\nContent-Length: 20000\r\n\r\n", strings.Repeat("x", 10000))
		if hangUp {
			require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		}
		status, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, errors.Join(err, conn.Close()))
		require.Contains(t, status, want)
	}
	require.Empty(t, r.records)
}

func TestOtherRoutesOverTLS(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	r := start(t, Options{}, Server{TLS: certified.TLS, Fallback: func(request *fasthttp.RequestCtx) {
		switch string(request.Path()) {
		case "/panic":
			panic("on purpose")
		case "/push":
			Push(request, func(ctx context.Context, w io.Writer) {
				fmt.Fprintln(w, "first")
				<-ctx.Done()
				fmt.Fprintln(w, "last")
			})
		default:
			request.SetBody(request.PostBody())
		}
	}})
	r.url, r.client = "https://"+r.address, certified.Client()
	long := strings.Repeat("x", 100_000)
	require.Equal(t, long, r.do("POST /echo", long).body)
	require.Equal(t, 413, r.do("POST /echo", strings.Repeat(long, 50)).status)
	require.Equal(t, 500, r.do("GET /panic", "").status)
	require.Contains(t, r.do("GET /v1/projects/w/settings", "").body, `"protocol":"https"`)

	response, err := r.client.Get(r.url + "/push")
	require.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	require.True(t, lines.Scan())
	require.NoError(t, r.stop())
	require.True(t, lines.Scan())
	require.Equal(t, "last", lines.Text())
}
