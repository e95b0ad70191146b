package app

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"tarn/internal/archive"
	"tarn/internal/decode"
	"tarn/internal/ingest"
	"tarn/internal/probe"
	"tarn/internal/stream"
)

const (
	trimInterval   = 5 * time.Second
	forgetInterval = 10 * time.Minute
	// claimMemory is how long after a pack was last read a copy of it is known for one.
	claimMemory = 30 * day

	// The names of the shares that are no partitions.
	tidyShare, webhookShare = ":tidy", ":webhook:"
)

// A pipeline moves events from the streams to the archive and the tables.
type pipeline struct {
	app       *App
	retention time.Duration
	live      *ingest.Live
	sharer    *sharer // nil with the disk stream

	mu      sync.Mutex
	copiers map[string]*archive.Copier
}

func (a *App) live() *ingest.Live { return ingest.NewLive(a.lake, a.engine, a.stream()) }

func (a *App) newPipeline(retention Duration) *pipeline {
	p := &pipeline{app: a, retention: time.Duration(retention), live: a.live(), copiers: map[string]*archive.Copier{}}
	if a.SharesStreams() {
		p.sharer = newSharer(a.lake.DB())
		p.live.Fence, p.live.Patience = p.sharer.check, 2*shareExpiry // the other ingesters take turns too
	}
	return p
}

func (p *pipeline) copier(partition string) *archive.Copier {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.copiers[partition] == nil {
		screen := func(give func(decode.Event, bool) error) archive.Screen { return &screens{App: p.app, give: give} }
		p.copiers[partition] = p.app.archive().Copier(p.app.stream(), partition, archive.Options{Retention: p.retention, Screen: screen})
	}
	return p.copiers[partition]
}

func (p *pipeline) tasks(forwarders []*forwarder) []task {
	tidy := every(forgetInterval, "remove old events", p.tidy)
	if p.sharer == nil {
		tasks := []task{p.copier(stream.DiskPartition).Run, every(time.Second, "ingest", p.live.Run), every(trimInterval, "trim the stream", p.trim), tidy}
		for _, f := range forwarders {
			tasks = append(tasks, f.run)
		}
		return tasks
	}
	follow, end := p.live.Follower()
	offer := func(ctx context.Context) error {
		offered := map[string]task{tidyShare: tidy}
		for _, f := range forwarders {
			offered[webhookShare+f.name] = f.run
		}
		partitions, err := p.app.stream().Partitions(ctx)
		for _, partition := range partitions {
			offered[partition] = func(ctx context.Context) {
				var both sync.WaitGroup
				defer both.Wait()
				if both.Go(func() { p.copier(partition).Run(ctx) }); partition == stream.DiskPartition {
					both.Go(func() { every(trimInterval, "trim the stream", p.trim)(ctx) })
				}
				every(time.Second, "ingest", func(ctx context.Context) error { return follow(ctx, partition) })(ctx)
			}
		}
		p.sharer.offered.Store(&offered)
		return err
	}
	return []task{every(shareInterval, "list the partitions", offer), func(ctx context.Context) {
		defer end()
		p.sharer.run(ctx)
	}}
}

// trim drops only what both the archive and the tables have.
func (p *pipeline) trim(ctx context.Context) error {
	committed, err := p.live.Position(ctx, stream.DiskPartition)
	if err != nil {
		return err
	}
	return p.app.stream().Trim(ctx, stream.DiskPartition, min(committed, p.copier(stream.DiskPartition).Position()))
}

// tidy also expires the archive of partitions that have gone, and so have no copier to do that.
func (p *pipeline) tidy(ctx context.Context) error {
	now := time.Now()
	usage, err := p.app.archive().Usage()
	partitions, _ := p.app.stream().Partitions(ctx) // a copier that runs keeps this one out
	for partition := range usage.Last {
		if !slices.Contains(partitions, partition) {
			err = errors.Join(err, p.app.archive().Copier(nil, partition, archive.Options{Retention: p.retention}).Tidy(ctx))
		}
	}
	return errors.Join(err, probe.Forget(ctx, p.app.lake, now), p.app.lake.DB().ForgetPacks(ctx, now.Add(-claimMemory)))
}

func (p *pipeline) report() *IngestReport {
	s := p.live.Stats()
	r := &IngestReport{Rows: s.Rows, Rejects: s.Rejected, Duplicates: s.Duplicates, Stalled: s.Stalled, Suppressed: s.Suppressed, Losses: s.Losses, Failures: s.Failures}
	r.Behind = p.live.Behind()
	if p.sharer != nil {
		r.Partitions = slices.DeleteFunc(slices.Clone(*p.sharer.held.Load()), func(name string) bool { return strings.HasPrefix(name, ":") })
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, copier := range p.copiers {
		c := &copier.Counters
		r.Archived += c.Events.Load() + c.Rejects.Load()
		r.Unarchived += c.Suppressed.Load()
		r.Losses += c.Losses.Load()
		r.Failures += c.Failures.Load()
	}
	return r
}
