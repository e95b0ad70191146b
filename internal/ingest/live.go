package ingest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/engine"
	"tarn/internal/identity"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

const (
	// LiveAction names the commits of live events in a table's history.
	LiveAction = "ingest"
)

// Live brings a stream's events into their tables, exactly once. Several may work on one lake at once.
type Live struct {
	// Interval is how long events are gathered for a commit. Set it before Run.
	Interval time.Duration
	// LinkPatience is how long events may wait for the newest links to be indexed.
	LinkPatience time.Duration
	// Fence, if set, must allow each commit of these partitions' events.
	Fence func(ctx context.Context, partitions []string) error
	// Patience is how long one table may keep the others waiting for its turn.
	Patience time.Duration
	// Foreign says that the records are another program's. No key limits them, and their times say nothing about when
	// a table was dropped.
	Foreign bool

	lake   *lake.Lake
	engine *engine.Engine
	source stream.Source

	followers atomic.Int64

	mu      sync.Mutex
	tables  map[string]Counts
	stats   LiveStats
	waiting map[*batch]time.Time // the batches in hand, and when their first events arrived
	stalls  map[place]stall
	gates   map[string]*gate
}

// LiveStats are counted from the start of the process.
type LiveStats struct {
	Counts
	Tables map[string]Counts `json:"tables"`
	// Commits and Failures count the attempts to bring a batch into a table.
	Commits  int64 `json:"commits"`
	Failures int64 `json:"failures"`
	// Losses counts the stretches of the stream that were damaged or gone.
	Losses int64 `json:"losses"`
	// Lag is the age of the oldest event that has been read and is not committed.
	Lag time.Duration `json:"-"`
	// Stalled has the last error of each table that is behind the others. Its events wait in the stream.
	Stalled map[string]string `json:"stalled,omitempty"`
}

// NewLive returns an ingester that starts where the lake has come to.
func NewLive(l *lake.Lake, eng *engine.Engine, source stream.Source) *Live {
	return &Live{
		Interval: time.Second, Patience: 2 * time.Second, LinkPatience: 100 * time.Millisecond, lake: l, engine: eng, source: source,
		tables: map[string]Counts{}, waiting: map[*batch]time.Time{}, stalls: map[place]stall{}, gates: map[string]*gate{},
	}
}

// Run ingests until ctx ends. It then commits what the stream holds, for a few seconds at most, and returns nil.
// Once it has started, it reports trouble to the log and in Stats, and keeps trying.
func (l *Live) Run(ctx context.Context) error {
	return l.follow(context.WithoutCancel(ctx), ctx.Done(), drainTime)
}

// CatchUp ingests what the stream holds now, and returns. A table that fails is in Stats.
func (l *Live) CatchUp(ctx context.Context) error {
	now := make(chan struct{})
	close(now)
	return l.follow(ctx, now, 0)
}

// Follower gives a function that is Run for one partition, and one to call when none runs any more.
func (l *Live) Follower() (follow func(ctx context.Context, partition string) error, end func()) {
	resolver := identity.NewResolver(l.lake, l.engine, l.LinkPatience)
	return func(ctx context.Context, partition string) error {
		defer l.forgetStalls(partition)
		// Another ingester waits to go on from here.
		return (&follower{Live: l, partition: partition, resolver: resolver}).run(context.WithoutCancel(ctx), ctx.Done(), l.Interval)
	}, resolver.Close
}

func (l *Live) follow(ctx context.Context, stop <-chan struct{}, drain time.Duration) error {
	partitions, err := l.source.Partitions(ctx)
	if err != nil {
		return err
	}
	resolver := identity.NewResolver(l.lake, l.engine, l.LinkPatience)
	defer resolver.Close()
	group, ctx := errgroup.WithContext(ctx)
	for _, partition := range partitions {
		group.Go(func() error {
			return (&follower{Live: l, partition: partition, resolver: resolver}).run(ctx, stop, drain)
		})
	}
	return group.Wait()
}

// Position is the last record up to which every table has its events, or empty. It is durable, so the stream may be
// trimmed up to it. Any process can ask, without Run.
func (l *Live) Position(ctx context.Context, partition string) (stream.Position, error) {
	position, err := l.lake.DB().Ingested(ctx, partition)
	return stream.Position(position), err
}

// Stats may be called at any time.
func (l *Live) Stats() LiveStats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := l.stats
	stats.Tables, stats.Stalled = maps.Clone(l.tables), map[string]string{}
	for table, counts := range l.tables {
		if table != schema.ProbeTable {
			stats.add(counts)
		}
	}
	arrivals := slices.Collect(maps.Values(l.waiting))
	for at, s := range l.stalls {
		stats.Stalled[at.table], arrivals = s.err.Error(), append(arrivals, s.since)
	}
	for _, arrival := range arrivals {
		stats.Lag = max(stats.Lag, time.Since(arrival))
	}
	return stats
}

// Behind reports whether events arrive faster than they are committed, so that other work should wait.
func (l *Live) Behind() bool { return l.Backlog() > 3*l.Interval }

// Backlog is the age of the oldest event in hand. Unlike the lag, it leaves out the tables that have failed.
func (l *Live) Backlog() (age time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, arrival := range l.waiting {
		age = max(age, time.Since(arrival))
	}
	return age
}

func (l *Live) locked(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

// liveRoute knows a table's progress by a property, which a commit carries with the rows.
type liveRoute struct {
	lake    *lake.Lake
	table   string
	fence   func(context.Context, []string) error
	foreign bool
}

func offsetProperty(partition string) string { return "tarn.offset." + partition }

func offsetOf(t *lake.Table, partition string) stream.Position {
	if t == nil {
		return ""
	}
	return stream.Position(t.Properties[offsetProperty(partition)])
}

// lastOf has the position of each partition's last record.
func lastOf(records []*record) map[string]stream.Position {
	last := map[string]stream.Position{}
	for _, it := range records {
		last[it.partition] = it.position
	}
	return last
}

func (r liveRoute) due(ctx context.Context, t *lake.Table, records []*record) (_ []*record, err error) {
	offsets := lastOf(records)
	for partition := range offsets {
		offsets[partition] = offsetOf(t, partition)
	}
	if r.fence != nil {
		err = r.fence(ctx, slices.Collect(maps.Keys(offsets)))
	}
	var dropped time.Time
	if err == nil && !r.foreign {
		dropped, err = r.lake.DB().Dropped(ctx, r.table)
	}
	return slices.DeleteFunc(slices.Clone(records), func(it *record) bool {
		return it.position <= offsets[it.partition] || !it.Received.IsZero() && !it.Received.After(dropped)
	}), err
}

func (r liveRoute) change(records []*record) *lake.Change {
	change := &lake.Change{Action: LiveAction, Properties: map[string]string{}}
	for partition, last := range lastOf(records) {
		change.Properties[offsetProperty(partition)] = string(last)
	}
	return change
}
