package serve

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

const allowCommands = "jobs: {allow_commands: true, cores: 2}\n"

func (s *site) put(name, text string) {
	require.NoError(s, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o600))
}

func (s *site) applyJobs(entries ...string) {
	s.put("jobs.yaml", "jobs:\n  "+strings.Join(entries, "\n  "))
	s.tarn("apply", "jobs.yaml")
}

func (s *site) awaitOutput(text string, args ...string) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		out, _ := s.command(args...).Output()
		require.Contains(c, string(out), text)
	})
}

// awaitPIDs waits until commands have written down so many.
func (s *site) awaitPIDs(count int) (lines []string) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		text, _ := os.ReadFile(filepath.Join(s.dir, "pids"))
		lines = strings.Fields(string(text))
		require.Len(c, lines, count)
	})
	return lines
}

// awaitEnd takes a process that nobody has reaped for ended.
func (s *site) awaitEnd(pid string) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
		require.Regexp(c, `^\s*(Z|$)`, string(state))
	})
}

// sleeper leaves a grandchild that ignores SIGTERM, and notes its id and the server's.
const sleeper = `sleeper: {interval: day, command: [sh, -c, 'test -e wake && exit; (trap "" TERM; exec sleep 600) >/dev/null 2>&1 & echo $! $PPID >> pids; wait']}`

func TestJobsThroughTheAPI(t *testing.T) {
	alerts := make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		alerts <- string(body)
	}))
	t.Cleanup(hook.Close)
	s := newSite(t, allowCommands+"alerts: {url: "+hook.URL+"}").start()
	admin := s.key("admin")
	s.applyJobs(sleeper, `broken: {interval: day, retries: 0, into: broken, sql: "SELECT error('a private value') AS n FROM range(1)"}`)

	pids := s.awaitPIDs(2)
	s.expect(http.StatusForbidden, s.read, "/api/job/kill", `{"job":"sleeper"}`)
	s.expect(http.StatusNotFound, admin, "/api/job/kill", `{"job":"nobody"}`)
	s.expect(http.StatusOK, admin, "/api/job/kill", `{"job":"sleeper"}`)
	s.awaitEnd(pids[0])
	require.Contains(t, s.expect(http.StatusOK, s.read, "/api/job/status?job=sleeper", ""), `"state":"killed"`)
	s.put("wake", "")
	require.Contains(t, s.expect(http.StatusOK, admin, "/api/job/run", `{"job":"sleeper","from":"2024-01-01","to":"2024-01-03"}`), `"requested":3`)
	s.awaitOutput(`"done":3,`, "job", "status", "sleeper")

	select {
	case alert := <-alerts:
		require.Contains(t, alert, `"alert":"job_failed"`)
		require.NotContains(t, alert, "private")
	case <-time.After(patience):
		t.Fatal("no alert came")
	}
	require.Contains(t, s.expect(http.StatusOK, admin, "/api/job/logs?job=broken", ""), "private")
	s.expect(http.StatusForbidden, s.read, "/api/job/logs?job=broken", "")
	s.expect(http.StatusForbidden, s.key("read", "--app", "shop"), "/api/job/list", "")
	for _, path := range []string{"/api/job/list", "/api/job/status?job=broken"} {
		require.NotContains(t, s.expect(http.StatusOK, s.read, path, ""), "private")
	}
	s.stop()
	require.Contains(t, s.tarn("job", "list"), `"name":"sweep","kind":"upkeep"`)
}

func TestLateEventsRunAJobAgain(t *testing.T) {
	s := newSite(t, "").start("--roles", "collect")
	s.put("tables.yaml", "tables: {events: {time: timestamp}}")
	s.tarn("apply", "tables.yaml")
	s.track("1", "open")
	s.applyJobs(`opens: {interval: day, into: opens, sql: "SELECT count(*) AS n FROM events WHERE timestamp >= $start AND timestamp < $end"}`)
	s.stop()
	s.start()
	s.await("", "SELECT n FROM opens", "[[0]]")

	yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.RFC3339)
	s.expect(http.StatusOK, s.write, "/v1/track", fmt.Sprintf(`{"event":"open","userId":"late","timestamp":%q}`, yesterday))
	s.await("", "SELECT sum(n) FROM opens", "[[1]]")
}

func TestAKilledBackfillGoesOn(t *testing.T) {
	s := newSite(t, "")
	s.applyJobs(`days: {interval: day, into: days, sql: "SELECT range AS n FROM range(3)"}`)
	backfill := []string{"job", "run", "days", "--from", "2024-01-01", "--to", "2024-04-29"}
	commits := func() int {
		found, err := filepath.Glob(filepath.Join(s.dir, "*", "tables", "days", "metadata", "*.metadata.json"))
		require.NoError(t, err)
		return len(found)
	}
	for range 6 { // each is killed as a commit is being written
		cmd, before := s.command(backfill...), commits()
		require.NoError(t, cmd.Start())
		assert.Eventually(t, func() bool { return commits() > before }, patience, time.Millisecond)
		require.NoError(t, cmd.Process.Kill())
		require.ErrorContains(t, cmd.Wait(), "killed")
	}
	s.start()
	s.tarn(backfill...)
	s.await("", "SELECT count(*), count(DISTINCT interval_start) FROM days WHERE year(interval_start) = 2024", "[[360,120]]")
}

func TestTwoServersOnOnePostgreSQL(t *testing.T) {
	s := newSite(t, allowCommands+"database: "+testenv.Postgres(t))
	other := *s
	servers := map[string]*site{}
	for _, server := range []*site{s.start("--roles", "jobs,query"), other.start("--roles", "jobs,query")} {
		servers[strconv.Itoa(server.server.Process.Pid)] = server
	}
	from := time.Now().UTC().AddDate(0, 0, -40).Format(time.DateOnly)
	s.applyJobs(
		`once: {interval: day, from: `+from+`, retries: 0, command: [sh, -c, 'mkdir "$TARN_START" && sleep 0.2 && echo $PPID >> ran']}`,
		`days: {interval: day, from: `+from+`, needs: [once], into: days, sql: "SELECT 1 AS n"}`)
	s.await("", "SELECT count(*) >= 40, count(*) = count(DISTINCT interval_start) FROM days", "[[true,true]]")
	ran, err := os.ReadFile(filepath.Join(s.dir, "ran"))
	require.NoError(t, err)
	require.Subset(t, strings.Fields(string(ran)), servers, "both took part")

	s.applyJobs(sleeper)
	first := s.awaitPIDs(2)
	require.NoError(t, servers[first[1]].server.Process.Kill())
	s.awaitEnd(first[0])
	second := s.awaitPIDs(4)[2:]
	require.NotEqual(t, first[1], second[1])
	require.Contains(t, s.tarn("job", "logs", "sleeper"), "attempt")

	// The survivor also does the upkeep.
	s.put("rows.csv", "time,user\n2024-01-01,a\n")
	s.tarn("load", "people", "rows.csv")
	s.awaitOutput(`"name":"ids","kind":"upkeep","table":"people"`, "job", "list")
	servers[second[1]].stop()
	s.awaitEnd(second[0])
}

// This waits for a node to expire.
func TestAFrozenServerIsReplaced(t *testing.T) {
	if os.Getenv("TARN_LONG_TESTS") == "" {
		t.Skip("takes half a minute: set TARN_LONG_TESTS")
	}
	s := newSite(t, allowCommands+"database: "+testenv.Postgres(t))
	other := *s
	s.start("--roles", "jobs")
	s.applyJobs(sleeper)
	first := s.awaitPIDs(2)
	other.start("--roles", "jobs")
	require.NoError(t, s.server.Process.Signal(syscall.SIGSTOP))
	s.awaitPIDs(4)
	require.NoError(t, s.server.Process.Signal(syscall.SIGCONT))
	s.awaitEnd(first[0])

	s.put("wake", "")
	other.stop()
	s.awaitOutput(`"done":1,`, "job", "status", "sleeper")
}
