package stream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	api "github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
)

const (
	// kinesisRest leaves room for several readers in a shard's five reads a second.
	kinesisRest = time.Second
	// pageRecords is the most that Kinesis gives at once. A glance should take little of a shard's two megabytes a second.
	pageRecords, glanceRecords = 10_000, 50
	// clockSkew is how far this machine's clock may be from that of Kinesis.
	clockSkew = 5 * time.Minute
)

type kinesis struct {
	name      string
	region    string
	settings  func(context.Context) (aws.Config, error)
	client    atomic.Pointer[api.Client]
	retention atomic.Int64 // a time.Duration
	ends      sync.Map     // a shardEnd for each shard that last has looked at
}

func newKinesis(address Address, needs Needs) *kinesis {
	return &kinesis{name: address.name, region: address.options.Get("region"), settings: needs.AWS}
}

func (k *kinesis) connect(ctx context.Context) (*api.Client, error) {
	if client := k.client.Load(); client != nil {
		return client, nil
	}
	settings, err := k.settings(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrRefused, err)
	}
	k.client.CompareAndSwap(nil, api.NewFromConfig(settings, func(o *api.Options) {
		o.Region = cmp.Or(k.region, o.Region)
		// A shard's readers throttle each other as a matter of course, which must not use up a budget of retries.
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.MaxBackoff, o.RateLimiter = 6, time.Second, ratelimit.None
		})
	}))
	return k.client.Load(), nil
}

const shardPrefix = "shardId-"

func shardNumber(id *string) (int, error) {
	return strconv.Atoi(strings.TrimPrefix(aws.ToString(id), shardPrefix))
}

// describe lists closed shards too, until they expire. Nothing depends on the order between shards, so a split or a
// merge only adds partitions.
func (k *kinesis) describe(ctx context.Context) (identity string, shards []int, err error) {
	client, err := k.connect(ctx)
	if err != nil {
		return "", nil, err
	}
	summary, err := client.DescribeStreamSummary(ctx, &api.DescribeStreamSummaryInput{StreamName: &k.name})
	if err != nil {
		return "", nil, kinesisRefusal(err)
	}
	about := cmp.Or(summary.StreamDescriptionSummary, &types.StreamDescriptionSummary{})
	k.retention.Store(int64(time.Duration(aws.ToInt32(about.RetentionPeriodHours)) * time.Hour))
	for request := (&api.ListShardsInput{StreamName: &k.name}); request.StreamName != nil || request.NextToken != nil; {
		listing, err := client.ListShards(ctx, request)
		if err != nil {
			return "", nil, kinesisRefusal(err)
		}
		for _, shard := range listing.Shards {
			number, err := shardNumber(shard.ShardId)
			if err != nil {
				return "", nil, err
			}
			shards = append(shards, number)
		}
		request = &api.ListShardsInput{NextToken: listing.NextToken}
	}
	return fmt.Sprint(aws.ToString(about.StreamARN), " ", aws.ToTime(about.StreamCreationTimestamp).Unix()), shards, nil
}

// kinesisRefusal marks the errors that are refusals.
func kinesisRefusal(err error) error {
	if answer, ok := errors.AsType[*awshttp.ResponseError](err); ok && answer.HTTPStatusCode()/100 == 4 && !passing(err) {
		return fmt.Errorf("%w: %w", ErrRefused, answer.Err)
	}
	return err
}

func passing(err error) bool {
	return retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// put retries by itself: the SDK takes a partial failure for a success, and would not say that it had sent twice.
func (k *kinesis) put(ctx context.Context, messages [][]byte) (places []place, repeated bool, err error) {
	client, err := k.connect(ctx)
	if err != nil {
		return nil, false, err
	}
	places = make([]place, len(messages))
	backoff, cause := retry.NewExponentialJitterBackoff(10*time.Second), errors.New("it does not answer")
	for attempt := 0; ; attempt++ {
		request, open := &api.PutRecordsInput{StreamName: &k.name}, []int{}
		for i, data := range messages {
			if places[i].offset == "" {
				request.Records, open = append(request.Records, types.PutRecordsRequestEntry{Data: data, PartitionKey: new(rand.Text())}), append(open, i)
			}
		}
		if len(open) == 0 {
			return places, attempt > 1, nil
		} else if attempt > 0 {
			pause, _ := backoff.BackoffDelay(attempt, nil)
			if sleep(ctx, pause/20) != nil {
				return nil, true, cause
			}
		}
		answer, err := client.PutRecords(ctx, request, func(o *api.Options) { o.Retryer = aws.NopRetryer{} })
		if err != nil {
			if cause = err; !passing(err) {
				return nil, true, kinesisRefusal(err)
			}
			continue
		}
		for i, result := range answer.Records[:min(len(open), len(answer.Records))] {
			if shard, err := shardNumber(result.ShardId); err == nil && result.ErrorCode == nil {
				places[open[i]] = place{shard, offset(aws.ToString(result.SequenceNumber))}
			} else {
				cause = fmt.Errorf("a record was refused: %s", aws.ToString(result.ErrorCode))
			}
		}
	}
}

func (k *kinesis) read(shard int, from offset, _ bool) cursor {
	return &kinesisCursor{kinesis: k, shard: shard, from: from, limit: pageRecords}
}

type shardEnd struct {
	last offset
	seen time.Time
}

// last has no call of its own in Kinesis. It goes on from its previous look, unless that proves to be far back. Then
// it reads ever longer stretches up to now.
func (k *kinesis) last(ctx context.Context, shard int) (offset, error) {
	known, _ := k.ends.Load(shard)
	end, _ := known.(shardEnd)
	now := time.Now()
	c := &kinesisCursor{kinesis: k, shard: shard, from: end.last, limit: glanceRecords}
	for !c.behind {
		if p, err := c.next(ctx); err != nil {
			return "", err
		} else if end.last = c.from; p.rest > 0 {
			break
		}
	}
	for back, found := 2*time.Second, !c.behind || c.ended; !found; back *= 8 {
		c = &kinesisCursor{kinesis: k, shard: shard, since: now.Add(-back), limit: pageRecords}
		if back > time.Duration(k.retention.Load()) {
			c.since = time.Time{}
		}
		for p := (page{}); p.rest == 0; {
			var err error
			if p, err = c.next(ctx); err != nil {
				return "", err
			}
		}
		end.last, found = cmp.Or(c.from, end.last), c.from != "" || c.since.IsZero() || c.since.Before(end.seen.Add(-clockSkew))
	}
	k.ends.Store(shard, shardEnd{end.last, now})
	return end.last, nil
}

func (k *kinesis) close() {}

type kinesisCursor struct {
	*kinesis
	shard int
	limit int32
	// It starts at from, or else at since, or else at the oldest message. Once begun, it goes on after from.
	from                 offset
	since                time.Time
	begun, ended, behind bool
	iterator             *string
	// doubt says that nothing has been read since the iterator was made, which skips expired messages in silence.
	doubt bool
}

func (c *kinesisCursor) seek(ctx context.Context, client *api.Client) error {
	request := &api.GetShardIteratorInput{StreamName: &c.name, ShardId: new(fmt.Sprintf("%s%012d", shardPrefix, c.shard)), ShardIteratorType: types.ShardIteratorTypeTrimHorizon}
	if c.from != "" {
		request.ShardIteratorType, request.StartingSequenceNumber = types.ShardIteratorTypeAtSequenceNumber, new(string(c.from))
	} else if !c.since.IsZero() {
		request.ShardIteratorType, request.Timestamp = types.ShardIteratorTypeAtTimestamp, &c.since
	}
	answer, err := client.GetShardIterator(ctx, request)
	if err == nil {
		c.iterator, c.doubt = answer.ShardIterator, c.from != ""
	}
	return err
}

func (c *kinesisCursor) next(ctx context.Context) (p page, err error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	client, err := c.connect(ctx)
	if err != nil || c.ended {
		return page{rest: kinesisRest}, err
	}
	if c.iterator == nil {
		if err := c.seek(ctx, client); err != nil {
			return p, err
		}
	}
	answer, err := client.GetRecords(ctx, &api.GetRecordsInput{ShardIterator: c.iterator, Limit: &c.limit})
	if err != nil {
		c.iterator = nil
		if _, expired := errors.AsType[*types.ExpiredIteratorException](err); expired {
			err = nil
		}
		return p, err
	}
	for _, r := range answer.Records {
		m := message{offset(aws.ToString(r.SequenceNumber)), r.Data, aws.ToTime(r.ApproximateArrivalTimestamp)}
		// Sequence numbers have gaps, so a loss shows only in that the next message is about to expire as well.
		if c.doubt && m.offset != c.from && time.Since(m.time) > time.Duration(c.retention.Load())*9/10 {
			p.resumed = m.offset
		}
		if !c.begun || m.offset != c.from {
			p.messages = append(p.messages, m)
		}
		c.from, c.begun, c.doubt = m.offset, true, false
	}
	// An empty answer is not the end, unless it is up to date.
	c.iterator, c.ended, c.behind = answer.NextShardIterator, answer.NextShardIterator == nil, aws.ToInt64(answer.MillisBehindLatest) > 0
	if c.ended || !c.behind && len(answer.Records) < int(c.limit) {
		p.rest = kinesisRest
	}
	return p, nil
}
