// Package crash kills a real server under load, and checks that what it acknowledged is there exactly once.
//
//	TARN_CRASH_KILLS=200 TARN_CRASH_SEED=7 go test ./test/crash -timeout 30m -v
package crash

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/archive"
	"tarn/internal/decode"
	"tarn/internal/storage"
	"tarn/internal/stream"
	"tarn/internal/testenv"
)

func setting(t *testing.T, variable, otherwise string) uint64 {
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(variable), otherwise), 10, 64)
	require.NoError(t, err, variable)
	return value
}

func TestKills(t *testing.T) {
	kills, seed := setting(t, "TARN_CRASH_KILLS", "6"), setting(t, "TARN_CRASH_SEED", "1")
	l, dice := &lake{T: t, binary: testenv.Tarn(t), dir: t.TempDir()}, rand.New(rand.NewPCG(seed, 0))
	tracking, rows := l.key("--app", "web"), l.key("--table", "clicks")
	clients := []*client{
		{name: "once", key: tracking, kind: messages},
		{name: "retried", key: tracking, kind: messages, retries: true},
		{name: "row", key: rows, kind: objects},
		{name: "junk", key: tracking, kind: junk},
	}
	for range kills {
		s := l.serve(clients)
		l.awaitMoment(s, dice)
		s.end(os.Kill)
	}
	s := l.serve(clients)
	require.Eventually(t, func() bool { return s.answered.Load() > 200 }, time.Minute, 10*time.Millisecond)
	s.end(syscall.SIGTERM)
	require.Zero(t, s.cmd.ProcessState.ExitCode(), s.log.String())
	l.awaitArchive()

	check := func() {
		stored, archived := l.stored(), l.archived()
		for _, c := range clients {
			require.NotEmpty(t, c.acknowledged, c.name)
			for _, id := range c.acknowledged {
				if stored[id] != 1 || archived[id] < 1 {
					t.Fatalf("seed %d: %s was acknowledged, and is %d times in the lake and %d in the archive", seed, id, stored[id], archived[id])
				}
			}
		}
		// The archive keeps what was sent, so only a client's own retries may be in it twice.
		for id, count := range archived {
			if stored[id] != 1 || count > 1 && !strings.HasPrefix(id, "retried") {
				t.Fatalf("seed %d: %s is %d times in the archive and %d in the lake", seed, id, count, stored[id])
			}
		}
		require.Len(t, stored, len(archived))
		t.Logf("%d kills, %d events, each once", kills, len(stored))
	}
	check()
	l.run(nil, "replay", "--from", "2000-01-01", "--to", "2200-01-01")
	check()
}

// awaitMoment waits for any moment, for one within a commit, or for one within a shutdown.
func (l *lake) awaitMoment(s *server, dice *rand.Rand) {
	pause := func(most time.Duration) { time.Sleep(time.Duration(dice.Int64N(int64(most)))) }
	switch dice.IntN(3) {
	case 0:
		pause(1300 * time.Millisecond)
	case 1:
		files := func() int {
			entries, _ := os.ReadDir(filepath.Join(l.dir, "tables", "events", "data")) // there may be none yet
			return len(entries)
		}
		before := files()
		require.Eventually(l, func() bool { return files() != before }, time.Minute, 2*time.Millisecond)
		pause(80 * time.Millisecond)
	default:
		pause(300 * time.Millisecond)
		require.NoError(l, s.cmd.Process.Signal(syscall.SIGTERM))
		pause(150 * time.Millisecond)
	}
}

type lake struct {
	*testing.T
	binary, dir string
}

func (l *lake) command(args ...string) *exec.Cmd {
	return exec.CommandContext(l.Context(), l.binary, append(args, "--lake", l.dir, "--format", "json")...)
}

func (l *lake) run(out any, args ...string) {
	cmd, log := l.command(args...), &strings.Builder{}
	cmd.Stderr = log
	stdout, err := cmd.Output()
	require.NoError(l, err, log.String())
	if out != nil {
		require.NoError(l, json.Unmarshal(stdout, out))
	}
}

func (l *lake) key(scope ...string) string {
	var made struct{ Key string }
	l.run(&made, append([]string{"key", "create", "--role", "write"}, scope...)...)
	return made.Key
}

func (l *lake) stored() map[string]int {
	var answer struct{ Rows [][]string }
	l.run(&answer, "sql", "SELECT id FROM events UNION ALL SELECT mark FROM clicks UNION ALL SELECT raw FROM events_rejects")
	counts := map[string]int{}
	for _, row := range answer.Rows {
		counts[row[0]]++
	}
	return counts
}

var markPattern = regexp.MustCompile(`(once|retried|row|junk)-\d+-\d+`)

func (l *lake) disk() *storage.Disk {
	disk, err := storage.NewDisk(l.dir)
	require.NoError(l, err)
	return disk
}

// awaitArchive runs idle servers until the archive has reached the stream's end. One that stops leaves the rest to the next.
func (l *lake) awaitArchive() {
	last, err := stream.NewDisk(l.disk(), "stream").Last(l.Context(), stream.DiskPartition)
	require.NoError(l, err)
	for range 30 {
		usage, err := archive.New(l.disk(), "archive").Usage()
		if require.NoError(l, err); usage.Last[stream.DiskPartition] >= last {
			return
		}
		s := l.serve(nil)
		time.Sleep(time.Second)
		s.end(syscall.SIGTERM)
	}
	l.Fatal("the archive does not catch up")
}

func (l *lake) archived() map[string]int {
	counts := map[string]int{}
	require.NoError(l, archive.New(l.disk(), "archive").Since(l.Context(), time.Time{}, map[string]decode.Position{}, func(e decode.Event) error {
		if mark := markPattern.Find(e.Data); mark != nil { // the probe's events have none
			counts[string(mark)]++
		}
		return nil
	}))
	return counts
}

// serve starts a server on a free port, and sets the clients on it.
func (l *lake) serve(clients []*client) *server {
	s := &server{cmd: l.command("serve", "--listen", "127.0.0.1:0")}
	s.cmd.Stderr = &s.log
	stdout, err := s.cmd.StdoutPipe()
	require.NoError(l, err)
	require.NoError(l, s.cmd.Start())
	if err := json.NewDecoder(bufio.NewReader(stdout)).Decode(&s.address); err != nil {
		_ = s.cmd.Wait() // its log says more
		l.Fatal("the server did not start: ", s.log.String())
	}
	ctx, stop := context.WithCancel(l.Context())
	var sending sync.WaitGroup
	for _, c := range clients {
		sending.Go(func() { c.send(ctx, s) })
	}
	s.end = func(signal os.Signal) {
		_ = s.cmd.Process.Signal(signal) // it may have drained already
		stop()
		_ = s.cmd.Wait() // a kill is an error
		sending.Wait()
		if text := s.log.String(); strings.Contains(text, "ERROR") || strings.Contains(text, "upkeep failed") {
			l.Error(text)
		}
	}
	return s
}
