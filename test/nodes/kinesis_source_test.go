package nodes

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

func TestASourceReadsAKinesisStreamOnceThroughASplit(t *testing.T) {
	kinesis, s := testenv.Kinesis(t, "orders", 2), newSite(t, "")
	put := func(from, to int, messages ...string) {
		for n := from; n < to; n++ {
			messages = append(messages, fmt.Sprintf(`{"time":"2024-05-01T10:00:00Z","n":%d}`, n))
		}
		for i, text := range messages {
			messages[i] = fmt.Sprintf(`{"PartitionKey":"%d","Data":%q}`, i, base64.StdEncoding.EncodeToString([]byte(text)))
		}
		testenv.ChangeKinesis(t, kinesis, "PutRecords", "orders", `"Records":[`+strings.Join(messages, ",")+`]`)
	}
	s.write("sources.yaml", "sources: {a: {table: orders, path: kinesis://orders}}")
	s.tarn("apply", "sources.yaml")
	s.tarn("source", "poll")
	put(0, 100, "no JSON")
	_, stderr, status := s.try("source", "poll")
	require.Equal(t, 3, status, stderr)
	put(100, 200)
	testenv.ChangeKinesis(t, kinesis, "SplitShard", "orders", `"ShardToSplit":"shardId-000000000000","NewStartingHashKey":"85070591730234615865843651857942052864"`)
	put(200, 300)
	for range 2 {
		require.NotContains(t, s.tarn("source", "poll"), "expired")
		require.Equal(t, "[[300,300]]", s.rows(t, "SELECT count(*), count(DISTINCT n) FROM orders"))
	}
	require.Equal(t, `[["no JSON"]]`, s.rows(t, "SELECT raw FROM orders_rejects"))

	s.write("sources.yaml", "sources: {a: {table: orders, path: kinesis://other}}")
	s.tarn("apply", "sources.yaml")
	stdout, stderr, status := s.try("source", "poll")
	require.NotZero(t, status)
	require.Contains(t, stdout+stderr, "kinesis://other")
}
