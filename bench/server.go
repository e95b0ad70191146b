package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/valyala/fasthttp"

	"tarn/internal/sample"
)

// A server is a process that has printed its URL as JSON.
type server struct {
	URL string
	cmd *exec.Cmd
}

func (b *bench) serve(pkg string, args ...string) (*server, error) {
	cmd, err := b.command(pkg, args...)
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s := &server{cmd: cmd}
	if err := json.NewDecoder(stdout).Decode(s); err != nil {
		return nil, errors.Join(fmt.Errorf("%s printed no URL: %w", cmd, err), s.stop())
	}
	return s, nil
}

func (s *server) stop() error {
	return errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait())
}

// queryRole gives the flags of a server that only answers queries, with a file that has this text.
func (b *bench) queryRole(settings string) ([]string, error) {
	config := filepath.Join(b.scratch, "query.yaml")
	return []string{"--roles", "query", "--config", config}, os.WriteFile(config, []byte(settings), 0o644)
}

// A liveLake is a lake with keys, and a server on it.
type liveLake struct {
	*server
	*table
	write, read struct{ Key string }
}

func (b *bench) serveLake(flags ...string) (*liveLake, error) {
	lake, err := b.fresh("lake")
	if err != nil {
		return nil, err
	}
	return (&table{bench: b, name: "events", lake: lake}).serve(flags...)
}

func (t *table) serve(flags ...string) (l *liveLake, err error) {
	l = &liveLake{table: t}
	for role, key := range map[string]any{"write --table events": &l.write, "read": &l.read} {
		if _, err := l.tarn(key, strings.Fields("key create --role "+role)...); err != nil {
			return nil, err
		}
	}
	l.server, err = t.bench.serve("cmd/tarn", append([]string{"serve", "--listen", "127.0.0.1:0", "--lake", l.lake, "--format", "json"}, flags...)...)
	return l, err
}

// messages are tracking messages of about 2.2 KB.
func messages(n int) ([][]byte, error) {
	var lines bytes.Buffer
	err := sample.Messages(&lines, sample.Options{Rows: n, Users: 1_000_000})
	return bytes.Split(bytes.TrimSpace(lines.Bytes()), []byte("\n")), err
}

// A client is one connection. It does as little as it can, since it shares the cores with the server.
type client struct {
	net.Conn
	answers *bufio.Reader
	answer  fasthttp.Response
}

func (s *server) dial() (*client, error) {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	return &client{Conn: conn, answers: bufio.NewReader(conn)}, err
}

func appendPost(b []byte, path, key string, body []byte) []byte {
	const head = "POST %s HTTP/1.1\r\nHost: tarn\r\nAuthorization: Bearer %s\r\nUser-Agent: bench\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
	return append(fmt.Appendf(b, head, path, key, len(body)), body...)
}

// do fails unless the status is 200.
func (c *client) do(request []byte) error {
	if _, err := c.Write(request); err != nil {
		return err
	}
	if err := c.answer.Read(c.answers); err != nil {
		return err
	}
	if status := c.answer.StatusCode(); status != fasthttp.StatusOK {
		return fmt.Errorf("status %d: %s", status, c.answer.Body())
	}
	return nil
}
