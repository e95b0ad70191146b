package nodes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"tarn/internal/testenv"
	"tarn/internal/testenv/kafkatest"
)

// traffic sends events until it is ended. Tracking events are retried, as SDKs do, and every fifth goes to both
// collectors. Rows have no id, and so are sent once.
type traffic struct {
	collectors [2]atomic.Pointer[node]
	events     atomic.Int64
	rows       sync.Map // the numbers of those that were acknowledged
	ended      atomic.Bool
	clients    sync.WaitGroup
}

func (tr *traffic) run(t *testing.T, eventKey, rowKey string) {
	t.Cleanup(tr.end)
	for range 8 {
		tr.clients.Go(func() {
			for ; !tr.ended.Load(); time.Sleep(50 * time.Millisecond) {
				n := int(tr.events.Add(1))
				for try, acks := n, 0; t.Context().Err() == nil && (acks == 0 || acks == 1 && n%5 == 0); try++ {
					if status, _ := tr.collectors[try%2].Load().call(eventKey, "/v1/track", message(strconv.Itoa(n))); status == http.StatusOK {
						acks++
					}
				}
				if status, _ := tr.collectors[n%2].Load().call(rowKey, "/v1/tables/plain", fmt.Sprintf(`{"n":%d}`, n)); status == http.StatusOK {
					tr.rows.Store(n, nil)
				}
			}
		})
	}
}

func (tr *traffic) end() {
	tr.ended.Store(true)
	tr.clients.Wait()
}

// endures is flows for an outage, in which a collector must not swell. With TARN_OUTAGE, such as 1m, it first lets that time pass.
func (tr *traffic) endures(t *testing.T, readKey string) {
	t.Helper()
	length, _ := time.ParseDuration(os.Getenv("TARN_OUTAGE"))
	began, before := time.Now(), tr.events.Load()
	n := tr.collectors[0].Load()
	memory, goroutines := n.metric(t, readKey, "process_resident_memory_bytes"), n.metric(t, readKey, "go_goroutines")
	time.Sleep(length)
	tr.flows(t)
	assert.Less(t, n.metric(t, readKey, "process_resident_memory_bytes"), memory+64e6)
	assert.Less(t, n.metric(t, readKey, "go_goroutines"), goroutines+100)
	t.Logf("%d events in %.0f s; a collector holds %.0f MB, %.0f goroutines and a spill of %.0f kB", tr.events.Load()-before, time.Since(began).Seconds(),
		n.metric(t, readKey, "process_resident_memory_bytes")/1e6, n.metric(t, readKey, "go_goroutines"), n.metric(t, readKey, "tarn_collect_spill_bytes")/1e3)
}

// flows waits until more events have been acknowledged.
func (tr *traffic) flows(t *testing.T) {
	t.Helper()
	before := tr.events.Load()
	require.Eventually(t, func() bool { return tr.events.Load() > before+100 }, patience, 50*time.Millisecond)
}

// awaitShares waits until just these ingesters have partitions, all of them, and each as many as the others.
func (s site) awaitShares(partitions int, ingesters ...*node) {
	s.Helper()
	s.eventually(func(c *assert.CollectT) {
		stdout, _, _ := s.try("status")
		var all []string
		for _, server := range decode[struct {
			Servers []struct {
				PID    int
				Ingest struct{ Partitions []string }
			}
		}](c, stdout).Servers {
			if slices.ContainsFunc(ingesters, func(n *node) bool { return n.Process.Pid == server.PID }) {
				require.Len(c, server.Ingest.Partitions, partitions/len(ingesters))
				all = append(all, server.Ingest.Partitions...)
			}
		}
		require.Len(c, slices.Compact(slices.Sorted(slices.Values(all))), partitions)
	})
}

func TestEveryEventCountsOnceThroughOutages(t *testing.T) {
	testenv.Long(t)
	bucket, toS3 := testenv.Bucket(t)
	direct := testenv.Postgres(t)
	database, err := url.Parse(direct)
	require.NoError(t, err)
	toDatabase := newCable(t, database.Host)
	database.Host = toDatabase.Addr().String()
	var delivered sync.Map
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var body struct {
			Events []struct{ Event struct{ ID string } }
		}
		_ = json.NewDecoder(r.Body).Decode(&body)
		for _, e := range body.Events {
			delivered.Store(e.Event.ID, nil)
		}
	}))
	t.Cleanup(hook.Close)
	signIn := []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "hush")}
	first, second := kafkatest.Fake(t, 4, signIn...), kafkatest.Fake(t, 2, signIn...)
	config := fmt.Sprintf(`
storage: %s
database: %q
streams: ["kafka://ann:hush@%s/events?tls=false", "kafka://ann:hush@%s/events?tls=false"]
webhooks: {crm: {url: %q, table: events}}
`, bucket, database, first.Brokers, second.Brokers, strings.Replace(hook.URL, "//", "//ann:hush@", 1)+"/?token=hush")
	s := newSite(t, "%s", config)
	start := func(roles string) *node { return s.another().start(roles) }
	eventKey, rowKey, strictKey, readKey := s.key("write"), s.key("write", "--table", "plain"), s.key("write", "--table", "strict", "--no-spill"), s.key("read")

	var tr traffic
	one, two, a, b, queries := start("collect"), start("collect"), start("ingest"), start("ingest"), start("query,jobs")
	tr.collectors[0].Store(one)
	tr.collectors[1].Store(two)
	tr.run(t, eventKey, rowKey)
	s.awaitShares(6, a, b)
	require.Positive(t, one.metric(t, readKey, "tarn_load"))

	t.Log("S3 refuses a third of the requests, an ingester freezes, the first stream hangs, and then both")
	toS3.FailEvery(3)
	a.signal(syscall.SIGSTOP)
	first.Hangs.Store(true)
	tr.endures(t, readKey)
	status, _ := one.call(strictKey, "/v1/track", message("taken"))
	require.Equal(t, http.StatusOK, status)
	second.Hangs.Store(true)
	tr.endures(t, readKey)
	s.eventually(func(c *assert.CollectT) { require.Positive(c, two.metric(c, readKey, "tarn_collect_spill_bytes")) })

	t.Log("a collector dies with its spill, and another comes on its disk")
	two.signal(syscall.SIGKILL)
	two = two.start("collect")
	tr.collectors[1].Store(two)
	status, _ = one.call(strictKey, "/v1/track", message("refused"))
	require.Equal(t, http.StatusServiceUnavailable, status)
	s.awaitShares(6, b)
	s.eventually(func(c *assert.CollectT) { require.Equal(c, `[["taken"]]`, s.rows(c, "SELECT id FROM strict")) })

	t.Log("the streams and the stale ingester come back, and the database goes")
	first.Hangs.Store(false)
	second.Hangs.Store(false)
	a.signal(syscall.SIGCONT)
	tr.flows(t)
	toDatabase.cut()
	tr.endures(t, readKey)
	require.Equal(t, 1.0, one.metric(t, readKey, "tarn_collect_ready"))
	toDatabase.isCut.Store(false)

	t.Log("S3 goes, and a collector is killed and comes back meanwhile")
	toS3.FailEvery(1)
	one.signal(syscall.SIGKILL)
	one = one.start("collect")
	tr.collectors[0].Store(one)
	tr.endures(t, readKey)
	toS3.FailEvery(3)

	t.Log("an ingester is killed, one joins and one leaves")
	b.signal(syscall.SIGKILL)
	c := start("ingest")
	tr.flows(t)
	a.stop()
	tr.flows(t)
	tr.end()

	events := int(tr.events.Load())
	s.eventually(func(c *assert.CollectT) {
		_, answer := queries.call(readKey, "/api/sql", `{"sql":"SELECT count(*), count(DISTINCT id) FROM events"}`)
		require.Contains(c, answer, fmt.Sprintf(`[[%d,%[1]d]]`, events))
		stored := slices.Concat(decode[[][]int](c, s.rows(c, "SELECT n::BIGINT FROM plain ORDER BY 1"))...)
		for n := range tr.rows.Range {
			_, found := slices.BinarySearch(stored, n.(int))
			require.True(c, found, "the table lacks %d", n)
		}
		for n := range events {
			_, ok := delivered.Load(strconv.Itoa(n + 1))
			require.True(c, ok, "the webhook lacks %d", n+1)
		}
		require.Zero(c, one.metric(c, readKey, "tarn_collect_spill_bytes")+two.metric(c, readKey, "tarn_collect_spill_bytes"))
		report, _, status := s.try("status")
		require.Zero(c, status, report)
		require.Zero(c, decode[struct {
			Lag float64 `json:"lake_lag_seconds"`
		}](c, report).Lag)
	})
	require.Equal(t, "[[0]]", s.rows(t, "SELECT count(*) - count(DISTINCT n) FROM plain"))
	require.Equal(t, fmt.Sprintf("[[%d]]", events), s.rows(t, "SELECT count(*) FROM events"))

	t.Logf("each of %d events is there once, in a replay while the archive lags, and then in the archive alone", events)
	replay := func(at site, into string) {
		at.tarn("replay", "--from", "2000-01-01", "--to", "2100-01-01", "--table", "events", "--into", into)
		require.Equal(t, fmt.Sprintf("[[%d]]", events), s.rows(t, "SELECT count(*) FROM "+into))
	}
	replay(s, "early")
	c.stop()
	replay(newSite(t, "storage: %s\ndatabase: %q", bucket, database), "copy")
	toS3.FailEvery(0)

	t.Run("Trino has the same rows", func(t *testing.T) {
		newSite(t, "%sengines: {trino: %q}", config, testenv.Trino(t, direct)).agreesWithTrino(events)
	})
}

func (s site) agreesWithTrino(events int) {
	agree := func(query string, rows int) {
		s.Helper()
		own := decode[[][]any](s, s.rows(s, query))
		require.Len(s, own, rows)
		require.Equal(s, own, decode[[][]any](s, s.rows(s, query, "--engine", "trino")), query)
	}
	agree(`SELECT id, "timestamp", person_id, event FROM events ORDER BY id`, events)

	now := time.Now().UTC().Format(time.RFC3339Nano)
	s.write("whole.csv", "time,cause,bid\n%s,1,5\n%[1]s,2,7\n", now)
	s.write("fraction.csv", "time,cause,bid\n%s,5,0.5\n", now)
	s.write("rule.yaml", "attributions: {clicked: {from: clicks, to: events, match: {cause: id}, window: 7d, set: {clicked_at: time}}}")
	s.tarn("load", "clicks", "whole.csv", "--id", "cause")
	s.tarn("apply", "rule.yaml")
	s.tarn("load", "clicks", "fraction.csv")
	require.Equal(s, `[["DOUBLE",12.5]]`, s.rows(s, "SELECT typeof(max(bid)), sum(bid) FROM clicks"))
	require.Equal(s, "[[3]]", s.rows(s, "SELECT count(clicked_at) FROM events"))
	agree("SELECT cause, bid FROM clicks ORDER BY cause", 3)
	agree(`SELECT id, "timestamp", person_id, clicked_at FROM events ORDER BY id`, events)
}
