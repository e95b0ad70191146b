package probe

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// fake is a pipeline that takes two seconds.
type fake struct {
	sync.Mutex
	arrivals map[string]time.Time
	lost     map[string]bool
	alerts   []bool

	refusing, stalled, alertsFail bool
	loseEvery                     int // from the archive
}

// probed runs a test in a bubble with a clock of its own. after changes the pipeline, lets time pass and reports.
func probed(t *testing.T, test func(t *testing.T, f *fake, after func(time.Duration, func()) Report)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fake{arrivals: map[string]time.Time{}, lost: map[string]bool{}}
		p := New(Pipeline{
			Alert:   f.alert,
			Archive: f.lookup(func(id string) bool { return f.lost[id] }),
			Lake:    f.lookup(func(string) bool { return f.stalled }),
		})
		var marks atomic.Int64
		p.pipeline.Send = func(ctx context.Context, ids []string) error {
			marks.Store(int64(len(p.marks))) // only the probe's goroutine may look
			return f.send(ctx, ids)
		}
		go p.Run(t.Context())
		test(t, f, func(wait time.Duration, change func()) Report {
			f.Lock()
			change()
			f.Unlock()
			time.Sleep(wait)
			synctest.Wait()
			require.LessOrEqual(t, marks.Load(), int64(Memory/sendInterval)+1)
			return p.Report()
		})
	})
}

func (f *fake) send(_ context.Context, ids []string) error {
	f.Lock()
	defer f.Unlock()
	if f.refusing {
		return errors.New("503")
	}
	for _, id := range ids {
		f.arrivals[id] = time.Now().Add(2 * time.Second)
		f.lost[id] = f.loseEvery > 0 && len(f.arrivals)%f.loseEvery == 0
	}
	return nil
}

func (f *fake) lookup(hidden func(id string) bool) Lookup {
	return func(context.Context, time.Time) (ids []string, _ error) {
		f.Lock()
		defer f.Unlock()
		for id, at := range f.arrivals {
			if !at.After(time.Now()) && !hidden(id) {
				ids = append(ids, id)
			}
		}
		return ids, nil
	}
}

func (f *fake) alert(_ context.Context, r Report) error {
	f.Lock()
	defer f.Unlock()
	if f.alertsFail {
		return errors.New("unreachable")
	}
	f.alerts = append(f.alerts, r.Alert)
	return nil
}

func TestAHealthyPipelineIsFresh(t *testing.T) {
	probed(t, func(t *testing.T, f *fake, after func(time.Duration, func()) Report) {
		require.Equal(t, Report{FreshnessSeconds: 2, Due: 240}, after(2*time.Hour+5*time.Second, func() {}))
		require.Empty(t, f.alerts)
	})
}

func TestOnlyOverTwoPercentAlerts(t *testing.T) {
	probed(t, func(t *testing.T, f *fake, after func(time.Duration, func()) Report) {
		after(Memory, func() {})
		r := after(Memory, func() { f.loseEvery = 60 })
		require.InDelta(t, 100.0/60, r.MissingArchivePercent, 0.01)
		require.Empty(t, f.alerts)

		r = after(Memory, func() { f.loseEvery = 40 })
		require.InDelta(t, 2.5, r.MissingPercent, 0.01)
		require.Zero(t, r.MissingLakePercent)
		require.True(t, r.Alert)
		require.False(t, after(Memory, func() { f.loseEvery = 0 }).Alert)
	})
}

func TestAStallAlertsAfterTheDeadlineAndResolves(t *testing.T) {
	for name, stall := range map[string]func(*fake, bool){
		"lake":       func(f *fake, on bool) { f.stalled = on },
		"front door": func(f *fake, on bool) { f.refusing = on },
	} {
		t.Run(name, func(t *testing.T) {
			probed(t, func(t *testing.T, f *fake, after func(time.Duration, func()) Report) {
				after(time.Hour+5*time.Second, func() {})
				r := after(Deadline, func() { stall(f, true) })
				require.False(t, r.Alert)
				require.InDelta(t, Deadline.Seconds(), r.FreshnessSeconds, sendInterval.Seconds())

				require.True(t, after(2*time.Minute, func() { f.alertsFail = true }).Alert)
				require.Empty(t, f.alerts)
				after(time.Minute, func() { f.alertsFail = false })
				require.Equal(t, []bool{true}, f.alerts)

				require.Zero(t, after(time.Minute, func() { stall(f, false) }).MissingPercent)
				require.Equal(t, []bool{true, false}, f.alerts)
			})
		})
	}
}
