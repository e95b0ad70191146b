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

	"tarn/internal/sample"
)

type runningDemo struct {
	Link, Lake string
	cmd        *exec.Cmd
}

func (s *site) demoCommand(temp string, flags ...string) *exec.Cmd {
	cmd := s.command(append([]string{"demo"}, flags...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+temp, "TARN_LAKE=mine")
	return cmd
}

func (s *site) demo(temp, days string) runningDemo {
	d := runningDemo{cmd: s.demoCommand(temp, "--days", days, "--listen", "127.0.0.1:0")}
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

	killed := s.demo(temp, "1")
	require.NoError(t, killed.cmd.Process.Kill())
	require.Error(t, killed.cmd.Wait())
	require.DirExists(t, killed.Lake)
	dipDays := time.Now().UTC().AddDate(0, 0, -3).Format("Mon, Jan 2")
	d := s.demo(temp, "25")                                                  // enough to tell what is usual
	dipDays += "|" + time.Now().UTC().AddDate(0, 0, -3).Format("Mon, Jan 2") // midnight may have passed
	assert.NoDirExists(t, killed.Lake)

	tab.navigate(d.Link)
	tab.click(`.sidebar a[href="/audiences"]`)
	tab.waitFor("#saved-win-back")
	assert.Equal(t, 5, tab.count(".aud-listed-size .num"))

	// The planted dip is the finding that the page opens with, and its cause ranks first.
	tab.click(`.sidebar a[href="/anomalies"]`)
	assert.Regexp(t, `Dip of \d\d%\s+(`+dipDays+"),", tab.text("#findings [aria-current]"))
	assert.Regexp(t, "^Advertiser is "+sample.DipAdvertiser+" and Country is "+sample.DipCountry+": .* of the drop", tab.text(".anomalies-verdict"))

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
