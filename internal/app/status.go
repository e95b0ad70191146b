package app

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"tarn/internal/decode"
	"tarn/internal/lake"
	"tarn/internal/schema"
	"tarn/internal/stream"
)

// Status is the state of a lake's pipeline. All but Servers comes from its files.
type Status struct {
	Servers []Report `json:"servers"`
	// A lag is how long the oldest event that has not got there has waited.
	LakeLagSeconds    float64 `json:"lake_lag_seconds"`
	ArchiveLagSeconds float64 `json:"archive_lag_seconds"`
	// StreamProblems names the remote streams that cannot be read. The lags leave them out.
	StreamProblems []string `json:"stream_problems,omitempty"`
	// Rejects counts the rows set aside, for each table that has any.
	Rejects        map[string]int64 `json:"rejects"`
	StreamBytes    int64            `json:"stream_bytes"`
	ArchiveBytes   int64            `json:"archive_bytes"`
	TableBytes     int64            `json:"table_bytes"`
	DiskFreeBytes  int64            `json:"disk_free_bytes"`
	DiskTotalBytes int64            `json:"disk_total_bytes"`
}

// Status works with or without a server.
func (a *App) Status(ctx context.Context) (s Status, err error) {
	if err := a.needLake(); err != nil {
		return s, err
	}
	var disk syscall.Statfs_t
	if err := syscall.Statfs(a.lake.Path(""), &disk); err != nil {
		return s, err
	}
	s.DiskFreeBytes, s.DiskTotalBytes = bytesOf(disk.Bavail, disk.Bsize), bytesOf(disk.Blocks, disk.Bsize)
	tables, err := a.Tables(ctx, true)
	if err != nil {
		return s, err
	}
	s.Rejects = map[string]int64{}
	for _, t := range tables {
		if owner, ok := strings.CutSuffix(t.Table, schema.RejectsSuffix); ok {
			s.Rejects[owner] = t.Rows
		}
		s.TableBytes += t.Bytes
	}
	archived, err := a.archive().Usage()
	if err != nil {
		return s, err
	}
	s.ArchiveBytes = archived.Bytes
	if err := a.findLags(ctx, &s, archived.Last); isStreamFailure(err) {
		s.StreamProblems = strings.Split(err.Error(), "\n")
	} else if err != nil {
		return s, err
	}
	if s.StreamBytes, err = a.stream().Disk.Bytes(); err != nil {
		return s, err
	}
	s.StreamBytes += stream.SpilledBytes(a.lake.Local(), lake.SpillDir)
	s.Servers, err = a.servers(ctx)
	return s, err
}

// servers gives the reports of all that run now.
func (a *App) servers(ctx context.Context) ([]Report, error) {
	if a.sharesDatabase() {
		return a.sharedReports(ctx)
	}
	return a.reports()
}

// bytesOf takes a block size in any of the types that systems have for it.
func bytesOf[T int32 | uint32 | int64](blocks uint64, size T) int64 {
	return int64(blocks) * int64(size)
}

// Status has the node's own report as it is now, not as it was last published.
func (n *Node) Status(ctx context.Context) (Status, error) {
	s, err := n.App.Status(ctx)
	s.Servers = slices.Insert(slices.DeleteFunc(s.Servers, func(r Report) bool { return r.PID == os.Getpid() && r.Host == hostname() }), 0, n.Report())
	return s, err
}

// findLags takes the longest of all partitions.
func (a *App) findLags(ctx context.Context, s *Status, archived map[string]stream.Position) error {
	var mu sync.Mutex
	return a.eachPartition(ctx, func(partition string) error {
		last, err := a.stream().Last(ctx, partition)
		if err != nil {
			return err
		}
		committed, err := a.live().Position(ctx, partition)
		for lag, done := range map[*float64]stream.Position{&s.LakeLagSeconds: committed, &s.ArchiveLagSeconds: archived[partition]} {
			if err == nil && done < last {
				var seconds float64
				seconds, err = a.lagBehind(ctx, partition, done)
				mu.Lock()
				*lag = max(*lag, seconds)
				mu.Unlock()
			}
		}
		return err
	})
}

// lagBehind is the age in seconds of the first event after a record, or 0 if there is none.
func (a *App) lagBehind(ctx context.Context, partition string, done stream.Position) (float64, error) {
	events, err := decode.NewReader(ctx, a.stream(), decode.EndOf(partition, done))
	if err != nil {
		return 0, err
	}
	defer events.Close()
	// The first poll may give only the record that is done, and another a loss.
	var lag time.Duration
	for polls := 0; polls < 3 && lag == 0; polls++ {
		err := events.Poll(ctx, func(e decode.Event) error {
			lag = max(lag, time.Since(e.Received))
			return nil
		})
		if _, lost := errors.AsType[*stream.Loss](err); err != nil && !lost {
			return 0, err
		}
	}
	return lag.Seconds(), nil
}
