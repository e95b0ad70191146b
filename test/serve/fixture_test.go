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

	"tarn/internal/testenv"
)

// patience only ends a test that would otherwise hang.
const patience = time.Minute

// A site is a folder with a lake, two keys, and at most one server.
type site struct {
	*testing.T
	dir         string
	write, read string
	client      *http.Client

	server *exec.Cmd
	url    string
}

func newSite(t *testing.T, config string) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir(), client: &http.Client{Timeout: patience, Transport: &http.Transport{}}}
	require.NoError(t, os.WriteFile(filepath.Join(s.dir, "tarn.yaml"), []byte(config), 0o600))
	s.write, s.read = s.key("write", "--app", "shop"), s.key("read")
	return s
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), testenv.Tarn(s.T), append(args, "--format", "json")...)
	cmd.Dir = s.dir
	return cmd
}

func (s *site) tarn(args ...string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(s, err, stderr.String())
	return string(out)
}

func decode[T any](t require.TestingT, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

type key struct{ ID, Key string }

func (s *site) key(role string, flags ...string) string {
	return decode[key](s, s.tarn(append([]string{"key", "create", "--role", role}, flags...)...)).Key
}

func (s *site) start(flags ...string) *site {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(s, err)
	defer log.Close()
	cmd := s.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	require.NoError(s, err)
	require.NoError(s, cmd.Start())
	s.Cleanup(func() {
		if _ = cmd.Wait(); s.Failed() { // the test's context has killed it
			s.Log(s.log())
		}
	})
	var started struct{ URL string }
	require.NoError(s, json.NewDecoder(stdout).Decode(&started))
	s.server, s.url = cmd, started.URL
	return s
}

func (s *site) stop() {
	require.NoError(s, s.server.Process.Signal(syscall.SIGTERM))
	require.NoError(s, s.server.Wait())
}

func (s *site) log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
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
