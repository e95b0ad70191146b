package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	kafkaRest       = 100 * time.Millisecond
	kafkaFetchBytes = 1 << 20
	readCommitted   = 1
	// The times that ask for a partition's ends.
	earliest, latest = -2, -1
)

// kafka fetches with requests of its own. The library's consumer would need a client for each reader of a partition,
// and cannot say whether it is at the end or still waiting for an answer.
type kafka struct {
	topic    string
	options  []kgo.Opt
	client   *kgo.Client
	producer atomic.Pointer[kgo.Client]
	unpacker kgo.Decompressor
}

func newKafka(address Address, needs Needs) (*kafka, error) {
	options, err := kafkaSecurity(address, needs)
	if err != nil {
		return nil, err
	}
	k := &kafka{topic: address.name, unpacker: kgo.DefaultDecompressor(), options: append(options,
		kgo.SeedBrokers(address.brokers...), kgo.ClientID("tarn"), kgo.DisableClientMetrics(), kgo.RequestRetries(2),
		// Writes are idempotent unless that is turned off. Packs are gathered and compressed already.
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MetadataMinAge(time.Second),
	)}
	k.client, err = kgo.NewClient(k.options...)
	return k, err
}

// ask sends a request to one broker, or to those that the library chooses. It leaves the request behind when its time
// is up, since the library does not always do so while it connects.
func ask[R kmsg.Response](ctx context.Context, to kmsg.Requestor, request kmsg.Request) (none R, _ error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var response kmsg.Response
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = to.Request(ctx, request)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-done:
		if err != nil {
			return none, err
		}
		return response.(R), nil
	}
}

var errKafkaAnswer = errors.New("the broker's answer lacks the topic or its partition")

func (k *kafka) metadata(ctx context.Context) (cluster string, topic kmsg.MetadataResponseTopic, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &k.topic}}
	response, err := ask[*kmsg.MetadataResponse](ctx, k.client, request)
	if err != nil {
		return "", topic, err
	} else if len(response.Topics) != 1 {
		return "", topic, errKafkaAnswer
	}
	return *cmp.Or(response.ClusterID, new(string)), response.Topics[0], kerr.ErrorForCode(response.Topics[0].ErrorCode)
}

func (k *kafka) describe(ctx context.Context) (identity string, shards []int, err error) {
	cluster, topic, err := k.metadata(ctx)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return "", nil, fmt.Errorf("%w: the topic does not exist", ErrRefused)
	}
	for _, p := range topic.Partitions {
		shards = append(shards, int(p.Partition))
	}
	return fmt.Sprintf("%s %s %x", cluster, k.topic, topic.TopicID), shards, kafkaRefusal(err)
}

// kafkaRefusal marks the errors that are refusals.
func kafkaRefusal(err error) error {
	if answer, ok := errors.AsType[*kerr.Error](err); ok && !answer.Retriable {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	return err
}

func (k *kafka) put(ctx context.Context, messages [][]byte) (places []place, _ bool, err error) {
	producer := k.producer.Load()
	if producer == nil {
		if producer, err = kgo.NewClient(k.options...); err != nil {
			return nil, false, err
		}
		if !k.producer.CompareAndSwap(nil, producer) {
			producer.Close()
			return k.put(ctx, messages)
		}
	}
	records, done := make([]*kgo.Record, len(messages)), make(chan error, len(messages))
	for i, data := range messages {
		records[i] = &kgo.Record{Topic: k.topic, Value: data}
		producer.Produce(context.WithoutCancel(ctx), records[i], func(_ *kgo.Record, err error) { done <- err })
	}
	for i := 0; i < len(records) && err == nil; i++ {
		select {
		case err = <-done:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if err != nil {
		// An idempotent producer never gives up on a record that it has sent, so only its end frees the memory.
		if k.producer.CompareAndSwap(producer, nil) {
			go producer.Close()
		}
		return nil, true, kafkaRefusal(err)
	}
	for _, r := range records {
		places = append(places, place{int(r.Partition), kafkaOffset(r.Offset)})
	}
	return places, false, nil
}

func kafkaOffset(n int64) offset { return offset(strconv.FormatInt(n, 10)) }

func (k *kafka) end(ctx context.Context, shard int, which int64) (int64, error) {
	request, partition := kmsg.NewPtrListOffsetsRequest(), kmsg.NewListOffsetsRequestTopicPartition()
	partition.Partition, partition.Timestamp = int32(shard), which
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: k.topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{partition}}}
	response, err := ask[*kmsg.ListOffsetsResponse](ctx, k.client, request)
	if err != nil {
		return 0, err
	} else if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, errKafkaAnswer
	}
	answer := response.Topics[0].Partitions[0]
	return answer.Offset, kerr.ErrorForCode(answer.ErrorCode)
}

func (k *kafka) last(ctx context.Context, shard int) (offset, error) {
	end, err := k.end(ctx, shard, latest)
	if err != nil || end == 0 {
		return "", err
	}
	return kafkaOffset(end - 1), nil
}

func (k *kafka) close() {
	if producer := k.producer.Swap(nil); producer != nil {
		producer.Close()
	}
	k.client.Close()
}

func (k *kafka) read(shard int, from offset, done bool) cursor {
	c := &kafkaCursor{kafka: k, shard: shard, needed: -1}
	if from != "" {
		c.at, _ = strconv.ParseInt(string(from), 10, 64) // too large a number is out of range, like the largest
		if c.needed = c.at; done {
			c.needed++
		}
	}
	return c
}

type kafkaCursor struct {
	*kafka
	shard int
	// at is the next offset to fetch, and needed the first whose expiry is a loss, or -1.
	at, needed int64
	leader     *kgo.Broker // nil if it must be looked up
	topicID    [16]byte
}

func (c *kafkaCursor) next(ctx context.Context) (page, error) {
	p, err := c.fetch(ctx)
	if kerr.IsRetriable(err) { // mostly, the leader has changed
		c.leader = nil
		p, err = c.fetch(ctx)
	}
	if errors.Is(err, kerr.OffsetOutOfRange) {
		start, err := c.end(ctx, c.shard, earliest)
		if err != nil {
			return page{}, err
		} else if start <= c.at {
			return page{}, fmt.Errorf("partition %d ends before offset %d, which was read from it", c.shard, c.at)
		}
		if c.at = start; c.needed >= 0 && start > c.needed {
			p.resumed = kafkaOffset(start)
		}
		return p, nil
	} else if err != nil {
		c.leader = nil
	}
	return p, err
}

func (c *kafkaCursor) findLeader(ctx context.Context) error {
	_, topic, err := c.metadata(ctx)
	if err != nil {
		return err
	} else if c.topicID != [16]byte{} && c.topicID != topic.TopicID {
		return errors.New("the topic was deleted and made anew")
	}
	for _, p := range topic.Partitions {
		if int(p.Partition) == c.shard && p.Leader >= 0 {
			c.leader, c.topicID = c.client.Broker(int(p.Leader)), topic.TopicID
			return nil
		}
	}
	return kerr.LeaderNotAvailable
}

func (c *kafkaCursor) fetch(ctx context.Context) (p page, err error) {
	if c.leader == nil {
		if err := c.findLeader(ctx); err != nil {
			return p, err
		}
	}
	// It asks for no wait, which would hold up the other readers on the connection.
	request, wanted := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = int32(c.shard), c.at, kafkaFetchBytes
	request.MaxBytes, request.IsolationLevel = kafkaFetchBytes, readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: c.topic, TopicID: c.topicID, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := ask[*kmsg.FetchResponse](ctx, c.leader, request)
	if err != nil {
		return p, err
	} else if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		if response.ThrottleMillis > 0 {
			return p, sleep(ctx, min(time.Duration(response.ThrottleMillis)*time.Millisecond, readTimeout))
		}
		return p, cmp.Or(kerr.ErrorForCode(response.ErrorCode), errKafkaAnswer)
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: c.at, IsolationLevel: kgo.ReadCommitted()},
		&response.Topics[0].Partitions[0], c.unpacker, nil)
	if fetched.Err != nil {
		return p, fetched.Err
	}
	for _, r := range fetched.Records {
		p.messages = append(p.messages, message{kafkaOffset(r.Offset), r.Value, r.Timestamp})
	}
	if n := len(fetched.Records); next > c.at && (n == 0 || fetched.Records[n-1].Offset < next-1) {
		p.messages = append(p.messages, message{offset: kafkaOffset(next - 1)}) // the end of a transaction
	}
	if next <= c.at || next >= fetched.LastStableOffset {
		p.rest = kafkaRest
	}
	if next > c.at {
		c.at, c.needed = next, next
	}
	return p, nil
}
