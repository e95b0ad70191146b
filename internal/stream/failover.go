package stream

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/internal/storage"
)

// Patience is how long a Failover waits.
type Patience struct {
	// Slow is when a write is also sent to the next stream, and Write when it is given up.
	Slow, Write time.Duration
	// Retry is the pause between two tries of a stream that is in trouble.
	Retry time.Duration
	// Leave is how long Close goes on draining.
	Leave time.Duration
}

// DefaultPatience answers within the ten seconds that SDKs wait, even if two streams hang.
var DefaultPatience = Patience{Slow: 3 * time.Second, Write: 15 * time.Second, Retry: time.Second, Leave: 10 * time.Second}

var errSlow = errors.New("it is slow")

// An outlet is a stream and how it is doing.
type outlet struct {
	*Remote
	trouble atomic.Pointer[error]
}

func (o *outlet) problem() error { return *cmp.Or(o.trouble.Load(), new(error)) }

func (o *outlet) report(err error) {
	switch before := *cmp.Or(o.trouble.Swap(&err), new(error)); {
	case before == nil && err != nil:
		slog.Error("a stream takes no events; retrying", "error", err)
	case before != nil && err == nil:
		slog.Info("a stream takes events again", "stream", o.Name)
	}
}

// Failover appends to the first remote stream that is well, and else to a spill on local disk, which it drains.
// Any number of them may write to the same streams.
type Failover struct {
	patience        Patience
	outlets         []*outlet
	spill           *spill
	lenient, strict *packer

	alive   context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	close   func() error
}

// NewFailover keeps its spill under dir, where it also drains those of processes that have died.
func NewFailover(remotes []*Remote, store storage.Local, dir string, patience Patience) (_ *Failover, err error) {
	f := &Failover{patience: patience}
	if f.spill, err = openSpill(store, dir, f.drain); err != nil {
		return nil, err
	}
	f.lenient = newPacker(func(message []byte) (bool, error) { return f.deliver([][]byte{message}, true) })
	f.strict = newPacker(func(message []byte) (bool, error) { return f.deliver([][]byte{message}, false) })
	f.alive, f.stop = context.WithCancel(context.Background())
	f.close = sync.OnceValue(f.leave)
	for _, r := range remotes {
		o := &outlet{Remote: r}
		f.outlets = append(f.outlets, o)
		f.running.Go(func() { f.watch(o) })
	}
	f.running.Go(func() {
		for sleep(f.alive, patience.Retry) == nil {
			if len(f.candidates(false)) > 0 {
				f.spill.drainAll(f.alive)
			}
		}
	})
	return f, nil
}

// Append implements Appender.
func (f *Failover) Append(record []byte) error { return f.lenient.append(record) }

// AppendRemote is Append, but it fails where that would spill.
func (f *Failover) AppendRemote(record []byte) error { return f.strict.append(record) }

// Ready implements Appender.
func (f *Failover) Ready() error {
	if f.alive.Err() == nil && slices.ContainsFunc(f.outlets, func(o *outlet) bool { return o.problem() == nil }) {
		return nil
	}
	return f.spill.writer.Ready()
}

// Problems says what is wrong with each stream that takes no events now.
func (f *Failover) Problems() (problems []string) {
	for _, o := range f.outlets {
		if err := o.problem(); err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems
}

// Spilled is how many bytes wait on this machine's disk.
func (f *Failover) Spilled() int64 { return f.spill.waiting() }

// watch tries a stream that is in trouble, so that no request has to.
func (f *Failover) watch(o *outlet) {
	for sleep(f.alive, f.patience.Retry) == nil {
		if o.problem() != nil {
			began := time.Now()
			_, err := f.put(o, [][]byte{pack{kind: heartbeatPack}.message()})
			if err == nil && time.Since(began) < f.patience.Slow {
				o.report(nil)
			} else if err == nil {
				o.report(o.failure(errSlow))
			}
		}
	}
}

func (f *Failover) put(o *outlet, packs [][]byte) (repeated bool, err error) {
	ctx, cancel := context.WithTimeout(f.alive, f.patience.Write)
	defer cancel()
	if repeated, err = o.put(ctx, packs); err != nil && f.alive.Err() == nil {
		o.report(err)
	}
	return repeated, err
}

var errNoStream = errors.New("no stream takes events")

// candidates are the streams that are well. What may not spill also tries those that are only slow.
func (f *Failover) candidates(maySpill bool) []*outlet {
	var well, slow []*outlet
	for _, o := range f.outlets {
		if problem := o.problem(); problem == nil {
			well = append(well, o)
		} else if !maySpill && errors.Is(problem, errSlow) {
			slow = append(slow, o)
		}
	}
	return append(well, slow...)
}

// deliver stores packs, and reports whether it did so exactly once. A slow write goes on beside the next one.
func (f *Failover) deliver(packs [][]byte, maySpill bool) (once bool, err error) {
	type outcome struct {
		repeated bool
		err      error
	}
	outcomes, open := make(chan outcome, len(f.outlets)), 0
	// await reports whether a write has succeeded before all have failed, or the time is up.
	await := func(limit <-chan time.Time) bool {
		for ; open > 0; open-- {
			select {
			case o := <-outcomes:
				if o.err == nil {
					once = once && !o.repeated
					return true
				}
			case <-limit:
				return false
			}
		}
		return false
	}
	for i, o := range f.candidates(maySpill) {
		once, open = i == 0, open+1
		go func() {
			repeated, err := f.put(o, packs)
			outcomes <- outcome{repeated, err}
		}()
		if await(time.After(f.patience.Slow)) {
			return once, nil
		} else if o.problem() == nil {
			o.report(o.failure(errSlow))
		}
	}
	if err = errNoStream; maySpill {
		time.Sleep(linger) // each spilled pack costs a row in the database, so let the next one fill
		err = f.spill.writer.Append(packs[0])
	}
	if err != nil && await(nil) {
		err = nil
	}
	return false, err
}

func (f *Failover) drain(packs [][]byte) error {
	_, err := f.deliver(packs, false)
	return err
}

// Close implements Appender. It tries for a while to leave nothing in the spill.
func (f *Failover) Close() error { return f.close() }

func (f *Failover) leave() error {
	f.lenient.close()
	f.strict.close()
	for end := time.Now().Add(f.patience.Leave); f.Spilled() > 0 && time.Now().Before(end); {
		time.Sleep(pollInterval)
	}
	f.stop()
	f.running.Wait()
	if left := f.Spilled(); left > 0 {
		slog.Warn("events stay in the spill until a collector runs on this folder again", "bytes", left)
	}
	return f.spill.writer.Close()
}
