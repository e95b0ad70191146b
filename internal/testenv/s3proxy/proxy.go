// Package s3proxy stands between Tarn and an S3 server in tests and benchmarks. It delays, fails and counts requests.
package s3proxy

import (
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

// Proxy listens on loopback. Give its URL to Tarn as AWS_ENDPOINT_URL.
type Proxy struct {
	*httptest.Server
	server *httputil.ReverseProxy

	mu                   sync.Mutex
	delay                time.Duration
	failEvery, loseEvery int
	counts               Counts
}

// Counts are those of the requests since the last Take.
type Counts struct {
	// Requests are by method, with lists under LIST.
	Requests map[string]int
	// Bytes are those of the answers' bodies.
	Bytes int64
	// RoundTrips is the longest chain of requests of which each began after the one before had ended.
	RoundTrips int
	// MostAtOnce is how many were under way together.
	MostAtOnce int

	running int
}

// Start returns a proxy for the server at this URL. Close it.
func Start(server string) *Proxy {
	target, err := url.Parse(server)
	if err != nil {
		panic(err)
	}
	p := &Proxy{server: httputil.NewSingleHostReverseProxy(target), counts: Counts{Requests: map[string]int{}}}
	p.server.Transport = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}
	p.server.ErrorLog = log.New(io.Discard, "", 0)
	p.Server = httptest.NewServer(p)
	return p
}

func (p *Proxy) locked(do func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	do()
}

// SetDelay adds a wait to each request.
func (p *Proxy) SetDelay(delay time.Duration) { p.locked(func() { p.delay = delay }) }

// FailEvery answers one request in n, at random, with 503 SlowDown. With 1, S3 is down; 0 ends the failures.
func (p *Proxy) FailEvery(n int) { p.locked(func() { p.failEvery = n }) }

// LoseEvery lets the server carry out one request in n, and then breaks off its answer. 0 ends that.
func (p *Proxy) LoseEvery(n int) { p.locked(func() { p.loseEvery = n }) }

// Take gives the counts, and starts new ones.
func (p *Proxy) Take() (counts Counts) {
	p.locked(func() {
		counts, p.counts = p.counts, Counts{Requests: map[string]int{}, running: p.counts.running}
	})
	return counts
}

func (p *Proxy) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	method := r.Method
	if r.URL.Query().Has("list-type") {
		method = "LIST"
	}
	var delay time.Duration
	var fail, lose bool
	w := &answer{ResponseWriter: out, proxy: p}
	p.locked(func() {
		c := &p.counts
		c.Requests[method]++
		c.running++
		c.MostAtOnce, w.depth = max(c.MostAtOnce, c.running), c.RoundTrips+1
		delay, fail, lose = p.delay, oneIn(p.failEvery), oneIn(p.loseEvery)
	})
	defer w.answered()
	time.Sleep(delay)
	switch {
	case fail:
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(out, "<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>")
	case lose:
		whole := httptest.NewRecorder()
		p.server.ServeHTTP(whole, r)
		if r.Method == http.MethodGet && whole.Body.Len() > 1 {
			maps.Copy(out.Header(), whole.Header())
			w.WriteHeader(whole.Code)
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
			_ = http.NewResponseController(out).Flush()
		}
		panic(http.ErrAbortHandler)
	default:
		p.server.ServeHTTP(w, r)
	}
}

func oneIn(n int) bool { return n > 0 && rand.N(n) == 0 }

// answer counts a request as ended once its answer starts, since the client can act on no earlier moment.
type answer struct {
	http.ResponseWriter
	proxy *Proxy
	depth int
	once  sync.Once
}

func (a *answer) answered() {
	a.once.Do(func() {
		a.proxy.locked(func() {
			c := &a.proxy.counts
			c.RoundTrips, c.running = max(c.RoundTrips, a.depth), c.running-1
		})
	})
}

func (a *answer) WriteHeader(status int) {
	if status >= http.StatusOK {
		a.answered()
	}
	a.ResponseWriter.WriteHeader(status)
}

func (a *answer) Write(p []byte) (int, error) {
	a.proxy.locked(func() { a.proxy.counts.Bytes += int64(len(p)) })
	return a.ResponseWriter.Write(p)
}
