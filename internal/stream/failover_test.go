package stream

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv/kafkatest"
)

var hasty = Patience{Slow: 300 * time.Millisecond, Write: 2 * time.Second, Retry: 20 * time.Millisecond}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, limit, 10*time.Millisecond)
}

func recovered(f *Failover) func() bool {
	return func() bool { return len(f.Problems()) == 0 && f.Spilled() == 0 }
}

func TestWhatHangsFailsOverThenSpillsAndCountsOnce(t *testing.T) {
	t.Parallel()
	first, second := kafkatest.Fake(t, 2), kafkatest.Fake(t, 2)
	s := newSet(t, first.URL(), second.URL())
	f := failover(t, s, storage.NewMemory(), hasty)
	want := appendAll(t, f, "a", 50)
	await(t, recovered(f))

	first.Hangs.Store(true)
	want = append(want, appendAll(t, f, "b", 50)...)
	require.Contains(t, f.Problems()[0], "streams[0]")
	second.Hangs.Store(true)
	want = append(want, appendAll(t, f, "c", 50)...)
	want = append(want, appendAll(t, f, "d", 300)...)
	require.Positive(t, f.Spilled())
	require.NoError(t, f.Ready())
	await(t, func() bool { return len(f.candidates(false)) == 0 })
	require.ErrorIs(t, f.AppendRemote([]byte("refused")), errNoStream)

	// The writes that hung now happen too.
	first.Hangs.Store(false)
	second.Hangs.Store(false)
	await(t, recovered(f))
	want = append(want, appendAll(t, f, "e", 50)...)
	await(t, recovered(f))
	require.Equal(t, want, contents(t, s))
	require.Equal(t, want, contents(t, s), "a second reader disagrees")

	for _, r := range s.Remotes {
		r.db = nil
	}
	require.Greater(t, len(contents(t, s)), len(want), "no pack was stored twice, so the test shows nothing")
}

func TestADeadCollectorsSpillIsDrainedOnce(t *testing.T) {
	t.Parallel()
	topic, store := kafkatest.Fake(t, 1), storage.NewMemory()
	s := newSet(t, topic.URL())
	topic.Hangs.Store(true)
	one, two := failover(t, s, store, hasty), failover(t, s, store, hasty)
	want := slices.Concat(appendAll(t, one, "a", 20), appendAll(t, two, "b", 20), []string{"c" + noise(1<<20)})
	require.NoError(t, two.Append([]byte(want[40])))
	require.NoError(t, one.Close())
	require.NoError(t, two.Close())

	// A successor that cannot remove what it has sent is like one that dies after sending.
	topic.Hangs.Store(false)
	store.Inject(func(op storage.Op, _ string) error {
		if op == storage.OpRemove {
			return syscall.EIO
		}
		return nil
	})
	successor := failover(t, s, store, unhurried)
	await(t, func() bool { return len(contents(t, s)) >= 20 })
	require.NoError(t, successor.Close())
	store.Inject(nil)
	failover(t, s, store, unhurried)
	await(t, func() bool { return SpilledBytes(store, "spill") == 0 })
	require.True(t, slices.Equal(want, contents(t, s)))
}

func TestWithoutStreamAndDiskNothingIsAcknowledged(t *testing.T) {
	t.Parallel()
	topic, store := kafkatest.Fake(t, 1), storage.NewMemory()
	f := failover(t, newSet(t, topic.URL()), store, hasty)
	topic.Hangs.Store(true)
	store.Inject(func(storage.Op, string) error { return syscall.ENOSPC })
	require.ErrorIs(t, f.Append([]byte("refused")), syscall.ENOSPC)
	require.ErrorIs(t, f.Ready(), syscall.ENOSPC)
	topic.Hangs.Store(false)
	await(t, func() bool { return f.Ready() == nil && f.Append([]byte("taken")) == nil })
}
