package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/audience"
	"tarn/internal/collect"
	"tarn/internal/engine"
	"tarn/internal/ingest"
	"tarn/internal/jobs"
	"tarn/internal/jobs/flow"
	"tarn/internal/lake"
	"tarn/internal/source"
	"tarn/internal/state"
	"tarn/internal/stream"
)

type fixture struct {
	*testing.T
	lake   *lake.Lake
	engine *engine.Engine
	jobs   *jobs.Scheduler
	stream *stream.Disk
	out    stream.Appender
	sent   int
}

func newFixture(t *testing.T) *fixture {
	l, err := lake.Create(t.Context(), t.TempDir())
	require.NoError(t, err)
	f := &fixture{T: t, lake: l, engine: engine.New(l.ScratchDir()), stream: stream.NewDisk(l.Local(), "stream")}
	f.jobs = jobs.New(l, f.engine)
	f.out, err = f.stream.Writer()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(f.out.Close(), f.engine.Close(), l.Close())) })
	return f
}

// trickle makes commits that each have a new user today, a retry of that event, and a new user three days ago.
func (f *fixture) trickle(commits int) {
	for range commits {
		f.sent++
		now := time.Now()
		body := fmt.Sprintf(`{"batch":[{"messageId":"a%d","userId":"a%[1]d"},{"messageId":"a%[1]d","userId":"retry"},{"userId":"b%[1]d","timestamp":%q}]}`,
			f.sent, now.AddDate(0, 0, -3).Format(time.DateOnly))
		e := collect.Envelope{Body: []byte(body), Received: now, Kind: collect.Batch, Table: "events"}
		require.NoError(f, f.out.Append(e.Record()))
		require.NoError(f, ingest.NewLive(f.lake, f.engine, f.stream).CatchUp(f.Context()))
	}
}

func (f *fixture) events() *lake.Table {
	t, err := f.lake.Table(f.Context(), "events")
	require.NoError(f, err)
	return t
}

func (f *fixture) step(later time.Duration) {
	require.NoError(f, f.jobs.Step(f.Context(), time.Now().Add(later)))
}

// users requires the right number of them, and says how it was found.
func (f *fixture) users() string {
	everyone, err := audience.Parse([]byte("{}"))
	require.NoError(f, err)
	result, err := audience.New(f.lake, f.engine).Size(f.Context(), audience.Request{Table: "events", Definition: everyone})
	require.NoError(f, err)
	require.EqualValues(f, 2*f.sent, result.Estimate)
	return fmt.Sprint(result.Method)
}

func TestHeavyWorkGivesWayOnlyForAWhile(t *testing.T) {
	f := newFixture(t)
	f.trickle(8)
	f.jobs.Busy = func() bool { return true }
	f.step(0)
	f.step(20 * time.Second)
	require.Len(t, f.events().Files, 16)
	f.step(40 * time.Second)
	require.Len(t, f.events().Files, 2)
}

func TestUpkeepOfATrickle(t *testing.T) {
	f := newFixture(t)
	f.trickle(3)
	f.step(0)
	require.Len(t, f.events().Files, 6, "a busy partition waits for more files")
	require.Equal(t, "sketch", f.users())

	f.trickle(8)
	read := f.events()
	f.step(10 * time.Second)
	require.Len(t, f.events().Files, 8, "the files after the sketches' watermark are merged")
	f.users()

	for minutes := range 3 {
		f.step(time.Duration(2+minutes) * time.Minute)
	}
	settled := f.events()
	require.Len(t, settled.Files, 2)
	require.Len(t, settled.History(), 1)
	require.EqualValues(t, 2*f.sent, settled.Files[0].Rows+settled.Files[1].Rows, "the deletes are folded in")
	require.Equal(t, "sketch", f.users())

	count := func(pattern string) int {
		names, err := filepath.Glob(f.lake.Path(pattern))
		require.NoError(t, err)
		return len(names)
	}
	require.Equal(t, 1, count("ids/events/*"))
	f.step(10 * time.Minute)
	require.Equal(t, 1, count("tables/events/metadata/snap-*"))
	require.FileExists(t, f.lake.Path(read.Files[0].Name), "a query may still read it")
	f.step(10*time.Minute + state.Grace)
	require.Equal(t, 2, count("tables/events/data/*"))

	f.sent-- // the ids outlast all this
	f.trickle(1)
	require.EqualValues(t, 2*f.sent+1, f.events().Rows())
}

func TestUpkeepLeavesALoadUndoable(t *testing.T) {
	f := newFixture(t)
	f.trickle(2)
	path := filepath.Join(t.TempDir(), "more.jsonl")
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, `{"timestamp":%d,"person_id":"x"}`, time.Now().Unix()), 0o600))
	listing, err := source.Find(t.Context(), []string{path})
	require.NoError(t, err)
	_, err = ingest.Load(t.Context(), f.lake, f.engine, ingest.Request{Table: "events", Files: listing.Files})
	require.NoError(t, err)
	f.trickle(2)
	for minutes := range 3 {
		f.step(time.Duration(2+minutes) * time.Minute)
	}
	require.Len(t, f.events().Files, 3)
	load, _ := f.events().LastUndoable()
	_, err = ingest.Undo(t.Context(), f.lake, "events", load)
	require.NoError(t, err)
	f.users()
}

func TestCompactMergesAtOnce(t *testing.T) {
	f := newFixture(t)
	f.trickle(3)
	require.NoError(t, jobs.Compact(t.Context(), f.lake, f.engine, "events"))
	require.Len(t, f.events().Files, 2)
	require.Equal(t, "sketch", f.users())
}

func TestCompactionYieldsToADelete(t *testing.T) {
	f := newFixture(t)
	f.trickle(2)
	planned := f.events()
	merges := planned.PlanCompaction(lake.Compaction{Through: planned.Sequence(), Rows: 100, Bytes: 1 << 20, Watermarks: func(int32) []int64 { return nil }})
	_, err := f.lake.Commit(t.Context(), "events", func(t *lake.Table) (*lake.Change, error) {
		return &lake.Change{Remove: t.Files[:1]}, nil
	})
	require.NoError(t, err)
	made, err := planned.Compact(t.Context(), merges)
	require.NoError(t, err)
	require.Equal(t, 1, made)
	require.EqualValues(t, 3, f.events().Rows())
}

func TestRunWorksBesideAFailingTask(t *testing.T) {
	f := newFixture(t)
	f.trickle(9)
	var runs atomic.Int64
	f.jobs.Every("count", time.Millisecond, func(context.Context) error {
		runs.Add(1)
		return nil
	})
	f.jobs.Every("fail", time.Millisecond, func(context.Context) error { return errors.New("no") })
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var running sync.WaitGroup
	running.Go(func() {
		f.jobs.Run(ctx, jobs.Offer{Env: flow.Env{Lake: f.lake, Now: time.Now}, Node: state.Node{Cores: 1}})
	})
	require.Eventually(t, func() bool { return runs.Load() > 1 && len(f.events().Files) == 2 }, time.Minute, 10*time.Millisecond)
	require.Contains(t, fmt.Sprintf("%+v", f.jobs.Statuses()), "Error:no")
	stop()
	running.Wait()
}
