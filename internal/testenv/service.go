package testenv

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Long skips a test that is slow or starts Trino, unless TARN_LONG_TESTS is set.
func Long(t testing.TB) {
	t.Helper()
	if os.Getenv("TARN_LONG_TESTS") == "" {
		t.Skip("is long: set TARN_LONG_TESTS=1")
	}
}

// service is a server that scripts/services runs until the test ends.
type service struct {
	t                  *testing.T
	name, address, log string
	ended              chan struct{}
}

func startService(t *testing.T, name, dir string, env ...string) *service {
	t.Helper()
	s := &service{t, name, freeAddress(t), filepath.Join(t.TempDir(), "log"), make(chan struct{})}
	if name == "seaweedfs" {
		s.address = freePorts(t, seaweedPorts)
	}
	log, err := os.Create(s.log)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	script := filepath.Join(must(t, moduleRoot), "scripts", "services")
	if _, err := os.Stat(script); err != nil { // so that go test sees it change
		t.Fatal(err)
	}
	_, port, _ := net.SplitHostPort(s.address)
	server := exec.CommandContext(t.Context(), script, "run", name, dir, port)
	server.Env, server.Stdout, server.Stderr = append(os.Environ(), env...), log, log
	if name == "postgres" {
		server.Cancel = func() error { return server.Process.Signal(syscall.SIGQUIT) } // a kill would leave its children
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = server.Wait() // the end of the context kills it
		close(s.ended)
	}()
	t.Cleanup(func() { <-s.ended })
	return s
}

func (s *service) url() string { return "http://" + s.address }

func (s *service) await(ready func() bool) {
	s.t.Helper()
	for deadline := time.After(5 * time.Minute); !ready(); {
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-s.ended:
		case <-deadline:
		}
		log, _ := os.ReadFile(s.log)
		s.t.Fatalf("%s did not start:\n%s", s.name, log[max(0, len(log)-4000):])
	}
}

func (s *service) awaitPort() {
	s.t.Helper()
	s.await(func() bool {
		conn, err := net.Dial("tcp", s.address)
		return err == nil && conn.Close() == nil
	})
}

// awaitPage waits until a path answers 200 with a text in its body.
func (s *service) awaitPage(path, text string) {
	s.t.Helper()
	s.await(func() bool {
		response, err := http.Get(s.url() + path)
		if err != nil {
			return false
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.StatusCode == http.StatusOK && strings.Contains(string(body), text)
	})
}
