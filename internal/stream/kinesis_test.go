package stream

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv"
)

// moody puts a server before Kinesis that does, in turns, what the real one does now and then.
func moody(t *testing.T, target string) {
	address, err := url.Parse(target)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	var mu sync.Mutex
	calls := map[string]int{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
		mu.Lock()
		calls[action]++
		turn := fmt.Sprint(action, calls[action]%4)
		mu.Unlock()
		body, _ := io.ReadAll(r.Body)
		var request struct {
			ShardIterator string
			Records       []json.RawMessage
		}
		_ = json.Unmarshal(body, &request)
		r.Body = io.NopCloser(bytes.NewReader(body))
		fail := func(status int, kind string) { http.Error(w, `{"__type":"`+kind+`"}`, status) }
		// Kinesalite never answers for a time that no record follows.
		if bytes.Contains(body, []byte("AT_TIMESTAMP")) {
			const start = `{"StreamName":"events","ShardId":"shardId-000000000000","ShardIteratorType":"AT_TIMESTAMP","Timestamp":1}`
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader(start)), int64(len(start))
		}
		switch turn {
		case "PutRecords1": // the first is stored and the others are not
			answer := httptest.NewRecorder()
			first := fmt.Sprintf(`{"StreamName":"events","Records":[%s]}`, request.Records[0])
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader(first)), int64(len(first))
			proxy.ServeHTTP(answer, r)
			var stored struct{ Records []json.RawMessage }
			_ = json.Unmarshal(answer.Body.Bytes(), &stored)
			others := len(request.Records) - 1
			fmt.Fprintf(w, `{"FailedRecordCount":%d,"Records":[%s%s]}`, others, stored.Records[0], strings.Repeat(`,{"ErrorCode":"ProvisionedThroughputExceededException"}`, others))
		case "PutRecords2": // the answer is lost
			proxy.ServeHTTP(httptest.NewRecorder(), r)
			fail(http.StatusInternalServerError, "InternalFailure")
		case "GetRecords1":
			fmt.Fprintf(w, `{"Records":[],"MillisBehindLatest":5000,"NextShardIterator":%q}`, request.ShardIterator)
		case "GetRecords3":
			fail(http.StatusBadRequest, "ExpiredIteratorException")
		default:
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL_KINESIS", server.URL)
}

func TestKinesisPartialFailuresAndEmptyReads(t *testing.T) {
	moody(t, testenv.Kinesis(t, "events", 1))
	s := newSet(t, "kinesis://events")
	places, repeated, err := s.Remotes[0].broker.put(t.Context(), [][]byte{[]byte("1"), []byte("2")})
	require.NoError(t, err)
	require.True(t, repeated)
	require.Less(t, places[0].offset, places[1].offset)

	want := []string{"1", "2", "2"} // only packs can be known for copies
	f := failover(t, s, storage.NewMemory(), unhurried)
	for round := range 8 {
		want = append(want, appendAll(t, f, fmt.Sprint("a", round), 5)...)
	}
	require.Zero(t, f.Spilled())
	require.Equal(t, want, contents(t, s))

	// A reader that is told that it is behind looks for the end by time.
	partition := firstPartition(t, s)
	all := readToEnd(t, s, partition, "")
	for range 4 {
		require.NoError(t, f.Append([]byte("new")))
		last, err := s.Last(t.Context(), partition)
		require.NoError(t, err)
		all = readToEnd(t, s, partition, all[len(all)-1].position)
		require.Equal(t, all[len(all)-1].position, last)
	}
}

func TestKinesisShardsSplitAndMerge(t *testing.T) {
	server := testenv.Kinesis(t, "events", 1)
	f := failover(t, newSet(t, "kinesis://events"), storage.NewMemory(), unhurried)
	want := appendAll(t, f, "a", 20)
	testenv.ChangeKinesis(t, server, "SplitShard", "events", `"ShardToSplit":"shardId-000000000000","NewStartingHashKey":"170141183460469231731687303715884105728"`)
	want = append(want, appendAll(t, f, "b", 20)...)
	testenv.ChangeKinesis(t, server, "MergeShards", "events", `"ShardToMerge":"shardId-000000000001","AdjacentShardToMerge":"shardId-000000000002"`)
	want = append(want, appendAll(t, f, "c", 20)...)

	s := newSet(t, "kinesis://events")
	partitions, err := s.Partitions(t.Context())
	require.NoError(t, err)
	require.Len(t, partitions, 4)
	require.Equal(t, want, contents(t, s))

	_, err = newSet(t, "kinesis://other").Partitions(t.Context())
	require.ErrorIs(t, err, ErrRefused)
	require.ErrorContains(t, err, "streams[0] (kinesis://other)")
}
