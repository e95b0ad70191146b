package ingest_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/archive"
	"tarn/internal/collect"
	"tarn/internal/ingest"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

func TestLiveMakesTrackingTables(t *testing.T) {
	p := newPipeline(t)
	p.send("track", "events", "web", `{"anonymousId":"a","event":"buy","properties":{"n":1,"big":9007199254740993}}`)
	p.send("track", schema.ProbeTable, "", `{"anonymousId":"a","event":"probe"}`)
	require.Equal(t, ingest.Counts{Rows: 1}, p.ingest().Counts)
	first := p.table("events")
	require.Equal(t, strings.Fields("id timestamp received_at app_id type event user_id anonymous_id person_id"), first.Def.ColumnNames()[:9])
	require.Equal(t, "person_id", first.Def.Roles.User)
	require.EqualValues(t, 1, p.table(schema.ProbeTable).Rows())

	p.send("track", "events", "web", `{"userId":7,"event":"buy","properties":{"n":2.5,"big":0.5}}`)
	p.ingest()
	require.Equal(t, []string{"7|2.5|{\"properties.big\":0.5}", "a|1.0|9007199254740993"},
		p.values("events", "concat_ws('|', person_id, properties_n, properties_big, _extra)"))
	require.Equal(t, first.Files[0].Name, p.table("events").Files[0].Name, "a stored file was rewritten")
}

func TestLiveDropsRetries(t *testing.T) {
	p := newPipeline(t)
	p.age = schema.RetryWindow + time.Hour
	p.track("web", "old")
	p.ingest()
	p.age = 0
	p.track("web", "a", "b", "a")
	p.track("web", "b", "old")
	require.Equal(t, ingest.Counts{Rows: 3, Duplicates: 2}, p.ingest().Counts)
	p.track("web", "a")
	require.Equal(t, ingest.Counts{Duplicates: 1}, p.ingest().Counts)

	require.NoError(t, os.RemoveAll(p.lake.Path("ids")))
	p.track("web", "b", "c")
	p.track("ios", "a")
	p.ingest()
	require.Equal(t, strings.Fields("ios/a web/a web/b web/c web/old web/old"), p.values("events", "app_id || '/' || id"))
}

func TestANodeThatJoinsIndexesOnlyWhatMayBeRetried(t *testing.T) {
	p := newPipeline(t)
	p.age = schema.RetryWindow + time.Hour
	p.track("web", "old", "older", "oldest")
	p.ingest()
	p.age = 0
	p.track("web", "a")
	p.ingest()
	require.NoError(t, os.RemoveAll(p.lake.Path("ids")))
	p.track("web", "a", "b")
	require.Equal(t, ingest.Counts{Rows: 1, Duplicates: 1}, p.ingest().Counts)
	require.NoError(t, p.lake.TidyFolder(t.Context()))
	runs, err := p.disk.List("ids")
	require.NoError(t, err)
	require.Len(t, runs, 1)
	require.Less(t, runs[0].Size, int64(6*16))

	// A spill that drains late looks further back.
	p.age = 2 * time.Hour
	p.track("web", "old")
	require.Equal(t, ingest.Counts{Duplicates: 1}, p.ingest().Counts)
}

func TestLiveDropsRetriesByAppInALoadedTable(t *testing.T) {
	for _, id := range []string{"id", "order_id"} {
		p := newPipeline(t)
		content := "timestamp," + id + "\n2024-04-01T10:00:00Z,o1\n"
		p.load("a.csv", content, id)
		for range 2 {
			p.send("track", "orders", "web", `{"messageId":"m"}`)
			p.send("track", "orders", "ios", `{"messageId":"m"}`)
			p.ingest()
		}
		require.Equal(t, []string{"NULL", "ios/m", "web/m"}, p.values("orders", "app_id || '/' || id"), id)
		require.Equal(t, [3]int64{1, 1, 0}, p.load("b.csv", content+"2024-04-01T11:00:00Z,o2\n", id), id)
	}
}

func TestLiveRedoDoublesNothing(t *testing.T) {
	p := newPipeline(t)
	deep := strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100)
	p.send(collect.Rows, "clicks", "", `{"n":1} {"n":1} 5`)
	p.send(collect.Rows, "clicks", "", deep)
	p.send("track", "events", "", "{\"broken\":\n")
	p.ingest()
	p.forget()
	p.send(collect.Rows, "clicks", "", `{"n":2} 6`)
	require.Equal(t, ingest.Counts{Rows: 1, Rejected: 1}, p.ingest().Counts)
	require.Equal(t, []string{"1.0", "1.0", "2.0"}, p.values("clicks", "n"))
	require.Equal(t, []string{"5", "6", deep}, p.values("clicks_rejects", "raw"))
	require.Equal(t, []string{"{\"broken\":\n"}, p.values("events_rejects", "raw"))
}

func TestLiveRowsKeepOddTimesAndApps(t *testing.T) {
	p := newPipeline(t)
	p.send(collect.Rows, "logs", "web", `[{"n":1,"ts":"2024-04-01T10:00:00Z","app":"web","uid":1,"user":2},
		{"n":2,"ts":0,"app":"ios"}, {"n":3}, {"n":4,"ts":"01/02/2024","App":"x"}]`)
	p.ingest()
	require.Equal(t, schema.Roles{Time: "ts", User: "uid", App: "app"}, p.table("logs").Def.Roles)
	require.Equal(t, []string{`1.0|web|false`, `2.0|web|true|{"app":"ios","ts":0}`, `3.0|web|true`, `4.0|web|true|{"App":"x","ts":"01/02/2024"}`},
		p.values("logs", "concat_ws('|', n, app, ts > now() - INTERVAL 1 HOUR, _extra)"))
}

func TestLiveLimitsWhatAKeyAdds(t *testing.T) {
	p := newPipeline(t)
	const each = 250
	for round := range 2 {
		var rows strings.Builder
		for i := round * each; i < (round+1)*each; i++ {
			fmt.Fprintf(&rows, `{"ts":%d,"k%d":1}`, time.Now().AddDate(0, 0, -30-i).Unix(), i)
		}
		p.send(collect.Rows, "logs", "web", rows.String())
		p.ingest()
	}
	p.send(collect.Rows, "logs", "ios", `{"own":1}`)
	p.ingest()
	logs := p.table("logs")
	require.EqualValues(t, 2*each+1, logs.Rows())
	require.Len(t, logs.Def.Columns, schema.MaxDailyColumns+len([]string{"ts", "own", "_extra", "_source"}))
	require.Len(t, logs.Files, schema.MaxDailyPartitions+2)
	kept := strings.Join(p.values("logs", "_extra"), "")
	require.Equal(t, 2*each-schema.MaxDailyColumns, strings.Count(kept, `"k`))
	require.Equal(t, 2*each-schema.MaxDailyPartitions, strings.Count(kept, `"ts"`))
}

func TestATopicHasNoneOfAKeysLimits(t *testing.T) {
	p := newPipeline(t)
	const rows = schema.MaxDailyPartitions + 1
	for i := range rows {
		p.send(collect.Rows, "logs", "", fmt.Sprintf(`{"ts":%d,"k%d":1}`, time.Now().AddDate(0, 0, -30-i).Unix(), min(i, schema.MaxDailyColumns)))
	}
	live := ingest.NewLive(p.lake, p.engine, p.stream)
	live.Foreign = true
	require.NoError(t, live.CatchUp(t.Context()))
	require.Len(t, p.table("logs").Def.Columns, schema.MaxDailyColumns+1+len([]string{"ts", "_source"}))
	require.Equal(t, slices.Repeat([]string{"true"}, rows), p.values("logs", "ts < now() - INTERVAL 29 DAYS"))
}

func TestLiveGoesOnBesideABrokenTable(t *testing.T) {
	p := newPipeline(t)
	obstacle := p.lake.Path("tables/clicks")
	require.NoError(t, os.WriteFile(obstacle, nil, 0o600))
	live := ingest.NewLive(p.lake, p.engine, p.stream)
	live.Interval = 10 * time.Millisecond
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var running errgroup.Group
	running.Go(func() error { return live.Run(ctx) })
	await := func(table string, rows int64) {
		require.Eventually(t, func() bool { return live.Stats().Tables[table].Rows == rows }, time.Minute, 5*time.Millisecond)
	}
	for i := range 3 {
		p.send(collect.Rows, "clicks", "", fmt.Sprintf(`{"n":%d}`, i))
		p.track("web", fmt.Sprint(i))
		await("events", int64(i+1))
	}
	require.Contains(t, live.Stats().Stalled, "clicks")
	position, err := live.Position(ctx, stream.DiskPartition)
	require.NoError(t, err)
	require.Empty(t, position, "the stream could be trimmed")

	require.NoError(t, os.Remove(obstacle))
	await("clicks", 3)
	p.send(collect.Rows, "clicks", "", `{"n":3}`)
	stop()
	require.NoError(t, running.Wait())
	require.Equal(t, []string{"0.0", "1.0", "2.0", "3.0"}, p.values("clicks", "n"))
	last, err := p.stream.Last(t.Context(), stream.DiskPartition)
	require.NoError(t, err)
	position, err = live.Position(t.Context(), stream.DiskPartition)
	require.NoError(t, err)
	require.Equal(t, last, position)
}

func TestLiveRivalsDoubleNothing(t *testing.T) {
	p := newPipeline(t)
	for i := range 20 {
		p.send(collect.Rows, "clicks", "", fmt.Sprintf(`{"n":%d} 5`, i))
	}
	var rivals errgroup.Group
	for range 3 {
		rivals.Go(func() error { return ingest.NewLive(p.lake, p.engine, p.stream).CatchUp(t.Context()) })
	}
	require.NoError(t, rivals.Wait())
	require.EqualValues(t, 20, p.table("clicks").Rows())
	require.EqualValues(t, 20, p.table("clicks_rejects").Rows())
}

func TestLiveLeavesADroppedTableDropped(t *testing.T) {
	p := newPipeline(t)
	p.track("web", "a")
	p.ingest()
	p.track("web", "b")
	require.NoError(t, p.lake.Drop(t.Context(), "events"))
	p.forget()
	p.track("web", "a", "c")
	p.ingest()
	require.Equal(t, []string{"a", "c"}, p.values("events", "id"))
}

func TestReplay(t *testing.T) {
	p := newPipeline(t)
	p.track("web", "a", "b")
	p.track("web", "b")
	p.send(collect.Rows, "clicks", "", `{"n":1} {"n":1} 5`)
	p.ingest()
	p.send(collect.Rows, "clicks", "", `{"n":2}`)

	events := archive.New(p.disk, "archive")
	copier := events.Copier(p.stream, stream.DiskPartition, archive.Options{Interval: time.Millisecond})
	ctx, stop := context.WithCancel(t.Context())
	var copying sync.WaitGroup
	copying.Go(func() { copier.Run(ctx) })
	last, err := p.stream.Last(ctx, stream.DiskPartition)
	require.NoError(t, err)
	require.Eventually(t, func() bool { return copier.Position() == last }, time.Minute, 5*time.Millisecond)
	stop()
	copying.Wait()

	replay := func(table, into string) ingest.ReplayResult {
		r, err := ingest.Replay(t.Context(), p.lake, p.engine, events, p.stream, ingest.ReplayRequest{To: time.Now(), Table: table, Into: into})
		require.NoError(t, err)
		return r
	}
	require.Equal(t, ingest.ReplayResult{Events: 7, Counts: ingest.Counts{Duplicates: 1}, Pending: 1, Tables: []string{"clicks", "events"}}, replay("", ""))
	p.ingest()
	require.Equal(t, ingest.Counts{Rows: 3, Rejected: 1}, replay("clicks", "copy").Counts)
	require.Equal(t, ingest.Counts{}, replay("clicks", "copy").Counts)

	require.NoError(t, p.lake.Drop(t.Context(), "events"))
	require.NoError(t, p.lake.Drop(t.Context(), "clicks"))
	p.track("web", "a", "c")
	p.ingest()
	replay("", "")
	require.Equal(t, []string{"a", "b", "c"}, p.values("events", "id"))
	replay("events", "again") // c is not archived yet
	require.Equal(t, []string{"a", "b", "c"}, p.values("again", "id"))
	require.Equal(t, []string{"1.0", "1.0", "2.0"}, p.values("clicks", "n"))
	require.Equal(t, p.values("clicks", "n"), p.values("copy", "n"))
	require.Equal(t, []string{"5"}, p.values("clicks_rejects", "raw"))
}

func TestLiveEventsKeepTheirTimeAndIDInALoadedTable(t *testing.T) {
	p := newPipeline(t)
	p.load("a.csv", "ts,id\n2024-04-01T10:00:00Z,5\n", "")
	for range 2 {
		p.send("track", "orders", "web", `{"messageId":"m","timestamp":1712052000000}`)
		p.ingest()
	}
	require.Equal(t, []string{"2024-04-01 5", "2024-04-02 m"}, p.values("orders", "ts::date || ' ' || coalesce(id::text, message_id)"))
}
