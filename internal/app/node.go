package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/archive"
	"tarn/internal/clock"
	"tarn/internal/collect"
	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/internal/probe"
	"tarn/internal/state"
	"tarn/internal/storage"
	"tarn/internal/stream"
)

// Role is a part of the work of serving. With the disk stream, only one process may collect and one ingest.
type Role string

// The roles.
const (
	CollectRole Role = "collect" // take events into the stream, and probe
	IngestRole  Role = "ingest"  // from the stream to the archive, the tables and the webhooks
	QueryRole   Role = "query"
	JobsRole    Role = "jobs" // upkeep
)

func (a *App) archive() *archive.Archive {
	return archive.New(a.lake.Local(), lake.ArchiveDir).On(a.lake.Bucket()).Under(a.lake.Locks())
}

// Node is the work of one serving process.
type Node struct {
	*App
	// Collector and Workers are nil without the roles collect and query.
	Collector *collect.Collector
	Workers   *Workers

	roles      []Role
	settings   Settings
	started    time.Time
	keys       *state.Keyring
	probeToken []byte
	probe      atomic.Pointer[probe.Probe]
	failover   *stream.Failover // nil unless it collects into remote streams
	pipeline   *pipeline        // nil without the ingest role
	upkeep     *jobs.Scheduler  // nil without the jobs role
	forwarders []*forwarder
	api        apiCounters
	history    history

	held    []io.Closer
	running sync.WaitGroup
	stop    context.CancelFunc
}

// Start takes the roles, in a lake that exists, and does their work until Close. worker is the command that runs Work.
func (a *App) Start(ctx context.Context, roles []Role, settings Settings, worker []string) (_ *Node, err error) {
	n := &Node{App: a, roles: slices.Compact(slices.Sorted(slices.Values(roles))), settings: settings, started: time.Now()}
	if err := errors.Join(n.checkStreams(ctx, n.Has(CollectRole)), n.checkOneDisk(ctx), n.checkEngines(ctx), a.lake.CheckCatalog(ctx)); err != nil {
		return nil, err
	}
	if n.keys, err = state.NewKeyring(ctx, a.lake.DB().Keys); err != nil {
		return nil, err
	}
	ctx, n.stop = context.WithCancel(context.WithoutCancel(ctx)) // the work goes on while requests drain
	tasks := n.folderTasks()
	for _, role := range n.roles {
		more, err := n.take(ctx, role, worker)
		if errors.Is(err, storage.ErrLocked) {
			err = fmt.Errorf("another tarn serve has the role %s on this lake: stop it, or leave that role out of --roles", role)
		}
		if err != nil {
			return nil, errors.Join(err, n.Close())
		}
		tasks = append(tasks, more...)
	}
	for _, run := range tasks {
		n.running.Go(func() { run(ctx) })
	}
	return n, nil
}

// take prepares a role, and returns what must run for it.
func (n *Node) take(ctx context.Context, role Role, worker []string) (tasks []task, err error) {
	if (role == CollectRole || role == IngestRole) && !n.SharesStreams() {
		lock, err := n.lake.Local().Lock(lake.ServersDir + "/" + string(role) + ".lock")
		if err != nil {
			return nil, err
		}
		n.held = append(n.held, lock)
	}
	switch role {
	case CollectRole:
		writer, err := n.openWriter()
		if err != nil {
			return nil, err
		}
		keys, o := withProbeKey(n.keys), n.settings.Collect
		n.held, n.probeToken = append(n.held, writer), keys.token
		browsers, err := n.browsers(ctx)
		if err != nil {
			return nil, err
		}
		n.Collector = collect.New(writer, keys, collect.Options{FullAddresses: o.FullAddresses, BehindProxy: o.BehindProxy, Browsers: browsers})
	case IngestRole:
		for _, name := range slices.Sorted(maps.Keys(n.settings.Webhooks)) {
			f, err := n.newForwarder(ctx, name, n.settings.Webhooks[name])
			if err != nil {
				return nil, err
			}
			n.forwarders = append(n.forwarders, f)
		}
		n.pipeline = n.newPipeline(n.settings.Archive.Retention)
		tasks = n.pipeline.tasks(n.forwarders)
	case QueryRole:
		n.Workers = n.newWorkers(worker, n.settings.Query)
		tasks = append(tasks, n.renewWorkers())
	case JobsRole:
		return []task{n.startJobs(), n.resumeErasures()}, nil
	}
	return tasks, nil
}

// Has reports whether the node has a role.
func (n *Node) Has(role Role) bool { return slices.Contains(n.roles, role) }

// Ready says why the node cannot take events now, or is nil.
func (n *Node) Ready() error {
	if n.Collector == nil {
		return nil
	}
	return n.Collector.Ready()
}

// Close ends the work, once no more requests come. It gives the last events a moment to reach their tables.
func (n *Node) Close() (err error) {
	n.stop()
	n.running.Wait()
	if n.Workers != nil {
		n.Workers.close()
	}
	n.keys.Close()
	for _, held := range slices.Backward(n.held) {
		err = errors.Join(err, held.Close())
	}
	return err
}

// A task runs until its context ends.
type task func(context.Context)

// every does something at once, and then again after each pause. It logs failures.
func every(interval time.Duration, doing string, do func(context.Context) error) task {
	return func(ctx context.Context) {
		for {
			if err := do(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("could not "+doing, "error", err)
			}
			if clock.Pause(ctx, interval); ctx.Err() != nil {
				return
			}
		}
	}
}
