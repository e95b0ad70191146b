package serve

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// A limit on the size of the server's files makes its writes fail as on a full disk, and harms nobody else.
func TestAFailingDiskRefusesAndRecovers(t *testing.T) {
	s := newSite(t, "").start()
	s.track("1", "buy")
	var limit unix.Rlimit
	require.NoError(t, unix.Prlimit(s.server.Process.Pid, unix.RLIMIT_FSIZE, nil, &limit))
	require.NoError(t, unix.Prlimit(s.server.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 0, Max: limit.Max}, nil))
	s.expect(503, s.write, "/v1/track", message("2", "buy"))
	s.expect(503, "", "/readyz", "")
	s.expect(200, "", "/healthz", "")
	require.Contains(t, s.expect(200, s.read, "/metrics", ""), "tarn_collect_ready 0")

	require.NoError(t, unix.Prlimit(s.server.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
	s.eventually(func(c *assert.CollectT) {
		status, _ := s.call("", "/readyz", "")
		require.Equal(c, 200, status)
	})
	s.track("2", "buy")
	s.await("", "SELECT id FROM events ORDER BY id", `[["1"],["2"]]`)
}
