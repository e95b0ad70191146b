package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"tarn/internal/lake"
	"tarn/internal/storage"
	"tarn/internal/stream"
)

func streamNeeds(l *lake.Lake) stream.Needs {
	return stream.Needs{DB: l.DB(), AWS: storage.AWSSettings}
}

// openStreams connects to none of them.
func openStreams(l *lake.Lake) (*stream.Set, error) {
	return stream.NewSet(stream.NewDisk(l.Local(), lake.StreamDir), l.Services().Streams, streamNeeds(l))
}

func (a *App) stream() *stream.Set {
	set, _ := a.streams() // Open and Create have refused what is wrong
	return set
}

// SharesStreams reports whether events pass through Kafka or Kinesis, so that any number of nodes may have each role.
func (a *App) SharesStreams() bool { return len(a.lake.Services().Streams) > 0 }

// SpeaksForLake reports whether the node watches the whole lake, and not only itself. That takes reading every partition
// and all of the archive, which one collector among many cannot afford.
func (n *Node) SpeaksForLake() bool { return !n.SharesStreams() || n.Has(JobsRole) }

// admit takes the outcome of a check at start-up. A service that has worked with the same settings and is silent now
// is only down, which must not keep a node from starting.
func (a *App) admit(ctx context.Context, fingerprint string, failure error, silent bool) error {
	if failure == nil {
		return a.lake.DB().SetReached(ctx, fingerprint)
	}
	if reached, err := a.lake.DB().Reached(ctx); !silent || !slices.Contains(reached, fingerprint) {
		return errors.Join(failure, err)
	}
	slog.Warn("starting without a service that is down", "error", failure)
	return nil
}

// checkStreams refuses a stream that is set wrongly.
func (a *App) checkStreams(ctx context.Context, writing bool) error {
	remotes := a.stream().Remotes
	errs := make([]error, len(remotes))
	var checks sync.WaitGroup
	for i, r := range remotes {
		checks.Go(func() {
			_, err := r.Partitions(ctx)
			if err == nil && writing {
				err = r.CheckWriting(ctx)
			}
			errs[i] = a.admit(ctx, r.Fingerprint(), err, !errors.Is(err, stream.ErrRefused))
		})
	}
	checks.Wait()
	return errors.Join(errs...)
}

// openWriter is a collector's way into the streams.
func (n *Node) openWriter() (_ stream.Appender, err error) {
	disk := n.lake.Local()
	if dir := n.settings.Collect.Spill; dir != "" {
		if disk, err = storage.NewDisk(dir); err != nil {
			return nil, fmt.Errorf("collect.spill: %w", err)
		}
	}
	if n.SharesStreams() {
		if n.failover, err = stream.NewFailover(n.stream().Remotes, disk, lake.SpillDir, stream.DefaultPatience); err != nil {
			return nil, fmt.Errorf("collect.spill: %w", err)
		}
		return n.failover, nil
	}
	if stream.SpilledBytes(disk, lake.SpillDir) > 0 {
		return nil, errors.New("events wait in the spill: set streams in tarn.yaml again, until it has drained")
	}
	return n.stream().Disk.Writer()
}

// eachPartition asks about all partitions at once, since a remote one takes a while. It goes on past errors.
func (a *App) eachPartition(ctx context.Context, do func(partition string) error) error {
	partitions, err := a.stream().Partitions(ctx)
	errs := make([]error, len(partitions))
	var all sync.WaitGroup
	for i, partition := range partitions {
		all.Go(func() { errs[i] = do(partition) })
	}
	all.Wait()
	return errors.Join(err, cmp.Or(errs...))
}

func isStreamFailure(err error) bool {
	_, ok := errors.AsType[*stream.Failure](err)
	return ok
}
