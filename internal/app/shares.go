package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"tarn/internal/state"
	"tarn/internal/stream"
)

const (
	shareInterval = time.Second
	// shareExpiry is how long an ingester may be silent before the others take its shares.
	shareExpiry = 10 * time.Second
)

// A sharer divides work among the ingesters. Each works out the same division from the list of those that live, gives
// up what is no longer its own, and takes a share once it is free.
type sharer struct {
	db *state.DB
	id string
	// offered has all work by name, and held the names of what this ingester does.
	offered atomic.Pointer[map[string]task]
	held    atomic.Pointer[[]string]
	running map[string]*share
}

type share struct {
	stop  context.CancelFunc
	ended atomic.Bool
}

func newSharer(db *state.DB) *sharer {
	s := &sharer{db: db, id: rand.Text(), running: map[string]*share{}}
	s.offered.Store(&map[string]task{})
	s.held.Store(&[]string{})
	return s
}

// holder deals each stream's partitions out in turn, so that all get as many of the busy stream's.
func holder(name string, ingesters []string) string {
	cut := strings.LastIndexByte(name, '-') + 1
	number, err := strconv.ParseUint(name[cut:], 10, 32)
	if err != nil {
		cut = len(name)
	}
	return ingesters[(uint64(crc32.ChecksumIEEE([]byte(name[:cut])))+number)%uint64(len(ingesters))]
}

// run keeps its shares until their work has ended, which may be a while after ctx.
func (s *sharer) run(ctx context.Context) {
	limited := func(doing string, do func(context.Context) error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shareExpiry/2)
		defer cancel()
		if err := do(ctx); err != nil {
			slog.Warn("could not "+doing, "error", err)
		}
	}
	for ctx.Err() == nil || len(s.running) > 0 {
		limited("share the partitions", func(step context.Context) error { return s.step(step, ctx) })
		select {
		case <-ctx.Done():
			time.Sleep(shareInterval / 10)
		case <-time.After(shareInterval):
		}
	}
	limited("give the partitions up", func(ctx context.Context) error { return s.db.RemoveIngester(ctx, s.id) })
}

// step starts work that lasts no longer than alive.
func (s *sharer) step(ctx, alive context.Context) error {
	maps.DeleteFunc(s.running, func(_ string, r *share) bool { return r.ended.Load() })
	defer func() { s.held.Store(new(slices.Sorted(maps.Keys(s.running)))) }()
	now := time.Now()
	ingesters, err := s.db.RenewIngester(ctx, s.id, now, now.Add(-shareExpiry))
	if err != nil || len(ingesters) == 0 {
		return err
	}
	held, err := s.db.Shares(ctx, s.id)
	if err != nil {
		return err
	}
	offered := *s.offered.Load()
	wants := func(name string) bool {
		// Only the machine that has the disk stream is offered it.
		return alive.Err() == nil && offered[name] != nil && (name == stream.DiskPartition || holder(name, ingesters) == s.id)
	}
	for name, r := range s.running {
		if !wants(name) || !slices.Contains(held, name) {
			r.stop()
		}
	}
	for _, name := range held {
		if s.running[name] == nil && !wants(name) {
			err = errors.Join(err, s.db.GiveUpShare(ctx, name, s.id))
		}
	}
	for name, work := range offered {
		if s.running[name] != nil || !wants(name) {
			continue
		}
		if taken, err := s.db.TakeShare(ctx, name, s.id); err != nil {
			return err
		} else if taken {
			working, stop := context.WithCancel(alive)
			r := &share{stop: stop}
			s.running[name] = r
			go func() {
				defer r.ended.Store(true)
				defer stop()
				work(working)
			}()
		}
	}
	return err
}

// check fails unless the database has this ingester for the holder of all these shares.
func (s *sharer) check(ctx context.Context, names []string) error {
	held, err := s.db.Shares(ctx, s.id)
	for _, name := range names {
		if err == nil && !slices.Contains(held, name) {
			err = fmt.Errorf("another ingester has taken over %s", name)
		}
	}
	return err
}
