package stream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

type entry struct {
	position Position
	data     string
}

// drain reads up to the tail, without waiting there.
func drain(t testing.TB, r Reader) (entries []entry, losses []*Loss) {
	t.Helper()
	for {
		records, err := r.(*diskReader).available()
		if loss, ok := errors.AsType[*Loss](err); ok {
			losses = append(losses, loss)
			continue
		}
		require.NoError(t, err)
		if len(records) == 0 {
			return entries, losses
		}
		for _, record := range records {
			entries = append(entries, entry{record.Position, string(record.Data)})
		}
	}
}

func reader(t testing.TB, d *Disk, from Position) Reader {
	t.Helper()
	r, err := d.Read(t.Context(), DiskPartition, from)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func writer(t testing.TB, d *Disk, records ...string) Appender {
	t.Helper()
	w, err := d.Writer()
	require.NoError(t, err)
	t.Cleanup(func() { _ = w.Close() })
	for _, record := range records {
		require.NoError(t, w.Append([]byte(record)))
	}
	return w
}

func data(entries []entry) (all []string) {
	for _, e := range entries {
		all = append(all, e.data)
	}
	return all
}

func onlySegment(t testing.TB, store storage.Local) (segment, []byte) {
	t.Helper()
	all, err := NewDisk(store, "s").segments()
	require.NoError(t, err)
	require.Len(t, all, 1)
	content, err := storage.ReadFile(store, all[0].name)
	require.NoError(t, err)
	return all[0], content
}

func TestFollowResumeAndTrim(t *testing.T) {
	store, err := storage.NewDisk(t.TempDir())
	require.NoError(t, err)
	d := NewDisk(store, "s")
	d.SegmentBytes = 2000
	follower := reader(t, NewDisk(store, "s"), "")
	w := writer(t, d)
	_, err = d.Writer()
	require.ErrorIs(t, err, storage.ErrLocked)

	var want []string
	var clients sync.WaitGroup
	for client := range 20 {
		for i := range 20 {
			want = append(want, fmt.Sprint(client, " ", i, strings.Repeat("x", client*i*300)))
		}
		records := want[len(want)-20:]
		clients.Go(func() {
			for _, record := range records {
				if err := w.Append([]byte(record)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var seen []entry
	for len(seen) < len(want) {
		records, err := follower.Poll(ctx)
		require.NoError(t, err)
		for _, record := range records {
			seen = append(seen, entry{record.Position, string(record.Data)})
		}
	}
	clients.Wait()
	require.ElementsMatch(t, want, data(seen))
	last, err := d.Last(ctx, DiskPartition)
	require.NoError(t, err)
	require.Equal(t, seen[399].position, last)

	require.NoError(t, d.Trim(ctx, DiskPartition, seen[300].position))
	rest, losses := drain(t, reader(t, d, seen[300].position))
	require.Equal(t, seen[300:], rest)
	require.Empty(t, losses)
	rest, losses = drain(t, reader(t, d, seen[0].position))
	require.Equal(t, []*Loss{{DiskPartition, seen[0].position, seen[399-len(rest)].position, true}}, losses)

	require.NoError(t, w.Close())
	require.ErrorIs(t, w.Append(nil), ErrClosed)
	_, err = d.Read(ctx, DiskPartition, "17")
	require.ErrorContains(t, err, "not a position")
}

func TestAnyDamagedByteCostsOnlyItsRecord(t *testing.T) {
	store, want := storage.NewMemory(), []string{"first", "second", "third"}
	require.NoError(t, writer(t, NewDisk(store, "s"), want...).Close())
	s, content := onlySegment(t, store)
	lost := map[string]bool{}
	for offset := range content {
		store := storage.NewMemory()
		require.NoError(t, storage.WriteFile(store, s.name, content))
		store.Corrupt(s.name, int64(offset))
		d := NewDisk(store, "s")
		writer(t, d, "new")
		entries, losses := drain(t, reader(t, d, ""))
		expected := append(slices.Clone(want), "new")
		if len(losses) > 0 {
			require.Equal(t, []*Loss{{DiskPartition, losses[0].First, losses[0].First, false}}, losses)
			at, _ := parsePosition(losses[0].First)
			lost[want[at-s.first]] = true
			expected = slices.Delete(expected, int(at-s.first), int(at-s.first)+1)
		}
		require.Equal(t, expected, data(entries), "offset %d", offset)
	}
	require.Len(t, lost, 3)
}

func TestATornTailIsCutInSilence(t *testing.T) {
	store, want := storage.NewMemory(), []string{"first", "second"}
	require.NoError(t, writer(t, NewDisk(store, "s"), want...).Close())
	s, content := onlySegment(t, store)
	for size := range content {
		store := storage.NewMemory()
		require.NoError(t, storage.WriteFile(store, s.name, content[:size]))
		d := NewDisk(store, "s")
		writer(t, d, "new")
		entries, losses := drain(t, reader(t, d, ""))
		require.Empty(t, losses)
		whole := slices.DeleteFunc(slices.Clone(want), func(r string) bool { return !strings.Contains(string(content[:size]), r) })
		require.Equal(t, append(whole, "new"), data(entries))
		require.Greater(t, entries[len(whole)].position, (s.first + 2).position(), "a position was used again")
	}
}

func TestAMissingSegmentIsDamage(t *testing.T) {
	store := storage.NewMemory()
	d := NewDisk(store, "s")
	d.SegmentBytes = 100
	writer(t, d, "a", "b", "c")
	all, err := d.segments()
	require.NoError(t, err)
	require.NoError(t, store.Remove(all[1].name))
	entries, losses := drain(t, reader(t, d, ""))
	require.Equal(t, []string{"a", "c"}, data(entries))
	require.Len(t, losses, 1)
	require.False(t, losses[0].Trimmed)
}

func TestAFailingDiskRecoversByItself(t *testing.T) {
	for _, failing := range []storage.Op{storage.OpWrite, storage.OpSync} {
		store := storage.NewMemory()
		d := NewDisk(store, "s")
		w, follower := writer(t, d, "before"), reader(t, d, "")
		store.Inject(func(op storage.Op, _ string) error {
			if op == failing {
				return syscall.ENOSPC
			}
			return nil
		})
		require.ErrorIs(t, w.Append([]byte("refused")), syscall.ENOSPC)
		require.ErrorIs(t, w.Ready(), syscall.ENOSPC)
		entries, _ := drain(t, follower)
		require.Equal(t, []string{"before"}, data(entries))

		store.Inject(nil)
		require.Eventually(t, func() bool { return w.Ready() == nil }, time.Minute, time.Millisecond)
		require.NoError(t, w.Append([]byte("after")))
		entries, losses := drain(t, follower)
		require.Equal(t, []string{"after"}, data(entries))
		require.Empty(t, losses)
	}
}

// Whatever fails or dies, all that was acknowledged or seen stays, once and at its position.
func TestCrashes(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { crashes(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

func crashes(t *testing.T, random *rand.Rand) {
	store := storage.NewMemory()
	var acknowledged []string
	var seen []entry
	open := func() *Disk {
		d := NewDisk(store, "s")
		d.SegmentBytes = 600
		return d
	}
	// Until a writer has started, a power cut may hide the last commit, by taking its seal.
	look := func(recovered bool) {
		entries, losses := drain(t, reader(t, open(), ""))
		require.Empty(t, losses)
		both := min(len(seen), len(entries))
		require.True(t, slices.Equal(seen[:both], entries[:both]), "a record that was seen has changed")
		require.False(t, recovered && both < len(seen), "a record that was seen is gone")
		seen = append(seen, entries[both:]...)
	}
	for life := range 10 {
		// The process gets as far as some operation. Before that, a few fail.
		steps := random.IntN(60)
		store.Inject(func(op storage.Op, _ string) error {
			if steps--; steps < 0 || random.IntN(25) == 0 {
				return syscall.EIO
			}
			return nil
		})
		// Driving the tail itself keeps the history a function of the seed.
		tail, err := open().recoverTail()
		for commit := 0; err == nil && steps > 0; commit++ {
			var blocks []block
			var records []string
			for i := range random.IntN(4) {
				record := fmt.Sprint(life, "/", commit, "/", i, "/", random.Uint64(), random.Uint64())
				records, blocks = append(records, record), append(blocks, block{append([]byte{byte(len(record))}, record...), 1})
			}
			if tail.commit(blocks) == nil {
				acknowledged = append(acknowledged, records...)
			}
		}
		store = store.Kill()
		look(false)
		if random.IntN(2) == 0 {
			store = store.PowerCut(random)
		}
		if random.IntN(2) == 0 {
			continue
		}
		require.NoError(t, writer(t, open()).Close())
		look(true)
	}
	require.NoError(t, writer(t, open()).Close())
	look(true)
	all := data(seen)
	require.Subset(t, all, acknowledged)
	slices.Sort(all)
	require.Len(t, slices.Compact(all), len(seen))
	require.True(t, slices.IsSortedFunc(seen, func(a, b entry) int { return strings.Compare(string(a.position), string(b.position)) }))
}

func FuzzReader(f *testing.F) {
	s := segment{first: 1 << indexBits, salt: 7}
	s.name = "s/" + fmt.Sprintf(nameFormat, s.first, s.prior, s.salt)
	good := appendFrame(nil, frame{first: s.first, count: 2, durable: s.first}, s.salt, []byte("\x01a\x02bc"))
	f.Add(good, []byte("\x01d"), uint8(2), uint8(1))
	f.Fuzz(func(t *testing.T, start, block []byte, first, count uint8) {
		// A frame with right checksums around any block reaches what lies behind them.
		odd := frame{first: s.first + sequence(first), count: uint32(count), durable: s.first}
		content := appendFrame(slices.Clone(start), odd, s.salt, block)
		store := storage.NewMemory()
		require.NoError(t, storage.WriteFile(store, s.name, appendFrame(content, frame{first: odd.end(), durable: odd.end()}, s.salt, nil)))
		d := NewDisk(store, "s")
		writer(t, d, "new")
		entries, _ := drain(t, reader(t, d, ""))
		require.Equal(t, "new", entries[len(entries)-1].data)
		for i := 1; i < len(entries); i++ {
			require.Less(t, entries[i-1].position, entries[i].position)
		}
	})
}
