// Package member says which processes run a lake's jobs, and which of them are dead.
package member

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"tarn/internal/lake"
	"tarn/internal/state"
)

const (
	// IDLength is the length of every node's id.
	IDLength = 16

	beat = 2 * time.Second
	// A node that cannot show that it lives stops its work well before the others take that over.
	giveUp, expiry = 12 * time.Second, 20 * time.Second
)

// ErrLost ends the work of a node that the others may have taken for dead.
var ErrLost = errors.New("this node was out of touch with the database for too long")

// Member is a registered node.
type Member struct {
	state.Node
	lake    *lake.Lake
	lock    io.Closer
	stop    context.CancelFunc
	beating sync.WaitGroup
}

func lockName(id string) string { return "locks/node-" + id + ".lock" }

// Join registers a node until Leave. The context that it returns also ends with ErrLost.
func Join(ctx context.Context, l *lake.Lake, n state.Node) (_ *Member, _ context.Context, err error) {
	n.ID, n.PID, n.Seen = strings.ToLower(rand.Text()[:IDLength]), os.Getpid(), time.Now()
	n.Host, _ = os.Hostname() // without one, only silence shows its death
	m := &Member{Node: n, lake: l}
	if m.lock, err = l.Local().Lock(lockName(n.ID)); err != nil {
		return nil, nil, err
	}
	if err := l.DB().AddNode(ctx, n); err != nil {
		return nil, nil, errors.Join(err, l.Local().Remove(lockName(n.ID)), m.lock.Close())
	}
	work, lose := context.WithCancelCause(ctx)
	ctx, m.stop = context.WithCancel(context.WithoutCancel(ctx)) // it lives while its runs wind down
	m.removeDead(ctx)
	m.beating.Go(func() { m.keepBeating(ctx, lose) })
	return m, work, nil
}

func (m *Member) keepBeating(ctx context.Context, lose context.CancelCauseFunc) {
	defer lose(nil)
	watchdog := time.AfterFunc(giveUp, func() { lose(ErrLost) })
	defer watchdog.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(beat):
		}
		now := time.Now()
		switch registered, err := m.lake.DB().SetSeen(ctx, m.ID, now); {
		case err != nil: // the watchdog acts if it lasts
		case !registered:
			lose(ErrLost)
			return
		default:
			watchdog.Reset(giveUp - time.Since(now))
			m.removeDead(ctx)
		}
	}
}

func (m *Member) removeDead(ctx context.Context) {
	nodes, _ := m.lake.DB().Nodes(ctx) // the next beat tries again
	for _, n := range nodes {
		if n.ID != m.ID && dead(m.lake, n) {
			remove(ctx, m.lake, n.ID)
		}
	}
}

func remove(ctx context.Context, l *lake.Lake, id string) {
	if err := l.DB().RemoveNode(ctx, id); err != nil && ctx.Err() == nil {
		slog.Warn("could not remove a node, which will expire", "node", id, "error", err)
	}
	_ = l.Local().Remove(lockName(id)) // another may have been first
}

// Leave hands the node's unfinished runs to the others.
func (m *Member) Leave() {
	m.stop()
	m.beating.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), beat)
	defer cancel()
	remove(ctx, m.lake, m.ID)
	_ = m.lock.Close() // it holds no data
}

// Alive lists the nodes that live.
func Alive(ctx context.Context, l *lake.Lake) ([]state.Node, error) {
	nodes, err := l.DB().Nodes(ctx)
	return slices.DeleteFunc(nodes, func(n state.Node) bool { return dead(l, n) }), err
}

// dead need not wait for the silence of a node on this machine, whose lock ends with its process.
func dead(l *lake.Lake, n state.Node) bool {
	if time.Since(n.Seen) > expiry {
		return true
	}
	if !Beside(l, n) {
		return false
	}
	lock, err := l.Local().Lock(lockName(n.ID))
	return err == nil && lock.Close() == nil
}

// Beside reports whether a node runs on this machine, in the same folder.
func Beside(l *lake.Lake, n state.Node) bool {
	if host, err := os.Hostname(); err != nil || host != n.Host {
		return false
	}
	_, err := os.Stat(l.Path(lockName(n.ID)))
	return err == nil
}
