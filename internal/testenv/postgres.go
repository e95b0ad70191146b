package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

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
	s := startService(t, "postgres", dir)
	host, port, _ := net.SplitHostPort(s.address)
	s.await(func() bool {
		return exec.CommandContext(t.Context(), filepath.Join(bin, "pg_isready"), "-h", host, "-p", port, "-U", "tarn", "-d", "postgres").Run() == nil
	})
	return fmt.Sprintf("postgres://tarn:%s@%s/postgres?sslmode=disable", PostgresPassword, s.address)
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
