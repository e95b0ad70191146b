// Package kafkatest gives tests a Kafka cluster. It is apart from testenv so that only they link one.
package kafkatest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Topic is a new, empty topic.
type Topic struct {
	Brokers, Name string
	// Cluster is nil on a real broker.
	Cluster *kfake.Cluster
	// While Hangs is set, a fake cluster answers no write. It stores them afterwards, when their senders may have left.
	Hangs atomic.Bool
}

// URL is the topic as a setting names it.
func (t *Topic) URL() string { return "kafka://" + t.Brokers + "/" + t.Name }

// Client is another program's.
func (t *Topic) Client(tb testing.TB, options ...kgo.Opt) *kgo.Client {
	tb.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(t.Brokers, ",")...), kgo.DefaultProduceTopic(t.Name))...)
	require.NoError(tb, err)
	tb.Cleanup(client.Close)
	return client
}

// Fake starts a cluster in this process, on loopback.
func Fake(tb testing.TB, partitions int32, options ...kfake.Opt) *Topic {
	tb.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.SeedTopics(partitions, "events"))...)
	require.NoError(tb, err)
	tb.Cleanup(cluster.Close)
	t := &Topic{Brokers: strings.Join(cluster.ListenAddrs(), ","), Name: "events", Cluster: cluster}
	cluster.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if t.Hangs.Load() {
			cluster.SleepControl(func() {
				for t.Hangs.Load() && tb.Context().Err() == nil {
					time.Sleep(10 * time.Millisecond)
				}
			})
		}
		return nil, nil, false
	})
	return t
}

// New makes a topic on the brokers that TARN_KAFKA names, as HOST:PORT with commas between, or else on a fake cluster.
func New(tb testing.TB, partitions int32) *Topic {
	tb.Helper()
	t := &Topic{Brokers: os.Getenv("TARN_KAFKA"), Name: "tarn-test-" + rand.Text()}
	if t.Brokers == "" {
		return Fake(tb, partitions)
	}
	client, request := t.Client(tb), kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: t.Name, NumPartitions: partitions, ReplicationFactor: -1}}
	response, err := request.RequestWith(tb.Context(), client)
	require.NoError(tb, err)
	require.NoError(tb, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	tb.Cleanup(func() {
		request := kmsg.NewPtrDeleteTopicsRequest()
		request.TopicNames, request.Topics = []string{t.Name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &t.Name}}
		_, _ = request.RequestWith(context.Background(), client) // one that stays harms nothing
	})
	return t
}
