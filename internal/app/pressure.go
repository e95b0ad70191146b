package app

import (
	"runtime"
	"syscall"
	"time"

	"tarn/internal/schema"
)

// fullLag is the lag at which an ingester counts as fully loaded.
const fullLag = 30 * time.Second

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// load is the fullest of what limits the node's roles, where 1 is all that it can do.
func (n *Node) load(now, earlier Report) float64 {
	load := (now.cpu - earlier.cpu).Seconds() / max(now.Time.Sub(earlier.Time).Seconds(), 1) / float64(runtime.GOMAXPROCS(0))
	if n.Collector != nil {
		c := &n.Collector.Counters
		load = max(load, float64(c.OpenRequests.Load())/schema.MaxOpenRequests, float64(c.OpenBytes.Load())/schema.MaxOpenBytes)
	}
	if n.pipeline != nil {
		load = max(load, n.pipeline.live.Backlog().Seconds()/fullLag.Seconds())
	}
	if w := n.Workers; w != nil {
		load = max(load, float64(len(w.turns)+int(w.waiting.Load()))/float64(cap(w.turns)))
	}
	return load
}
