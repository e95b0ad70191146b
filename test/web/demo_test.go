package web_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type runningDemo struct {
	Link, Lake string
	cmd        *exec.Cmd
}

func (s *site) demoCommand(temp string, flags ...string) *exec.Cmd {
	cmd := s.command(append([]string{"demo", "--days", "5"}, flags...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+temp, "TARN_LAKE=mine")
	return cmd
}

func (s *site) demo(temp string) runningDemo {
	d := runningDemo{cmd: s.demoCommand(temp, "--listen", "127.0.0.1:0")}
	d.cmd.Stderr = s.t.Output()
	stdout, err := d.cmd.StdoutPipe()
	require.NoError(s.t, err)
	require.NoError(s.t, d.cmd.Start())
	s.t.Cleanup(func() { _ = d.cmd.Wait() })
	require.NoError(s.t, json.NewDecoder(stdout).Decode(&d))
	return d
}

func entries(t *testing.T, dir string) []string {
	names, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	return names
}

func TestDemo(t *testing.T) {
	t.Parallel()
	tab, temp := newTab(t), t.TempDir()
	s, elsewhere := &site{t: t, dir: t.TempDir()}, &site{t: t, dir: t.TempDir()}
	config := filepath.Join(s.dir, "tarn.yaml")
	require.NoError(t, os.WriteFile(config, []byte("database: ${NOT_FOR_THE_DEMO}\n"), 0o600))

	killed := s.demo(temp)
	require.NoError(t, killed.cmd.Process.Kill())
	require.Error(t, killed.cmd.Wait())
	require.DirExists(t, killed.Lake)
	d := s.demo(temp)
	assert.NoDirExists(t, killed.Lake)

	tab.navigate(d.Link)
	tab.click(`.sidebar a[href="/audiences"]`)
	tab.waitFor("#saved-win-back")
	assert.Equal(t, 5, tab.count(".aud-listed-size .num"))

	// Rows with a stream as their source came through the collector.
	for _, rows := range []string{"auctions WHERE _source LIKE 'stream:%'", "auctions_rejects", "events_rejects", "daily_spend", "hourly_orders"} {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			out, err := elsewhere.command("sql", fmt.Sprintf("SELECT count(*) > 0 FROM %s", rows), "--lake", d.Lake).Output()
			require.NoError(c, err)
			require.Contains(c, string(out), "[[true]]")
		}, 2*patience, 500*time.Millisecond, rows)
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	out, err := s.demoCommand(temp, "--listen", taken.Addr().String()).CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, "^tarn: .*address already in use: --listen chooses another", string(out))

	require.NoError(t, d.cmd.Process.Signal(syscall.SIGINT))
	require.NoError(t, d.cmd.Wait())
	assert.Empty(t, entries(t, temp))
	assert.Equal(t, []string{config}, entries(t, s.dir))
}
