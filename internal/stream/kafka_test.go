package stream

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/internal/storage"
	"tarn/internal/testenv"
	"tarn/internal/testenv/kafkatest"
)

func firstPartition(t *testing.T, s Source) string {
	t.Helper()
	partitions, err := s.Partitions(t.Context())
	require.NoError(t, err)
	return partitions[0]
}

func TestKafkaGetsFewSmallIdempotentWritesForAllReplicas(t *testing.T) {
	t.Parallel()
	topic := kafkatest.Fake(t, 1)
	var writes, safe, size atomic.Int64
	topic.Cluster.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		request, batch := r.(*kmsg.ProduceRequest), kmsg.RecordBatch{}
		if batch.ReadFrom(request.Topics[0].Partitions[0].Records) == nil && batch.ProducerID >= 0 && request.Acks == -1 {
			safe.Add(int64(batch.NumRecords))
		}
		writes.Add(int64(batch.NumRecords))
		size.Add(int64(batch.Length))
		return nil, nil, false
	})
	records := appendAll(t, failover(t, newSet(t, topic.URL()), storage.NewMemory(), unhurried), "a", 300)
	require.Positive(t, writes.Load())
	require.Equal(t, writes.Load(), safe.Load())
	require.Less(t, writes.Load(), int64(150))
	require.Less(t, size.Load(), int64(len(strings.Join(records, ""))/10))
}

func TestAKafkaReaderFollowsTheLeaderAndReportsWhatExpired(t *testing.T) {
	t.Parallel()
	topic, ctx := kafkatest.Fake(t, 1), t.Context()
	s := newSet(t, topic.URL())
	f, partition := failover(t, s, storage.NewMemory(), unhurried), firstPartition(t, s)
	follower, err := s.Read(ctx, partition, "")
	require.NoError(t, err)
	for i, record := range []string{"a", "b", "c"} {
		require.NoError(t, topic.Cluster.MoveTopicPartition(topic.Name, 0, int32(i)))
		require.NoError(t, f.Append([]byte(record)))
		records, err := follower.Poll(ctx)
		require.NoError(t, err)
		require.Equal(t, record, string(records[0].Data))
	}
	all, expire := readToEnd(t, s, partition, ""), kmsg.NewPtrDeleteRecordsRequest()
	expire.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: topic.Name, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}}}}
	_, err = expire.RequestWith(ctx, topic.Client(t))
	require.NoError(t, err)

	require.Equal(t, all[2:], readToEnd(t, s, partition, ""))
	require.Equal(t, all[2:], readToEnd(t, s, partition, all[1].position), "it has missed nothing")
	late, err := s.Read(ctx, partition, all[0].position)
	require.NoError(t, err)
	_, err = late.Poll(ctx)
	loss, _ := errors.AsType[*Loss](err)
	require.True(t, loss != nil && loss.Trimmed && all[1].position <= loss.Last && loss.Last < all[2].position, err)
	records, err := late.Poll(ctx)
	require.NoError(t, err)
	require.Equal(t, "c", string(records[0].Data))
}

func TestAPieceThatDoesNotShowYetIsWaitedFor(t *testing.T) {
	t.Parallel()
	topic := kafkatest.Fake(t, 1)
	s, large := newSet(t, topic.URL()), noise(1<<20)
	require.NoError(t, failover(t, s, storage.NewMemory(), unhurried).Append([]byte(large)))
	var hidden atomic.Bool
	topic.Cluster.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		request := r.(*kmsg.FetchRequest)
		if request.Topics[0].Partitions[0].FetchOffset != 0 || !hidden.Load() {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.Topics = []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{kmsg.NewFetchResponseTopicPartition()}}}
		return response, nil, true
	})
	hidden.Store(true)
	index, err := s.Read(t.Context(), firstPartition(t, s), kafkaOffset(2).position(0))
	require.NoError(t, err)
	_, err = index.Poll(t.Context())
	require.ErrorContains(t, err, "cannot be read yet")
	hidden.Store(false)
	records, err := index.Poll(t.Context())
	require.NoError(t, err)
	require.True(t, large == string(records[0].Data))
}

func plainMessages(t *testing.T, r *Remote) (all []string) {
	reader, err := r.ReadPlain(t.Context(), firstPartition(t, r), "", func(data []byte, _ time.Time) []byte { return data })
	require.NoError(t, err)
	for {
		records, err := reader.Poll(t.Context())
		if require.NoError(t, err); len(records) == 0 {
			return all
		}
		for _, record := range records {
			if record.Data != nil {
				all = append(all, string(record.Data))
			}
		}
	}
}

func TestOnlyCommittedMessagesAreRead(t *testing.T) {
	t.Parallel()
	topic := kafkatest.New(t, 1)
	other := topic.Client(t, kgo.TransactionalID(topic.Name), kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for _, message := range []string{"kept", "aborted", "open"} {
		require.NoError(t, other.BeginTransaction())
		require.NoError(t, other.ProduceSync(t.Context(), kgo.StringRecord(message)).FirstErr())
		if message != "open" {
			require.NoError(t, other.EndTransaction(t.Context(), message == "kept"))
		}
	}
	s := newSet(t, topic.URL())
	require.Equal(t, []string{"kept"}, plainMessages(t, s.Remotes[0]))
	require.Equal(t, []string{"kept"}, contents(t, s), "a message that is no pack must show")
}

func TestAnotherClientReadsPacksAndWritesMessages(t *testing.T) {
	t.Parallel()
	program, topic := testenv.Need(t, "TARN_KCAT"), kafkatest.New(t, 1)
	kcat := func(input string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, append([]string{"-b", topic.Brokers, "-t", topic.Name}, args...)...)
		cmd.Stdin = strings.NewReader(input)
		out, err := cmd.Output()
		require.NoError(t, err)
		return string(out)
	}
	s := newSet(t, topic.URL())
	kcat("one\ntwo\n", "-P", "-z", "gzip")
	require.Equal(t, []string{"one", "two"}, plainMessages(t, s.Remotes[0]))
	require.NoError(t, failover(t, s, storage.NewMemory(), unhurried).Append([]byte("three")))
	require.Equal(t, [][]byte{[]byte("three")}, unpackBody(parsePack([]byte(kcat("", "-C", "-o", "2", "-c", "1", "-f", "%s"))).body))
}

func TestTLSAndPasswords(t *testing.T) {
	t.Parallel()
	const password = "hush/+@hush"
	donor := httptest.NewTLSServer(nil) // of a certificate for loopback
	defer donor.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			topic := kafkatest.Fake(t, 1, kfake.TLS(&tls.Config{Certificates: donor.TLS.Certificates}),
				kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), "ann", password))
			url := "kafka://ann:" + password + "@" + topic.Brokers + "/events?sasl=" + mechanism + "&ca=" + authority
			s := newSet(t, url)
			require.NoError(t, failover(t, s, storage.NewMemory(), unhurried).AppendRemote([]byte("in")))
			require.Equal(t, []string{"in"}, contents(t, s))

			_, err := newSet(t, strings.Replace(url, "hush@", "hushed@", 1), strings.Split(url, "&")[0], strings.Replace(url, "/events", "/other", 1)).Partitions(t.Context())
			for _, part := range []string{"streams[0]", "streams[1]", "certificate", "streams[2]", "the topic does not exist"} {
				require.ErrorContains(t, err, part)
			}
			require.NotContains(t, err.Error(), "hush")
		})
	}
}

func TestBadAddressesShowNoSecret(t *testing.T) {
	for url, want := range map[string]string{
		"hush":                               "expected a URL",
		"kafka://ann:hush":                   "expected a URL",
		"kafka://ann:hush/topic":             "expected a URL",
		"kafka://ann:hush@broker":            "expected a URL",
		"kinesis://ann:hush@events":          "expected a URL",
		"kafka://hush@broker/topic":          "both a user and a password",
		"kafka://broker/topic?password=hush": "unknown option",
		"kafka://broker/topic?sasl=hush":     "sasl must be",
		"kafka://broker/topic?tls=hush":      "tls must be",
		"kafka://broker/topic?cert=file":     "both cert and key",
		"kafka://a:hush@broker/topic?ca=nil": "ca: open nil",
	} {
		_, err := NewSet(nil, []string{url}, Needs{})
		require.ErrorContains(t, err, "streams[0]", url)
		require.ErrorContains(t, err, want, url)
		require.NotContains(t, err.Error(), "hush")
	}
}
