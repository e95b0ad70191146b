// Package tarntest drives the real binary on a lake of its own, as a user does.
package tarntest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

// Patience only ends what would otherwise hang.
const Patience = 3 * time.Minute

// Setting is the number in an environment variable.
func Setting(t testing.TB, variable string, otherwise int) int {
	value, err := strconv.Atoi(cmp.Or(os.Getenv(variable), strconv.Itoa(otherwise)))
	require.NoError(t, err, variable)
	return value
}

// Site is a working folder and a lake.
type Site struct {
	*testing.T
	Dir, Lake string
	binary    string
	files     atomic.Int64
}

// Binary is the work tree's, unless TARN_BINARY names another build to test.
func Binary(t testing.TB) string {
	if binary := os.Getenv("TARN_BINARY"); binary != "" {
		return binary
	}
	return testenv.Tarn(t)
}

// New makes the folder. The first command that writes makes the lake.
func New(t *testing.T) *Site {
	dir := t.TempDir()
	return &Site{T: t, Dir: dir, Lake: filepath.Join(dir, "lake"), binary: Binary(t)}
}

// AtHome is New with the lake where it is by default.
func AtHome(t *testing.T) *Site {
	s := New(t)
	s.Lake = filepath.Join(s.Dir, "tarn-data")
	return s
}

// Write makes an input file with a new name.
func (s *Site) Write(extension, content string) string {
	path := filepath.Join(s.Dir, fmt.Sprint(s.files.Add(1), extension))
	require.NoError(s, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Command answers in JSON. If ctx ends first, it prints its goroutines and ends.
func (s *Site) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.binary, append(args, "--lake", s.Lake, "--format", "json")...)
	cmd.Dir, cmd.WaitDelay = s.Dir, 5*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGQUIT) }
	return cmd
}

// Outcome is how a command ended. Its Status is -1 after a signal.
type Outcome struct {
	Status      int
	Out, Errors string
}

// Try runs a command, which may fail but not hang.
func (s *Site) Try(args ...string) Outcome {
	ctx, cancel := context.WithTimeout(s.Context(), Patience)
	defer cancel()
	var out, log strings.Builder
	cmd := s.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &out, &log
	if err := cmd.Run(); ctx.Err() != nil || cmd.ProcessState == nil {
		s.Errorf("tarn %s: %v\n%s", args, cmp.Or(ctx.Err(), err), &log)
	}
	return Outcome{cmd.ProcessState.ExitCode(), out.String(), log.String()}
}

// Run runs a command that must succeed.
func (s *Site) Run(args ...string) Outcome {
	s.Helper()
	o := s.Try(args...)
	require.Zero(s, o.Status, "tarn %s: %s%s", args, o.Out, o.Errors)
	return o
}

// Decode reads JSON.
func Decode[T any](t require.TestingT, text string) (value T) {
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// Key makes a key.
func (s *Site) Key(role string, flags ...string) string {
	return Decode[struct{ Key string }](s, s.Run(append([]string{"key", "create", "--role", role}, flags...)...).Out).Key
}

// Server is a running tarn serve.
type Server struct {
	*exec.Cmd
	URL    string
	log    string
	client http.Client
}

// Serve starts a server on a free port. It is killed with the test.
func (s *Site) Serve(flags ...string) *Server {
	server := &Server{
		Cmd: s.Command(s.Context(), append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...),
		log: s.Write(".log", ""), client: http.Client{Transport: &http.Transport{}, Timeout: Patience},
	}
	log, err := os.OpenFile(server.log, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(s, err)
	defer log.Close()
	server.Stderr, server.Cancel = log, func() error { return server.Process.Kill() }
	stdout, err := server.StdoutPipe()
	require.NoError(s, err)
	require.NoError(s, server.Start())
	s.Cleanup(func() {
		if _ = server.Wait(); s.Failed() { // it may have been waited for
			s.Log(server.Log())
		}
	})
	var started struct{ URL string }
	require.NoError(s, json.NewDecoder(stdout).Decode(&started), "the server did not start")
	server.URL = started.URL
	return server
}

// End signals the server, and waits for it.
func (s *Server) End(signal os.Signal) error { return errors.Join(s.Process.Signal(signal), s.Wait()) }

// Log is what the server has written to stderr.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.log)
	return string(text)
}

// StatusError is an answer other than 200.
type StatusError struct {
	Status int
	Answer string
}

func (e *StatusError) Error() string { return fmt.Sprint(e.Status, " ", e.Answer) }

// Call posts the body, or without one gets.
func (s *Server) Call(ctx context.Context, key, path string, body []byte) (string, error) {
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL+path, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Authorization", "Bearer "+key)
	response, err := s.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = &StatusError{response.StatusCode, string(answer)}
	}
	return string(answer), err
}
