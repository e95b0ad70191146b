package sdk_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/decode"
	"tarn/internal/stream"
)

const (
	patience = 2 * time.Minute
	reload   = "location.reload(); await new Promise(() => {})"
)

// A visit is Chromium on a page of www.shop.test, with a proxy before the collector that can fail.
type visit struct {
	*testing.T
	statements, results chan string
	events              *decode.Reader
	down, gpc           atomic.Bool

	mu       sync.Mutex
	requests []string
}

func newVisit(t *testing.T, collectorHost string) *visit {
	c, v := start(t), &visit{T: t, statements: make(chan string), results: make(chan string, 1)}
	target, err := url.Parse(c.url)
	require.NoError(t, err)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.mu.Lock()
		v.requests = append(v.requests, r.Method+" "+r.URL.Path)
		v.mu.Unlock()
		if v.gpc.Load() {
			r.Header.Set("Sec-GPC", "1")
		}
		if v.down.Load() && r.URL.Path != "/tarn.js" {
			w.Header().Set("Access-Control-Allow-Origin", "*")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)

	pages := http.NewServeMux()
	pages.Handle("/", http.FileServer(http.Dir("testdata")))
	pages.HandleFunc("/next", func(w http.ResponseWriter, r *http.Request) {
		result, _ := io.ReadAll(r.Body)
		v.results <- string(result)
		select {
		case statements := <-v.statements:
			_, _ = io.WriteString(w, statements)
		case <-r.Context().Done():
		}
	})
	site := httptest.NewServer(pages)
	t.Cleanup(site.Close)

	v.events, err = decode.NewReader(t.Context(), c.stream, decode.Position{Partition: stream.DiskPartition})
	require.NoError(t, err)
	t.Cleanup(func() { v.events.Close() })
	browse(t, strings.Replace(site.URL, "127.0.0.1", "www.shop.test", 1)+"/tracker.html?key="+c.key+"&host="+strings.Replace(proxy.URL, "127.0.0.1", collectorHost, 1))
	v.result()
	return v
}

func (v *visit) result() string {
	v.Helper()
	select {
	case result := <-v.results:
		require.NotContains(v, result, "failed:")
		return result
	case <-time.After(patience):
		require.FailNow(v, "the page does not answer")
		return ""
	}
}

// run gives what some JavaScript returns in the page.
func (v *visit) run(statements string) string {
	v.Helper()
	v.statements <- statements
	return v.result()
}

// asked lists the requests since it was last called.
func (v *visit) asked() (requests []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	requests, v.requests = v.requests, nil
	return requests
}

type tracked struct {
	Type, Event, Name string
	User              string `json:"user_id"`
	Anonymous         string `json:"anonymous_id"`
	Previous          string `json:"previous_id"`
	Timestamp         time.Time
	Traits            struct{ Plan string }
}

// expect waits for events, each written as its type, name and user, and wants no others before them.
func (v *visit) expect(want ...string) (events []tracked) {
	v.Helper()
	ctx, cancel := context.WithTimeout(v.Context(), patience)
	defer cancel()
	var got []string
	for len(got) < len(want) {
		require.NoError(v, v.events.Poll(ctx, func(e decode.Event) error {
			var it tracked
			require.Empty(v, e.Reason)
			require.NoError(v, json.Unmarshal(e.Data, &it))
			require.NotEmpty(v, it.Anonymous)
			events, got = append(events, it), append(got, strings.Join(strings.Fields(it.Type+" "+it.Event+it.Name+" "+it.User), " "))
			return nil
		}), "so far: %q", got)
	}
	require.Equal(v, want, got)
	return events
}

func TestTrackerOnAnotherSite(t *testing.T) {
	v := newVisit(t, "collector.test")
	v.run(`tarn.page("Pricing"); tarn.track("Scrolled"); await loadTracker(); tarn.identify("ann", {plan: "pro"}); tarn.track("Bought")`)
	first := v.expect("page Pricing", "track Scrolled", "identify ann", "track Bought ann")
	for i, e := range first[1:] {
		require.Equal(t, first[0].Anonymous, e.Anonymous)
		require.True(t, e.Timestamp.After(first[i].Timestamp))
	}
	require.Equal(t, "pro", first[2].Traits.Plan)

	// With timers off, only the beacon can bring this one.
	v.run(`window.setTimeout = () => 1; tarn.track("Left");` + reload)
	require.Equal(t, first[0].Anonymous, v.expect("track Left ann")[0].Anonymous)

	v.run(`await loadTracker(); tarn.track("Back"); tarn.reset(); tarn.track("Browsed"); tarn.alias("bob", "old"); tarn.identify("bob"); await tarn.flush(); tarn.identify("cy")`)
	later := v.expect("track Back ann", "track Browsed", "alias bob", "identify bob", "identify cy")
	require.Equal(t, first[0].Anonymous, later[0].Anonymous, "the id outlives the page without a cookie")
	require.NotEqual(t, later[0].Anonymous, later[1].Anonymous)
	require.Equal(t, []string{later[1].Anonymous, "old"}, []string{later[3].Anonymous, later[2].Previous})
	require.NotEqual(t, later[3].Anonymous, later[4].Anonymous, "another user is another person")

	v.down.Store(true)
	require.Equal(t, "false", v.run(`tarn.track("Retried"); return tarn.flush()`))
	v.down.Store(false)
	v.expect("track Retried cy")

	v.down.Store(true)
	v.run(`tarn.track("Kept"); await tarn.flush();` + reload)
	v.down.Store(false)
	v.run(`await loadTracker(); tarn.track(); tarn.track("Huge", {text: "x".repeat(40000)}); tarn.track("Fine")`)
	v.expect("track Kept cy", "track Fine cy")

	v.down.Store(true)
	require.Equal(t, "false true", v.run(`tarn.track("Dropped"); return await tarn.optOut() + " " + tarn.optedOut()`))
	v.run(reload)
	v.down.Store(false)
	v.asked()
	require.Equal(t, "true", v.run(`tarn.page(); await loadTracker(); tarn.reset(); tarn.identify("dee"); return tarn.flush()`))
	requests := v.asked()
	require.Contains(t, requests, "POST /v1/opt-out", "an opt-out is repeated until it is stored")
	require.NotContains(t, requests, "POST /v1/batch")

	// The server remembers, even if the page has kept only its token.
	v.run(`for (const [key, state] of Object.entries(localStorage)) localStorage[key] = JSON.stringify({token: JSON.parse(state).token});` + reload)
	require.Equal(t, "true", v.run(`tarn.page(); await loadTracker(); await tarn.flush(); return tarn.optedOut()`))
	require.NotContains(t, v.asked(), "POST /v1/batch")
}

func TestTrackerOnItsOwnSite(t *testing.T) {
	v := newVisit(t, "t.shop.test")
	v.run(`Object.defineProperty(navigator, "globalPrivacyControl", {value: true}); tarn.page(); await loadTracker(); tarn.identify("ann"); await tarn.flush()`)
	require.Equal(t, []string{"GET /tarn.js"}, v.asked())
	require.Equal(t, "0", v.run("return localStorage.length"))

	v.run(reload)
	v.gpc.Store(true)
	require.Equal(t, "true 0", v.run(`tarn.page(); await loadTracker(); await tarn.flush(); return tarn.optedOut() + " " + localStorage.length`))
	v.run(reload)
	require.NotContains(t, v.asked(), "POST /v1/batch")
	v.gpc.Store(false)

	v.run(`await loadTracker(); tarn.track("One"); await tarn.flush(); localStorage.clear();` + reload)
	one := v.expect("track One")
	v.run(`await loadTracker(); tarn.track("Two"); await tarn.flush(); await tarn.optOut(); localStorage.clear();` + reload)
	require.Equal(t, one[0].Anonymous, v.expect("track Two")[0].Anonymous, "the cookie outlives the page's storage")
	v.asked()
	require.Equal(t, "true", v.run(`tarn.page(); await loadTracker(); await tarn.flush(); return tarn.optedOut()`))
	require.NotContains(t, v.asked(), "POST /v1/batch")
}
