package cli

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"tarn/internal/clock"
	"tarn/internal/ingest"
	"tarn/internal/jobs/flow"
)

// showBar draws a bar on a terminal, until stop is called.
func showBar(progress func() (done, total int64), before decor.Decorator, after ...decor.Decorator) (stop func()) {
	if !isTerminal(os.Stderr) {
		return func() {}
	}
	bars := mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
	bar := bars.AddBar(0, mpb.PrependDecorators(before), mpb.AppendDecorators(append(after, decor.Elapsed(decor.ET_STYLE_GO))...))
	ctx, cancel := context.WithCancel(context.Background())
	var updater sync.WaitGroup
	updater.Go(func() {
		for ; ctx.Err() == nil; clock.Pause(ctx, 100*time.Millisecond) {
			done, total := progress()
			bar.SetTotal(total, false)
			bar.SetCurrent(done)
		}
	})
	return func() {
		cancel()
		updater.Wait()
		bar.Abort(true)
		bars.Wait()
	}
}

// showProgress gives each of a load's passes half of the bar.
func showProgress(p *ingest.Progress) (stop func()) {
	const half = 500
	progress := func() (done, total int64) {
		if rows := p.ToWrite.Load(); rows > 0 {
			done = half + half*p.Written.Load()/rows
		} else if bytes := p.ToRead.Load(); bytes > 0 {
			done = min(half, half*p.Read.Load()/bytes)
		}
		return done, 2 * half
	}
	pass := decor.Any(func(decor.Statistics) string {
		if p.ToWrite.Load() > 0 {
			return "writing"
		}
		return "reading"
	})
	read := decor.Any(func(decor.Statistics) string { return humanize.Bytes(uint64(p.Read.Load())) + " read " })
	return showBar(progress, pass, decor.Percentage(decor.WCSyncSpaceR), read)
}

func showBackfill(name string, p *flow.Progress) (stop func()) {
	return showBar(func() (done, total int64) { return p.Done.Load(), p.Total.Load() }, decor.Name(name), decor.CountersNoUnit("%d of %d intervals "))
}
