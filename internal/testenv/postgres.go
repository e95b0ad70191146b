package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// nobody runs PostgreSQL for root, whom it refuses.
const nobody = 65534

// PostgresPassword is in the URL that Postgres returns.
const PostgresPassword = "dummy-password"

// Postgres starts an empty PostgreSQL server on loopback, and returns the URL of a database on it.
func Postgres(t *testing.T) string {
	t.Helper()
	bin := Need(t, "TARN_POSTGRES_BIN")
	dir, err := os.MkdirTemp("", "tarn-postgres") //nolint:usetesting // the parents of t.TempDir are closed to other users
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	as := &syscall.SysProcAttr{}
	if os.Getuid() == 0 {
		as.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	command := func(program string, args ...string) *exec.Cmd {
		c := exec.CommandContext(t.Context(), filepath.Join(bin, program), args...)
		c.Dir, c.SysProcAttr = dir, as
		return c
	}
	if out, err := command("initdb", "-D", dir, "-U", "tarn", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	address := freeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	server := command("postgres", "-D", dir, "-h", host, "-p", port, "-k", "", "-F")
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGQUIT) } // a kill would leave its children
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if command("pg_isready", "-h", host, "-p", port, "-U", "tarn", "-d", "postgres").Run() == nil {
			return fmt.Sprintf("postgres://tarn:%s@%s/postgres?sslmode=disable", PostgresPassword, address)
		}
	}
	t.Fatal("PostgreSQL did not start")
	return ""
}

func freeAddress(t *testing.T) string {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer free.Close()
	return free.Addr().String()
}
