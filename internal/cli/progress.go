package cli

import (
	"os"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"tarn/internal/ingest"
)

// showProgress draws a load's progress on a terminal, until stop is called. Each pass is half of the bar.
func showProgress(p *ingest.Progress) (stop func()) {
	if !isTerminal(os.Stderr) {
		return func() {}
	}
	const half = 500
	bars := mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
	bar := bars.AddBar(2*half+1,
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
			if p.ToWrite.Load() > 0 {
				return "writing"
			}
			return "reading"
		})),
		mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpaceR), decor.Any(func(decor.Statistics) string {
			return humanize.Bytes(uint64(p.Read.Load())) + " read "
		}), decor.Elapsed(decor.ET_STYLE_GO)))
	done := make(chan struct{})
	var updater sync.WaitGroup
	updater.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
			}
			if total := p.ToWrite.Load(); total > 0 {
				bar.SetCurrent(half + half*p.Written.Load()/total)
			} else if total := p.ToRead.Load(); total > 0 {
				bar.SetCurrent(min(half, half*p.Read.Load()/total))
			}
		}
	})
	return func() {
		close(done)
		updater.Wait()
		bar.Abort(true)
		bars.Wait()
	}
}
