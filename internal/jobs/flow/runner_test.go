package flow_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/jobs/flow"
	"tarn/internal/schema"
	"tarn/internal/state"
)

func (n *node) alerts() (told []string) {
	n.pass(time.Second)
	n.work()
	require.NoError(n, n.runner.Alert(n.Context(), func(_ context.Context, a flow.Alert) error {
		told = append(told, fmt.Sprint(a.Kind, " ", a.Firing))
		return nil
	}))
	return told
}

func TestRetriesBackOffAndThenAlert(t *testing.T) {
	f := newFixture(t, "2024-01-02T00:00:00Z")
	f.apply(`flaky: {interval: day, retries: 2, backoff: 1m, late: 1h, command: [test, -e, DIR/mended]}`)
	n := f.join(1)
	require.Equal(t, ran{"flaky": 1}, n.work())
	for _, pause := range []time.Duration{time.Minute, 2 * time.Minute} {
		require.Empty(t, n.alerts())
		f.pass(pause - 2*time.Second)
		require.Empty(t, n.work())
		f.pass(time.Second)
		require.Equal(t, ran{"flaky": 1}, n.work())
	}
	require.Equal(t, state.Failed, f.status("flaky", "2024-01-01").State)

	refused := errors.New("refused")
	require.ErrorIs(t, n.runner.Alert(t.Context(), func(context.Context, flow.Alert) error { return refused }), refused)
	require.Equal(t, []string{"job_failed true"}, n.alerts())
	require.Empty(t, f.join(1).alerts(), "no node tells it again")
	f.pass(time.Hour)
	require.Equal(t, []string{"job_late true"}, n.alerts())

	require.NoError(t, os.WriteFile(filepath.Join(f.dir, "mended"), nil, 0o600))
	_, err := flow.Ask(t.Context(), f.Env, flow.Request{Range: flow.Range{Job: "flaky"}})
	require.NoError(t, err)
	require.Equal(t, []string{"job_failed false", "job_late false"}, n.alerts())
	require.Empty(t, n.alerts())
}

func TestAJobWaitsForCoresAndMemory(t *testing.T) {
	f := newFixture(t, "2024-01-05T00:00:00Z")
	f.apply(`small: {interval: day, from: 2024-01-01, memory: 3GiB, command: ["true"]}`, `huge: {interval: day, cores: 5, command: ["true"]}`)
	n := f.join(4)
	n.runner.Busy = func() bool { return true }
	require.Empty(t, n.claim(), "ingestion goes first")
	n.runner.Busy = nil
	claims := n.claim()
	require.Len(t, claims, 2, "8 GiB hold two")
	require.Contains(t, f.status("huge", "2024-01-04").WaitsFor, "a node with 5 core(s)")

	f.apply(`wide: {interval: day, cores: 4, command: ["true"]}`)
	n.runner.Work(t.Context(), claims[0].Token)
	require.Empty(t, n.claim(), "small runs do not overtake one that waits for room")
	n.runner.Work(t.Context(), claims[1].Token)
	require.Equal(t, "wide", n.claim()[0].Job())
	require.Equal(t, ran{"small": 2, "huge": 1}, f.join(5).work())
}

func TestABackfillWaitsForIngestion(t *testing.T) {
	f := newFixture(t, "2024-01-05T00:00:00Z")
	f.apply(`daily: {interval: day, command: ["true"]}`)
	asked := 0
	busy := func() bool {
		if asked++; asked <= 3 {
			require.Zero(t, f.status("daily", "2024-01-04").Attempts)
		}
		return asked < 3
	}
	node := state.Node{Cores: 1, Memory: 1 << 30, Commands: true}
	result, err := flow.Backfill(t.Context(), f.Env, node, []string{"PATH=" + os.Getenv("PATH")}, busy, flow.Request{Range: flow.Range{Job: "daily"}}, &flow.Progress{})
	require.NoError(t, err)
	require.Equal(t, 1, result.Ran)
	require.GreaterOrEqual(t, asked, 3)
}

func TestNodesNeverShareAnInterval(t *testing.T) {
	f := newFixture(t, "2024-01-21T00:00:00Z")
	f.apply(`once: {interval: day, from: 2024-01-01, command: [mkdir, "DIR/{dd}"]}`)
	var nodes sync.WaitGroup
	for range 3 {
		n := f.join(2)
		nodes.Go(func() { n.work() })
	}
	nodes.Wait()
	f.join(1).work()
	for day := range 20 {
		s := f.status("once", fmt.Sprintf("2024-01-%02d", day+1))
		require.Equal(t, "done 1", fmt.Sprint(s.State, " ", s.Attempts))
	}
}

func TestANodeThatWasTakenForDeadCannotCommit(t *testing.T) {
	f := newFixture(t, "2024-01-02T00:00:00Z")
	f.load("2024-01-01T00:00:00Z", 49)
	f.apply(sums)
	f.join(1).work()
	f.set("2024-01-03T00:00:00Z")
	frozen, heir := f.join(1), f.join(1)
	lost := frozen.claim()
	require.Empty(t, heir.claim())

	require.NoError(t, f.Lake.DB().RemoveNode(t.Context(), frozen.ID))
	f.pass(time.Second)
	taken := heir.claim()
	require.Len(t, taken, 1)
	before := f.table("sums").SnapshotID
	frozen.runner.Work(t.Context(), lost[0].Token)
	require.Equal(t, before, f.table("sums").SnapshotID)
	require.Equal(t, state.Running, f.status("sums", "2024-01-02").State)

	heir.runner.Work(t.Context(), taken[0].Token)
	require.Equal(t, "take over", f.table("sums").History()[1].Action, "which voids a commit that was about to be made")
	require.Equal(t, "48 in 2", f.value("SELECT sum(n) || ' in ' || count(*) FROM sums"))
}

func TestANodeOnAnotherMachineIsDeadOnceSilent(t *testing.T) {
	f := newFixture(t, "2024-01-02T00:00:00Z")
	f.apply(`once: {interval: day, command: ["true"]}`)
	remote := state.Node{ID: "remote", Host: "another machine", Cores: 1, Memory: 1 << 30, Commands: true, Seen: time.Now()}
	require.NoError(t, f.Lake.DB().AddNode(t.Context(), remote))
	require.Len(t, (&node{fixture: f, runner: flow.NewRunner(f.Env, remote)}).claim(), 1)
	heir := f.join(1)
	require.Empty(t, heir.work())

	_, err := f.Lake.DB().SetSeen(t.Context(), remote.ID, time.Now().Add(-21*time.Second))
	require.NoError(t, err)
	f.pass(time.Second)
	require.Equal(t, ran{"once": 1}, heir.work())
	require.Equal(t, 2, f.status("once", "2024-01-01").Attempts)
}

const endless = `"SELECT sum(hash(range)) AS n FROM range(1000000000000)"`

func TestATimeOutEndsAQuery(t *testing.T) {
	f := newFixture(t, "2024-01-02T00:00:00Z")
	f.apply(`slow: {interval: day, timeout: 100ms, retries: 0, into: slow, sql: ` + endless + `}`)
	f.join(1).work()
	require.Equal(t, "timed out after 100ms", f.status("slow", "2024-01-01").Error)
}

func TestAKilledQueryStaysKilled(t *testing.T) {
	f := newFixture(t, "2024-01-02T00:00:00Z")
	f.apply(`slow: {interval: day, into: slow, sql: ` + endless + `}`)
	n := f.join(1)
	claim := n.claim()[0]
	var work sync.WaitGroup
	work.Go(func() { n.runner.Work(t.Context(), claim.Token) })
	killed := make(chan []string, 1)
	work.Go(func() {
		intervals, _ := flow.Kill(t.Context(), f.Env, flow.Range{Job: "slow"})
		killed <- intervals
	})
	for ; len(killed) == 0; n.runner.Wait(t.Context()) {
		require.Empty(t, n.claim())
	}
	work.Wait()
	require.Equal(t, []string{"2024-01-01"}, <-killed)
	f.pass(time.Hour)
	require.Empty(t, n.work())
	require.Equal(t, state.Killed, f.status("slow", "2024-01-01").State)
}

func TestALogKeepsItsEnd(t *testing.T) {
	f := newFixture(t, "2024-01-02T00:00:00Z")
	f.apply(`loud: {interval: day, command: [sh, -c, 'yes | head -c 5000000; printf "\000\377last" >&2']}`)
	f.join(1).work()
	logs, err := flow.Logs(t.Context(), f.Env, flow.Range{Job: "loud"})
	require.NoError(t, err)
	require.InDelta(t, schema.MaxJobLogBytes, len(logs[0].Text), 100)
	require.Contains(t, logs[0].Text, "y\n\uFFFD\uFFFDlast\n")
}
