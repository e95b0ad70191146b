package app

import (
	"context"
	"os"
	"runtime"
	"syscall"
	"time"
)

const (
	// exitTooHungry is the status of a worker that gave up for memory.
	exitTooHungry = 75
	// workerOverhead is what a worker may take beyond DuckDB's buffers: the program, metadata and a result.
	workerOverhead = 512 << 20
	memoryInterval = 50 * time.Millisecond
)

// watchMemory ends the process once it has outgrown its limit, since DuckDB's own covers neither texts, lists nor results.
func watchMemory(ctx context.Context, limit int64) {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // on Linux, be killed before the collector
	// The peak starts at the parent's, which may be the larger.
	for limit = max(limit+workerOverhead, peakMemory()); ctx.Err() == nil; time.Sleep(memoryInterval) {
		if peakMemory() > limit {
			os.Exit(exitTooHungry)
		}
	}
}

func peakMemory() int64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for wrong arguments
	if runtime.GOOS == "darwin" {
		return usage.Maxrss
	}
	return usage.Maxrss << 10
}
