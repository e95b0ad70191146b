// Package engines tests Trino and Athena as Tarn's engines: the real Trino for answers, and a scripted one for faults.
package engines

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv/tarntest"
)

// scriptedTrino gives each query the rows 1, 2 and 3 on a page each, and the start-up check its schema.
type scriptedTrino struct {
	*httptest.Server
	started, cancelled atomic.Int64
	running            atomic.Bool

	mu sync.Mutex
	// fault may answer a page in its place.
	fault func(w http.ResponseWriter, r *http.Request, page int) bool
}

func (s *scriptedTrino) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	page, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/page/"))
	s.mu.Lock()
	fault := s.fault
	s.mu.Unlock()
	if r.Method == http.MethodDelete {
		s.cancelled.Add(1)
		return
	} else if fault != nil && fault(w, r, page) {
		return
	}
	rest := fmt.Sprintf(`, "data": [[%d]]`, page)
	if page == 0 {
		rest = ""
		s.started.Add(1)
	}
	if page < 3 {
		rest += fmt.Sprintf(`, "nextUri": "%s/page/%d"`, s.URL, page+1)
	}
	fmt.Fprintf(w, `{"id": "q", "columns": [{"name": "n", "type": "bigint", "typeSignature": {"rawType": "bigint"}}]%s}`, rest)
}

func (s *scriptedTrino) fail(fault func(w http.ResponseWriter, r *http.Request, page int) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
	s.started.Store(0)
	s.cancelled.Store(0)
	s.running.Store(false)
}

// loseNode ends the first query that reaches a page.
func (s *scriptedTrino) loseNode(at int) {
	var lost atomic.Bool
	s.fail(func(w http.ResponseWriter, _ *http.Request, page int) bool {
		if page != at || lost.Swap(true) {
			return false
		}
		fmt.Fprint(w, `{"id": "q", "error": {"message": "worker-7 is gone", "errorName": "REMOTE_HOST_GONE", "errorType": "INTERNAL_ERROR"}}`)
		return true
	})
}

// stall has queries run for ever.
func (s *scriptedTrino) stall() {
	s.fail(func(w http.ResponseWriter, _ *http.Request, page int) bool {
		if page > 0 {
			s.running.Store(true)
			time.Sleep(10 * time.Millisecond)
			fmt.Fprintf(w, `{"id": "q", "nextUri": "%s/page/1"}`, s.URL)
		}
		return page > 0
	})
}

func scripted(t *testing.T) (*site, *scriptedTrino, *athenaServer) {
	trino := &scriptedTrino{}
	trino.Server = httptest.NewServer(trino)
	t.Cleanup(trino.Close)
	athena := startAthena(t, trino.URL)
	s := &site{tarntest.New(t)}
	s.configure("engines: {trino: %q, athena: %q}\nquery: {timeout: 1h}", trino.URL, athenaURL)
	return s, trino, athena
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, tarntest.Patience, 10*time.Millisecond)
}

func TestPassingFaultsAreRetriedAndNoRowComesTwice(t *testing.T) {
	s, trino, athena := scripted(t)
	var requests atomic.Int64
	trino.fail(func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		switch requests.Add(1) % 3 {
		case 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case 2: // an answer that is cut short
			w.Header().Set("Content-Length", "100")
		default:
			return false
		}
		return true
	})
	assert.Equal(t, "[[1],[2],[3]]", s.rows("trino", "SELECT 1"))
	assert.EqualValues(t, 1, trino.started.Load())

	for _, engine := range remotes {
		trino.loseNode(1)
		assert.Equal(t, "[[1],[2],[3]]", s.rows(engine, "SELECT 1"))
		assert.EqualValues(t, 2, trino.started.Load())
	}
	trino.loseNode(2)
	assert.Contains(t, s.fails("sql", "--engine", "trino", "SELECT 1"), "worker-7 is gone")
	assert.EqualValues(t, 1, trino.started.Load())

	athena.mu.Lock()
	athena.refusals = 5 // all that the SDK tries by itself
	athena.mu.Unlock()
	assert.Equal(t, "[[1],[2],[3]]", s.rows("athena", "SELECT 2"))

	before := len(athena.since(0))
	long := s.Command(t.Context(), "sql", "--engine", "athena")
	long.Stdin = strings.NewReader("SELECT '" + strings.Repeat("x", 262_144) + "'")
	out, err := long.CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "the limit is 262144")
	assert.Empty(t, athena.since(before))
}

func TestAnExpiredSnapshotIsReplaced(t *testing.T) {
	s, trino, _ := scripted(t)
	s.Run("load", "events", s.Write(".jsonl", `{"timestamp":"2024-01-01T00:00:00Z","user_id":"a"}`))
	var asked []string
	trino.fail(func(w http.ResponseWriter, r *http.Request, _ int) bool {
		text, _ := io.ReadAll(r.Body)
		if asked = append(asked, string(text)); len(asked)%2 == 1 {
			s.Try("load", "events", s.Write(".jsonl", fmt.Sprintf(`{"timestamp":"2024-01-01T00:00:00Z","user_id":"u%d"}`, len(asked))))
			fmt.Fprint(w, `{"id": "q", "error": {"message": "Iceberg snapshot ID does not exists: 1", "errorType": "USER_ERROR"}}`)
		} else {
			fmt.Fprint(w, `{"id": "q", "data": [["a", 2]], "columns": [{"name": "u", "typeSignature": {"rawType": "varchar"}}, {"name": "n", "typeSignature": {"rawType": "bigint"}}]}`)
		}
		return true
	})
	assert.Equal(t, `[["a",2]]`, s.rows("trino", "SELECT 1 FROM events"))
	assert.Contains(t, s.Run("audience", "size", "events", "{min_count: 2}", "--engine", "trino").Out, `"estimate":1,`)
	trino.Close() // after which asked is this goroutine's
	require.Len(t, asked, 4)
	assert.NotEqual(t, asked[0], asked[1])
	assert.NotEqual(t, asked[2], asked[3])
}

func TestAQueryEndsWithItsAsker(t *testing.T) {
	s, trino, _ := scripted(t)
	key := s.Key("read")
	server := s.Serve("--roles", "query")
	s.configure("engines: {trino: %q, athena: %q}\nquery: {timeout: 2s}", trino.URL, athenaURL)
	hasty := s.Serve("--roles", "query")
	for _, engine := range remotes {
		for name, ask := range map[string]func(){
			"Ctrl-C": func() {
				command := s.Command(t.Context(), "sql", "--engine", engine, "SELECT 1")
				require.NoError(t, command.Start())
				eventually(t, trino.running.Load)
				require.NoError(t, command.Process.Signal(os.Interrupt))
				require.Error(t, command.Wait())
			},
			"client leaves": func() {
				ctx, leave := context.WithCancel(t.Context())
				go func() { _, _ = server.Call(ctx, key, "/api/sql", sqlBody(engine, "SELECT 1")) }()
				eventually(t, trino.running.Load)
				leave()
			},
			"time limit": func() {
				_, err := hasty.Call(t.Context(), key, "/api/sql", sqlBody(engine, "SELECT 1"))
				require.ErrorContains(t, err, "took over 2s")
			},
		} {
			t.Log(engine, name)
			trino.stall()
			ask()
			eventually(t, func() bool { return trino.cancelled.Load() == 1 || !trino.running.Load() }) // time may be up before it starts
		}
	}

	trino.loseNode(2)
	_, err := server.Call(t.Context(), key, "/api/sql", sqlBody("trino", "SELECT 1"))
	require.ErrorContains(t, err, "500")
	assert.NotContains(t, err.Error(), "worker-7")
}

func TestWrongSettingsStopTheStartAndShowNoSecret(t *testing.T) {
	s, trino, _ := scripted(t)
	secure := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "hush" && r.Header.Get("Authorization") != "Bearer hush" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		trino.ServeHTTP(w, r)
	}))
	defer secure.Close()
	host := secure.Listener.Addr().String()
	ca := filepath.Join(s.Dir, "ca.pem")
	require.NoError(t, os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw}), 0o600))
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()

	for _, c := range []struct{ setting, value, want string }{
		{"trino", "https://me:hush-not@" + host + "?ca=" + ca, "401"},
		{"trino", "https://me:hush@" + host, "certificate"},
		{"trino", "http://me:hush@" + host, "needs https"},
		{"trino", "https://me:hush%zz@" + host, "must be a URL"},
		{"trino", "https://" + host + "?hush=1", "unknown option"},
		{"trino", other.URL, "404"},
		{"athena", "athena://secondary", "WorkGroup is not found"},
		{"athena", "athena://me:hush@primary", "must be a URL"},
		{"audiences", "trino", "an engine that is set up"},
	} {
		s.configure("engines: {%s: %q}", c.setting, c.value)
		message := s.fails("serve", "--listen", "127.0.0.1:0")
		assert.Contains(t, message, "engines."+c.setting)
		assert.Contains(t, message, c.want)
		assert.NotContains(t, message, "hush")
	}
	for _, url := range []string{"https://me:hush@" + host + "?ca=" + ca, "https://" + host + "?token=hush&ca=" + ca} {
		s.configure("engines: {trino: %q}", url)
		assert.Equal(t, "[[1],[2],[3]]", s.rows("trino", "SELECT 1"))
	}
	assert.Contains(t, s.fails("sql", "--engine", "athena", "SELECT 1"), "set engines.athena")

	t.Setenv("AWS_ACCESS_KEY_ID", "other")
	s.configure("engines: {athena: %q}", athenaURL)
	assert.Contains(t, s.fails("serve", "--listen", "127.0.0.1:0"), "engines.athena: UnrecognizedClientException")
}

func TestAnEngineThatHasWorkedIsOnlyDown(t *testing.T) {
	s, trino, _ := scripted(t)
	s.configure("engines: {trino: %q}", trino.URL)
	key := s.Key("read")
	s.Serve("--roles", "query")
	trino.fail(func(w http.ResponseWriter, _ *http.Request, _ int) bool {
		fmt.Fprint(w, `{"id": "q", "error": {"message": "still initializing", "errorName": "SERVER_STARTING_UP"}}`)
		return true
	})
	server := s.Serve("--roles", "query")
	assert.Contains(t, server.Log(), "engines.trino: still initializing")
	got, err := server.Call(t.Context(), key, "/api/sql", sqlBody("duckdb", "SELECT 7"))
	require.NoError(t, err)
	assert.JSONEq(t, "[[7]]", string(tarntest.Decode[answer](t, got).Rows))

	s.configure("engines: {trino: %q}", trino.URL+"?catalog=other")
	assert.Contains(t, s.fails("serve", "--listen", "127.0.0.1:0"), "engines.trino: still initializing")
}
