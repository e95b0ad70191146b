// Package nodes tests several tarn serve on one lake, with the real binary.
package nodes

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
	"tarn/internal/testenv/tarntest"
)

// patience only ends a test that would otherwise hang.
const patience = 2 * time.Minute

// A site is a folder with a tarn.yaml.
type site struct {
	*tarntest.Site
	dir string
}

func newSite(t *testing.T, config string, values ...any) site {
	home := tarntest.AtHome(t)
	s := site{home, home.Dir}
	s.write("tarn.yaml", config, values...)
	return s
}

// another is a machine that has the same tarn.yaml, and shares nothing else.
func (s site) another() site {
	config, err := os.ReadFile(filepath.Join(s.dir, "tarn.yaml"))
	require.NoError(s, err)
	return newSite(s.T, "%s", config)
}

// secrets are in the settings, and must show nowhere.
var secrets = []string{testenv.PostgresPassword, testenv.S3Secret, "hush"}

func (s site) keepsSecrets(text string) {
	for _, secret := range secrets {
		assert.NotContains(s, text, secret)
	}
}

func (s site) write(name, content string, values ...any) {
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), fmt.Appendf(nil, content, values...), 0o600))
}

// try gives the output, what went to standard error, and the exit status.
func (s site) try(args ...string) (stdout, stderr string, status int) {
	o := s.Try(args...)
	s.keepsSecrets(o.Out + o.Errors)
	return o.Out, o.Errors, o.Status
}

func (s site) tarn(args ...string) string {
	s.Helper()
	stdout, stderr, status := s.try(args...)
	require.Zero(s, status, stdout+stderr)
	return stdout
}

func decode[T any](t require.TestingT, text string) (value T) { return tarntest.Decode[T](t, text) }

func (s site) key(flags ...string) string {
	return decode[struct{ Key string }](s, s.tarn(append([]string{"key", "create", "--role"}, flags...)...)).Key
}

func (s site) rows(t require.TestingT, query string, flags ...string) string {
	stdout, stderr, status := s.try(append([]string{"sql", query}, flags...)...)
	require.Zero(t, status, stderr)
	return string(decode[struct{ Rows json.RawMessage }](t, stdout).Rows)
}

func (s site) eventually(check func(c *assert.CollectT)) {
	s.Helper()
	require.EventuallyWithT(s, check, patience, 500*time.Millisecond)
}

type node struct {
	site
	*tarntest.Server
}

func (s site) start(roles string) *node {
	n := &node{s, s.Serve("--roles", roles)}
	s.Cleanup(func() { s.keepsSecrets(n.Log()) })
	return n
}

func (n *node) signal(signal syscall.Signal) { require.NoError(n, n.Process.Signal(signal)) }

func (n *node) stop() {
	n.signal(syscall.SIGTERM)
	require.NoError(n, n.Wait())
}

// call posts the body, or without one gets. The status is 0 if there was no answer.
func (n *node) call(key, path, body string) (status int, answer string) {
	var sent []byte
	if body != "" {
		sent = []byte(body)
	}
	answer, err := n.Call(n.Context(), key, path, sent)
	if refused, ok := errors.AsType[*tarntest.StatusError](err); ok {
		return refused.Status, refused.Answer
	} else if err != nil {
		return 0, err.Error()
	}
	return http.StatusOK, answer
}

func (n *node) metric(t require.TestingT, key, name string) (value float64) {
	_, text := n.call(key, "/metrics", "")
	_, line, _ := strings.Cut(text, "\n"+name+" ")
	_, err := fmt.Sscan(line, &value)
	require.NoError(t, err, name)
	return value
}

func message(id string) string {
	return fmt.Sprintf(`{"messageId":%q,"event":"buy","userId":"user-%[1]s"}`, id)
}

// A cable passes connections on to a server, unless it is cut.
type cable struct {
	net.Listener
	isCut atomic.Bool
	open  sync.Map
}

func newCable(t *testing.T, server string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	c := &cable{Listener: listener}
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := c.Accept(); err == nil; near, err = c.Accept() {
			c.open.Store(near, nil)
			if c.isCut.Load() {
				_ = near.Close()
			} else if far, err := net.Dial("tcp", server); err == nil {
				go pass(near, far)
				go pass(far, near)
			}
		}
	}()
	return c
}

func (c *cable) cut() {
	c.isCut.Store(true)
	for conn := range c.open.Range {
		_ = conn.(net.Conn).Close()
	}
}
