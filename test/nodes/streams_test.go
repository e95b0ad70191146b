package nodes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/internal/testenv"
	"tarn/internal/testenv/kafkatest"
)

type tailed struct {
	Cursor string
	Event  struct{ ID string }
}

func TestALakeMovesFromDiskToKinesisWhichSplits(t *testing.T) {
	kinesis := testenv.Kinesis(t, "events", 1)
	s := newSite(t, "")
	key := s.key("write")
	send := func(n *node, ids ...string) {
		for _, id := range ids {
			status, answer := n.call(key, "/v1/track", message(id))
			require.Equal(t, http.StatusOK, status, answer)
		}
	}
	n := s.start("collect")
	send(n, "a")
	n.stop()
	s.write("tarn.yaml", "streams: [kinesis://events]")
	n = s.start("collect,ingest")
	send(n, "b", "c")
	testenv.ChangeKinesis(t, kinesis, "SplitShard", "events", `"ShardToSplit":"shardId-000000000000","NewStartingHashKey":"170141183460469231731687303715884105728"`)
	send(n, "d", "e", "f", "a")
	s.eventually(func(c *assert.CollectT) {
		require.Equal(c, `[["abcdef"]]`, s.rows(c, "SELECT string_agg(id, '' ORDER BY id) FROM events"))
	})

	start := decode[[]tailed](t, s.tarn("tail", "--from", "start", "-n", "3"))
	var ids []string
	for _, e := range append(start, decode[[]tailed](t, s.tarn("tail", "--from", start[2].Cursor, "-n", "4"))...) {
		ids = append(ids, e.Event.ID)
	}
	require.Equal(t, "aabcdef", strings.Join(slices.Sorted(slices.Values(ids)), ""))
}

func TestAWrongStreamStopsStartUp(t *testing.T) {
	t.Parallel()
	topic := kafkatest.Fake(t, 1, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ann", "hush"), kfake.EnableACLs(),
		kfake.User("PLAIN", "reader", "hush", kfake.ACL{
			Resource: kmsg.ACLResourceTypeTopic, Name: "events", Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationRead, Allow: true,
		}))
	right := "kafka://ann:hush@" + topic.Brokers + "/events?tls=false"
	cut := newCable(t, "")
	cut.cut()
	s := newSite(t, "streams: [%q]", right)
	s.start("collect").stop()
	for _, wrong := range []string{
		"kafka:/ann:hush@" + topic.Brokers, strings.Replace(right, "hush", "hushed", 1), strings.Replace(right, "events", "other", 1),
		"kafka://ann:hush@" + cut.Addr().String() + "/events", strings.Replace(right, "ann", "reader", 1),
	} {
		s.write("tarn.yaml", "streams: [%q, %q]", right, wrong)
		_, stderr, status := s.try("serve", "--listen", "127.0.0.1:0")
		require.Equal(t, 1, status, stderr)
		require.Contains(t, stderr, "streams[1]")
		require.NotContains(t, stderr, "hush")
	}

	// One that has worked is only down.
	s.write("tarn.yaml", "streams: [%q]\ncollect: {spill: own}", right)
	topic.Cluster.Close()
	status, _ := s.start("collect").call(s.key("write"), "/v1/track", message("a"))
	require.Equal(t, http.StatusOK, status)
	require.DirExists(t, s.dir+"/own/spill/0")
	stdout, stderr, exit := s.try("status")
	require.Equal(t, 3, exit)
	require.Contains(t, stdout, "streams[0]")
	require.NotContains(t, stdout+stderr, "hush")
}

func TestASourceReadsATopicOnce(t *testing.T) {
	t.Parallel()
	topic, s := kafkatest.New(t, 3), newSite(t, "")
	other := topic.Client(t, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	produce := func(from, to int, more ...*kgo.Record) {
		for n := from; n < to; n++ {
			more = append(more, kgo.StringRecord(fmt.Sprintf(`{"time":"2024-05-01T10:00:00Z","n":%d}`, n)))
		}
		require.NoError(t, other.ProduceSync(t.Context(), more...).FirstErr())
	}
	s.write("sources.yaml", "sources: {a: {table: orders, path: %q}, b: {table: copy, path: %[1]q}}", topic.URL())
	s.tarn("apply", "sources.yaml")
	produce(0, 500, kgo.StringRecord("no JSON"), &kgo.Record{Key: []byte("a tombstone")})
	_, stderr, status := s.try("source", "poll")
	require.Equal(t, 3, status, stderr)
	produce(500, 1000)
	var polls sync.WaitGroup
	for range 2 {
		polls.Go(func() { s.try("source", "poll") })
	}
	polls.Wait()
	for _, table := range []string{"orders", "copy"} {
		require.Equal(t, "[[1000,1000,2024]]", s.rows(t, "SELECT count(*), count(DISTINCT n), max(year(time)) FROM "+table))
	}
	require.Equal(t, `[["no JSON"]]`, s.rows(t, "SELECT raw FROM orders_rejects"))

	s.write("sources.yaml", "sources: {a: {table: orders, path: 'kafka://ann:hush@%s/events'}}", topic.Brokers)
	_, stderr, status = s.try("apply", "sources.yaml")
	require.Equal(t, 1, status)
	require.Contains(t, stderr, "${NAME}")
	require.NotContains(t, stderr, "hush")
}
