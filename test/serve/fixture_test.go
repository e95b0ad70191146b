// Package serve tests tarn serve from outside, with the real binary.
package serve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv/tarntest"
)

// patience only ends a test that would otherwise hang.
const patience = time.Minute

// A site is a folder with a lake, two keys, and at most one server.
type site struct {
	*tarntest.Site
	dir         string
	write, read string
	client      *http.Client

	server  *exec.Cmd
	url     string
	started []*tarntest.Server
}

func newSite(t *testing.T, config string) *site {
	t.Parallel()
	s := &site{Site: tarntest.AtHome(t), client: &http.Client{Timeout: patience, Transport: &http.Transport{}}}
	s.dir = s.Dir
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "tarn.yaml"), []byte(config), 0o600))
	s.write, s.read = s.key("write", "--app", "shop"), s.key("read")
	return s
}

func (s *site) command(args ...string) *exec.Cmd { return s.Command(s.Context(), args...) }

func (s *site) tarn(args ...string) string {
	s.Helper()
	return s.Run(args...).Out
}

func decode[T any](t require.TestingT, text string) (value T) { return tarntest.Decode[T](t, text) }

type key struct{ ID, Key string }

func (s *site) key(role string, flags ...string) string { return s.Key(role, flags...) }

func (s *site) start(flags ...string) *site {
	server := s.Serve(flags...)
	s.server, s.url, s.started = server.Cmd, server.URL, append(s.started, server)
	return s
}

func (s *site) stop() {
	require.NoError(s, s.server.Process.Signal(syscall.SIGTERM))
	require.NoError(s, s.server.Wait())
}

func (s *site) log() string {
	var text strings.Builder
	for _, server := range s.started {
		text.WriteString(server.Log())
	}
	return text.String()
}

// open posts the body, or without one gets. Headers are names and values.
func (s *site) open(key, path, body string, headers ...string) (*http.Response, error) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return s.client.Do(request)
}

// call gives status 0 and the error if there was no answer.
func (s *site) call(key, path, body string) (status int, answer string) {
	response, err := s.open(key, path, body)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// expect also checks that a refusal has a JSON reason.
func (s *site) expect(want int, key, path, body string) string {
	s.Helper()
	status, answer := s.call(key, path, body)
	require.Equal(s, want, status, "%s %.80s: %s", path, body, answer)
	if status != http.StatusOK {
		require.NotEmpty(s, decode[struct{ Error string }](s, answer).Error)
	}
	return answer
}

func message(id, event string) string {
	return fmt.Sprintf(`{"messageId":%q,"event":%q,"userId":"user-%[1]s","properties":{"id":%[1]q}}`, id, event)
}

func (s *site) track(id, event string) {
	s.Helper()
	s.expect(http.StatusOK, s.write, "/v1/track", message(id, event))
}

func sql(text string) string {
	body, _ := json.Marshal(map[string]string{"sql": text})
	return string(body)
}

func (s *site) eventually(check func(c *assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, patience, 100*time.Millisecond)
}

// await waits until a query gives these rows. The key defaults to the site's read key.
func (s *site) await(key, query, rows string) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		_, answer := s.call(cmp.Or(key, s.read), "/api/sql", sql(query))
		require.Equal(c, rows, string(decode[struct{ Rows json.RawMessage }](c, answer).Rows), answer)
	})
}
