package nodes

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tarn/internal/storage"
	"tarn/internal/testenv"
	"tarn/internal/testenv/kafkatest"
)

// drop puts enough files into a folder in S3 for a load to be shared.
func drop(t *testing.T, url string, content func(file int) string) {
	bucket, err := storage.OpenS3(t.Context(), url)
	require.NoError(t, err)
	var puts errgroup.Group
	puts.SetLimit(8)
	for file := range 520 {
		puts.Go(func() error { return storage.WriteFile(bucket, fmt.Sprintf("%03d.jsonl", file), []byte(content(file))) })
	}
	require.NoError(t, puts.Wait())
}

func order(file int, more string) string {
	return fmt.Sprintf(`{"id":"%d","time":"2024-%02d-01T10:00:00Z","user_id":"u%d"%s}`+"\n", file, file%6+1, file%97, more)
}

func TestNodesHelpWithLoadsAndBackfills(t *testing.T) {
	testenv.Long(t)
	bucket, toS3 := testenv.Bucket(t)
	s, alone := newSite(t, "storage: %s\ndatabase: %q", bucket, testenv.Postgres(t)), newSite(t, "")
	s.key("read")
	helper := s.another().start("jobs")
	s.eventually(func(c *assert.CollectT) { require.Contains(c, s.tarn("job", "list"), "sweep") })
	// load does the same in both lakes, and returns the notes of the shared one.
	load := func(table, url string, flags ...string) string {
		t.Helper()
		args := append([]string{"load", table, url}, flags...)
		want, wantNotes, wantStatus := alone.try(args...)
		got, notes, status := s.try(args...)
		require.Equal(t, wantStatus, status, notes)
		if require.Equal(t, want, got); status == 1 {
			require.Equal(t, wantNotes, notes)
			return notes
		}
		for _, query := range []string{
			"SELECT t::VARCHAR, _source FROM (SELECT * FROM " + table + ") t JOIN (SELECT id, _source FROM " + table + ") USING (id) ORDER BY ALL",
			"SELECT typeof(t) FROM (SELECT * FROM " + table + ") t LIMIT 1", "SELECT reason, source, raw FROM " + table + "_rejects ORDER BY ALL",
		} {
			require.Equal(t, alone.rows(t, query), s.rows(t, query))
		}
		return notes
	}

	t.Log("parts differ in their columns and types, and have rejects, repeats and clashes")
	drop(t, "s3://lakes/orders", func(file int) string {
		switch file {
		case 100:
			return order(file, `,"price":1`) + "no JSON\n"
		case 300:
			return order(file, `,"price":1`) + order(1, `,"price":1`) + strings.Replace(order(2, `,"price":9`), "T10", "T11", 1)
		case 500:
			return order(file, `,"price":1.5,"coupon":"x"`)
		}
		return order(file, `,"price":1`)
	})
	toS3.SetDelay(50 * time.Millisecond)
	require.Regexp(t, `other nodes have read [12] of 2 parts`, load("orders", "s3://lakes/orders/", "--id", "id"))
	toS3.SetDelay(0)
	require.Contains(t, load("orders", "s3://lakes/orders/"), "it was loaded before")
	everybody := []string{"audience", "size", "orders", "{from: 2024-01-01, to: 2024-12-31}"}
	require.Regexp(t, `"estimate":97,.*"method":"sketch"`, s.tarn(everybody...))
	s.tarn("table", "delete", "orders", "--where", "user_id = 'u7'")
	s.tarn("sketch", "backfill", "orders")
	require.Regexp(t, `"estimate":96,.*"method":"sketch"`, s.tarn(everybody...))

	t.Log("a type that only one process can choose, and a file that fails the load")
	drop(t, "s3://lakes/mixed", func(file int) string {
		return order(file, map[bool]string{false: `,"code":1.50`, true: `,"code":"x"`}[file == 519]) + "no JSON\n"
	})
	require.NotContains(t, load("mixed", "s3://lakes/mixed/"), "other nodes")
	drop(t, "s3://lakes/broken", func(file int) string {
		return map[bool]string{false: order(file+1000, ""), true: "\x1f\x8b\x08 cut short"}[file == 400]
	})
	require.Contains(t, load("orders", "s3://lakes/broken/"), "400.jsonl")
	require.Equal(t, "[[514]]", s.rows(t, "SELECT count(*) FROM orders"))

	t.Log("a backfill runs on both, and outlives a node")
	s.write("job.yaml", `jobs: {daily: {interval: day, into: daily, sql: "SELECT count(*) AS n FROM orders WHERE time >= $start AND time < $end"}}`)
	s.tarn("apply", "job.yaml")
	toS3.SetDelay(20 * time.Millisecond)
	backfill := []string{"job", "run", "daily", "--from", "2024-01-01", "--to", "2024-02-09"}
	outcome := make(chan string)
	go func() {
		stdout, stderr, _ := s.try(backfill...)
		outcome <- stdout + stderr
	}()
	s.eventually(func(c *assert.CollectT) {
		logs, _, _ := s.try("job", "logs", "daily", "--from", "2024-01-01", "--to", "2024-02-09")
		require.Contains(c, logs, fmt.Sprintf("(process %d)", helper.Process.Pid))
	})
	helper.signal(syscall.SIGKILL)
	require.Contains(t, <-outcome, `"intervals":40,"ran":40,"skipped":0,"failed":0`)
	require.Equal(t, "[[40,172]]", s.rows(t, "SELECT count(*), sum(n) FROM daily WHERE interval_start < '2024-02-10'"))
	require.Contains(t, s.tarn(backfill...), `"ran":0,"skipped":40`)
}

func TestForgetReachesEveryNodesFolder(t *testing.T) {
	testenv.Long(t)
	const person = "Zebulon-Quirke"
	bucket, _ := testenv.Bucket(t)
	topic := kafkatest.Fake(t, 1)
	database := testenv.Postgres(t)
	s := newSite(t, "storage: %s\ndatabase: %q\nstreams: [%q]", bucket, database, topic.URL())
	writeKey, readKey := s.key("write"), s.key("read")
	up, down := s.another().start("collect,ingest,query"), s.another()
	for _, id := range []string{person, "other"} {
		status, answer := up.call(writeKey, "/v1/track", message(id))
		require.Equal(t, http.StatusOK, status, answer)
	}
	const query = "SELECT user_id FROM events ORDER BY 1"
	s.eventually(func(c *assert.CollectT) {
		_, answer := up.call(readKey, "/api/sql", `{"sql":"`+query+`"}`)
		require.Contains(c, answer, person+`"],["user-other`)
	})
	down.rows(t, query)
	down.write("tarn-data/tmp/of-a-killed-load", person)
	runs := func() []string {
		names, _ := filepath.Glob(up.dir + "/tarn-data/ids/events/*")
		return names
	}
	oldRuns := runs()
	require.NotEmpty(t, oldRuns)
	for _, dir := range []string{up.dir + "/tarn-data/cache", down.dir + "/tarn-data/cache"} {
		require.NotEmpty(t, testenv.Traces(t, dir, person))
	}

	retired := s.another()
	retired.tarn("table", "list")
	db, err := pgx.Connect(t.Context(), database)
	require.NoError(t, err)
	defer db.Close(t.Context())
	aged, err := db.Exec(t.Context(), "UPDATE tarn_folders SET used_at = used_at - $1 WHERE strpos(place, $2) > 0", (31 * 24 * time.Hour).Milliseconds(), retired.dir)
	require.NoError(t, err)
	require.EqualValues(t, 1, aged.RowsAffected())
	s.write("tarn.yaml", "storage: %s\ndatabase: %q\nstreams: [%q]\nengines: {athena: 'athena://primary'}", bucket, database, topic.URL())
	s.write("sources.yaml", "sources: {shop: {table: orders, path: %q}}", topic.URL())
	s.tarn("apply", "sources.yaml")

	report := s.tarn("forget", "user-"+person)
	require.Contains(t, report, "the results that Athena keeps")
	require.Contains(t, report, "the topic or stream of the source shop")
	require.NotContains(t, report, retired.dir)
	require.Contains(t, report, "streams[0] ("+topic.URL()+") keeps their events until its retention")
	require.Contains(t, report, down.dir)
	require.NotContains(t, report, up.dir)
	require.Empty(t, testenv.Traces(t, up.dir, person))
	require.Empty(t, testenv.Traces(t, s.dir, person))
	for _, run := range oldRuns {
		require.NoFileExists(t, run)
	}
	down.tarn("table", "list")
	require.Empty(t, testenv.Traces(t, down.dir, person))
	require.Equal(t, `[["user-other"]]`, down.rows(t, query))
	require.NotContains(t, strings.Join(tailedIDs(down), " "), person)
}

func tailedIDs(s site) (ids []string) {
	for _, e := range decode[[]tailed](s, s.tarn("tail", "--from", "start", "-n", "1")) {
		ids = append(ids, e.Event.ID)
	}
	return ids
}
