package stream

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"tarn/internal/clock"
	"tarn/internal/state"
)

const (
	// readTimeout bounds one request of a reader.
	readTimeout = 10 * time.Second
	// describeInterval is how long the outcome of a look at a stream's partitions is reused.
	describeInterval = 3 * time.Second
)

// A broker is Kafka or Kinesis: numbered shards of messages. Several goroutines may use it at once.
type broker interface {
	// describe gives an identity that no other stream has, not even a later one of the same name.
	describe(ctx context.Context) (identity string, shards []int, err error)
	// put stores messages, and reports whether any may have been stored twice. It may keep them.
	put(ctx context.Context, messages [][]byte) (places []place, repeated bool, err error)
	// read starts at a message, or at the oldest. With done, it is no loss if that message has expired.
	read(shard int, from offset, done bool) cursor
	last(ctx context.Context, shard int) (offset, error)
	close()
}

// A cursor reads one shard. After an error it tries again.
type cursor interface {
	next(ctx context.Context) (page, error)
}

type page struct {
	messages []message
	// resumed, if set, is the oldest offset that is kept, and says that wanted messages before it have expired.
	resumed offset
	// rest, if set, says that the shard has no more now, and how long to leave it alone.
	rest time.Duration
}

type message struct {
	offset offset
	data   []byte // empty for what is only the broker's bookkeeping
	time   time.Time
}

// Failure is an error of a remote stream.
type Failure struct {
	// Stream has the setting's name and the URL without its secrets.
	Stream string
	Err    error
}

// Error has the first line alone. In later ones, AWS quotes a wrongly signed request with its session token.
func (f *Failure) Error() string {
	first, _, _ := strings.Cut(f.Err.Error(), "\n")
	return f.Stream + ": " + first
}

func (f *Failure) Unwrap() error { return f.Err }

// ErrRefused marks a failure that waiting will not mend, such as a wrong password or name.
var ErrRefused = errors.New("refused")

// Needs are what remote streams use.
type Needs struct {
	// DB decides which copy of a pack counts.
	DB  *state.DB
	AWS func(context.Context) (aws.Config, error)
}

// Remote is a Kafka topic or a Kinesis stream. It connects when it is first used.
type Remote struct {
	// Name is the setting's, and the URL without its secrets.
	Name    string
	address Address
	db      *state.DB
	broker  broker

	describing sync.Mutex
	described  time.Time
	problem    error

	mu     sync.Mutex
	prefix string
	shards []int
}

// NewRemote names the setting in all its errors.
func NewRemote(setting string, address Address, needs Needs) (_ *Remote, err error) {
	r := &Remote{Name: fmt.Sprintf("%s (%s)", setting, address), address: address, db: needs.DB}
	if address.scheme == kinesisScheme {
		r.broker = newKinesis(address, needs)
	} else if r.broker, err = newKafka(address, needs); err != nil {
		return nil, r.failure(err)
	}
	return r, nil
}

func (r *Remote) failure(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("it does not answer")
	}
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return &Failure{r.Name, err}
}

// Fingerprint tells URLs apart. Its byte of the password shows nearly every change, and is too little to check a guess.
func (r *Remote) Fingerprint() string {
	return fmt.Sprintf("%s %s %s %02x", r.address, r.address.options.Encode(), r.address.user, byte(crc32.ChecksumIEEE([]byte(r.address.Password))))
}

// Partitions implements Source. Beside an error, it gives those that it knew.
func (r *Remote) Partitions(ctx context.Context) ([]string, error) {
	r.describing.Lock()
	defer r.describing.Unlock()
	if time.Since(r.described) >= describeInterval {
		limited, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		identity, shards, err := r.broker.describe(limited)
		if ctx.Err() != nil {
			return r.known(), ctx.Err()
		}
		if r.described, r.problem = time.Now(), r.failure(err); err == nil {
			slices.Sort(shards)
			r.mu.Lock()
			r.prefix, r.shards = fmt.Sprintf("%s-%08x-", r.address.scheme, crc32.ChecksumIEEE([]byte(identity))), shards
			r.mu.Unlock()
		}
	}
	return r.known(), r.problem
}

func (r *Remote) known() (partitions []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, shard := range r.shards {
		partitions = append(partitions, r.prefix+strconv.Itoa(shard))
	}
	return partitions
}

func (r *Remote) has(partition string) bool { return slices.Contains(r.known(), partition) }

// ErrNoPartition says that no stream has a partition of some name.
var ErrNoPartition = errors.New("no stream has the partition")

func (r *Remote) shard(ctx context.Context, partition string) (int, error) {
	if !r.has(partition) {
		if all, err := r.Partitions(ctx); err != nil {
			return 0, err
		} else if !slices.Contains(all, partition) {
			return 0, fmt.Errorf("%w %q", ErrNoPartition, partition)
		}
	}
	return strconv.Atoi(partition[strings.LastIndexByte(partition, '-')+1:])
}

// Read implements Source. A message without records, or a second copy, is one empty record. A message that is no
// pack is one record as it is.
func (r *Remote) Read(ctx context.Context, partition string, from Position) (Reader, error) {
	pages, err := r.pages(ctx, partition, from)
	if err != nil {
		return nil, err
	}
	return &packReader{pages: pages, from: from}, nil
}

// Last implements Source.
func (r *Remote) Last(ctx context.Context, partition string) (Position, error) {
	shard, err := r.shard(ctx, partition)
	if err != nil {
		return "", err
	}
	last, err := r.broker.last(ctx, shard)
	return last.position(lastIndex), r.failure(err)
}

// Trim implements Source. It does nothing: the stream's retention decides.
func (r *Remote) Trim(context.Context, string, Position) error { return nil }

// Close ends the connections.
func (r *Remote) Close() { r.broker.close() }

// put stores packs, of any size, and reports whether any may have been stored twice.
func (r *Remote) put(ctx context.Context, packs [][]byte) (repeated bool, err error) {
	packs = slices.Clone(packs)
	for i, message := range packs {
		if len(message) <= packHeaderBytes+messageBytes {
			continue
		}
		whole, pieces := parsePack(message), []place{}
		for piece := range slices.Chunk(whole.body, messageBytes) {
			places, _, err := r.broker.put(ctx, [][]byte{pack{packPiece, whole.id, piece}.message()})
			if err != nil {
				return true, r.failure(err)
			}
			pieces = append(pieces, places[0])
		}
		packs[i] = pack{packIndex, whole.id, indexOf(pieces)}.message()
	}
	_, repeated, err = r.broker.put(ctx, packs)
	return repeated, r.failure(err)
}

// CheckWriting fails if the stream refuses a heartbeat, as it does to a user who may only read.
func (r *Remote) CheckWriting(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, DefaultPatience.Slow)
	defer cancel()
	if _, err := r.put(ctx, [][]byte{pack{kind: heartbeatPack}.message()}); errors.Is(err, ErrRefused) {
		return err
	}
	return nil
}

// sleep returns the context's error if that ends first.
func sleep(ctx context.Context, pause time.Duration) error {
	if pause > 0 {
		clock.Pause(ctx, pause)
	}
	return ctx.Err()
}
