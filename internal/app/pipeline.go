package app

import (
	"context"
	"time"

	"tarn/internal/archive"
	"tarn/internal/ingest"
	"tarn/internal/probe"
	"tarn/internal/stream"
)

const (
	trimInterval   = 5 * time.Second
	forgetInterval = 10 * time.Minute
)

// A pipeline moves events from the stream to the archive and the tables.
type pipeline struct {
	app    *App
	copier *archive.Copier
	live   *ingest.Live
}

func (a *App) live() *ingest.Live { return ingest.NewLive(a.lake, a.engine, a.stream()) }

func (a *App) newPipeline(retention Duration) *pipeline {
	copier := a.archive().Copier(a.stream(), stream.DiskPartition, archive.Options{Retention: time.Duration(retention), Screen: (&screens{lake: a.lake}).pass})
	return &pipeline{app: a, copier: copier, live: a.live()}
}

func (p *pipeline) tasks() []task {
	return []task{
		p.copier.Run,
		every(time.Second, "ingest", p.live.Run),
		every(trimInterval, "trim the stream", p.trim),
		every(forgetInterval, "remove the probe's old events", func(ctx context.Context) error { return probe.Forget(ctx, p.app.lake, time.Now()) }),
	}
}

// trim drops only what both the archive and the tables have.
func (p *pipeline) trim(ctx context.Context) error {
	committed, err := p.live.Position(ctx, stream.DiskPartition)
	if err != nil {
		return err
	}
	return p.app.stream().Trim(ctx, stream.DiskPartition, min(committed, p.copier.Position()))
}

func (p *pipeline) report() *IngestReport {
	c, s := &p.copier.Counters, p.live.Stats()
	return &IngestReport{
		Rows: s.Rows, Rejects: s.Rejected, Duplicates: s.Duplicates, Stalled: s.Stalled, Archived: c.Events.Load() + c.Rejects.Load(),
		Suppressed: s.Suppressed, Unarchived: c.Suppressed.Load(),
		Losses: s.Losses + c.Losses.Load(), Failures: s.Failures + c.Failures.Load(),
	}
}
