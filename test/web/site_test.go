// Package web_test uses the pages of the real binary in a real Chromium. With TARN_SCREENSHOTS set to a folder, the
// tests leave pictures of the pages there.
package web_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

// patience only ends a test that would otherwise hang.
const patience = time.Minute

// markup is event text that would run, or load something, if a page took it for HTML.
const markup = `"'></script></textarea><img src=x onerror=alert(1)><b id=injected>`

// A site is a folder with a lake, an admin key and a server.
type site struct {
	t          *testing.T
	dir, admin string
	URL        string
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir()}
	s.admin = s.key("--role", "admin")
	s.URL = s.serve()
	return s
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), testenv.Tarn(s.t), append(args, "--format", "json")...)
	cmd.Dir = s.dir
	return cmd
}

// tarn runs a command, and returns its JSON. Rows that are set aside are no failure.
func (s *site) tarn(args ...string) string {
	s.t.Helper()
	var stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != 3 {
		require.NoError(s.t, err, stderr.String())
	}
	return string(out)
}

// file writes a new file, and returns its path.
func (s *site) file(name, content string) string {
	path := filepath.Join(s.t.TempDir(), name)
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (s *site) load(table, lines string) {
	s.t.Helper()
	s.tarn("load", table, s.file("rows.jsonl", lines))
}

func (s *site) key(flags ...string) string {
	var made struct{ Key string }
	require.NoError(s.t, json.Unmarshal([]byte(s.tarn(append([]string{"key", "create"}, flags...)...)), &made))
	return made.Key
}

// serve starts one more server, and returns its URL.
func (s *site) serve(flags ...string) string {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(s.t, err)
	defer log.Close()
	cmd := s.command(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	cmd.Stderr = log
	stdout, err := cmd.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, cmd.Start())
	s.t.Cleanup(func() {
		if _ = cmd.Wait(); s.t.Failed() { // the test's context has killed it
			s.t.Log(s.log())
		}
	})
	var started struct{ URL string }
	require.NoError(s.t, json.NewDecoder(stdout).Decode(&started))
	return started.URL
}

func (s *site) log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

// open signs a new browser profile in as an admin, and goes to a path.
func (s *site) open(t *testing.T, path string) *tab {
	t.Helper()
	return s.openAs(t, s.admin, path)
}

func (s *site) openAs(t *testing.T, key, path string) *tab {
	t.Helper()
	tab := newTab(t)
	tab.navigate(s.URL + path)
	tab.fill("[name=key]", key)
	tab.click("#sign-in .primary")
	tab.waitFor(".shell")
	return tab
}
