package archive

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/collect"
	"tarn/internal/decode"
	"tarn/internal/storage"
	"tarn/internal/stream"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

// A feed is a stream, and the events that went into it. Tests run on synctest's clock.
type feed struct {
	*stream.Disk
	t      *testing.T
	writer stream.Appender
	events []decode.Event
}

func newFeed(t *testing.T) *feed {
	f := &feed{Disk: stream.NewDisk(storage.NewMemory(), "stream"), t: t}
	f.SegmentBytes = 300
	var err error
	f.writer, err = f.Writer()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, f.writer.Close()) })
	return f
}

func into(events *[]decode.Event) func(decode.Event) error {
	return func(e decode.Event) error {
		e.Data = slices.Clone(e.Data)
		*events = append(*events, e)
		return nil
	}
}

// send appends two events and a reject, and then a reject that is not text.
func (f *feed) send(received time.Time) {
	for _, body := range []string{fmt.Sprintf(`{"batch":[{"messageId":"é%d"},{},"<\n>"]}`, len(f.events)), "\xff\n"} {
		e := collect.Envelope{Body: []byte(body), Received: received, Kind: collect.Batch, Table: "events", App: "shop"}
		record := stream.Record{Data: e.Record()}
		err := f.writer.Append(record.Data)
		require.NoError(f.t, err)
		record.Position, err = f.Last(f.t.Context(), stream.DiskPartition)
		require.NoError(f.t, err)
		require.NoError(f.t, new(decode.Decoder).Record(stream.DiskPartition, record, into(&f.events)))
	}
}

// idle lets time pass without the writer, whose ticks would make that slow.
func (f *feed) idle(duration time.Duration) {
	require.NoError(f.t, f.writer.Close())
	time.Sleep(duration)
	var err error
	f.writer, err = f.Writer()
	require.NoError(f.t, err)
}

// copy runs a copier for a while, and trims behind it.
func (f *feed) copy(a *Archive, duration time.Duration) {
	ctx, cancel := context.WithTimeout(f.t.Context(), duration)
	defer cancel()
	c := a.Copier(f, stream.DiskPartition, Options{Interval: 100 * time.Millisecond})
	c.Run(ctx)
	require.NoError(f.t, f.Trim(f.t.Context(), stream.DiskPartition, c.Position()))
}

func (f *feed) between(a *Archive, from, to time.Time) (events []decode.Event) {
	require.NoError(f.t, a.Range(f.t.Context(), f, from, to, into(&events)))
	return events
}

func everything(t *testing.T, a *Archive) (events []decode.Event) {
	require.NoError(t, a.Since(t.Context(), time.Time{}, map[string]decode.Position{}, into(&events)))
	return events
}

func TestExactlyOnceAcrossCrashes(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				random, f, store := rand.New(rand.NewPCG(seed, 0)), newFeed(t), storage.NewMemory()
				for range 15 {
					for range random.IntN(3) {
						f.send(time.Now())
						time.Sleep(time.Duration(random.IntN(20)) * time.Minute)
					}
					steps := random.IntN(40)
					store.Inject(func(storage.Op, string) error {
						if steps--; steps < 0 || random.IntN(30) == 0 {
							return syscall.EIO
						}
						return nil
					})
					f.copy(New(store, "archive"), 310*time.Millisecond)
					if store = store.Kill(); random.IntN(2) == 0 {
						store = store.PowerCut(random)
					}
				}
				a := New(store, "archive")
				f.copy(a, time.Second)
				require.Equal(t, f.events, everything(t, a))
				_, waste, err := a.list()
				require.NoError(t, err)
				require.Empty(t, waste)
			})
		})
	}
}

func TestHoursAreJoinedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, a, midnight := newFeed(t), New(storage.NewMemory(), "archive"), time.Now()
		requireFiles := func(want int) Usage {
			t.Helper()
			f.copy(a, time.Second)
			usage, err := a.Usage()
			require.NoError(t, err)
			require.Equal(t, want, usage.Files)
			return usage
		}
		for i := range 3 {
			f.send(time.Now())
			requireFiles(i + 1)
		}
		turn := midnight.Add(time.Hour)
		time.Sleep(90 * time.Minute)
		f.send(turn)
		f.send(turn.Add(-time.Millisecond)) // overtaken on its way to the stream
		requireFiles(2)
		require.Equal(t, f.events, everything(t, a))
		require.Equal(t, slices.Concat(f.events[4:12], f.events[16:]), f.between(a, midnight.Add(time.Second), turn))

		f.idle(30 * 24 * time.Hour)
		requireFiles(1)
		require.Equal(t, f.events[12:], everything(t, a))
		time.Sleep(time.Hour)
		require.Zero(t, requireFiles(1).Bytes)
		f.send(time.Now())
		requireFiles(1)
		require.Equal(t, f.events[20:], everything(t, a))
	})
}

func TestEventsThatASpillHasDelayedExpireWithoutAGap(t *testing.T) {
	for _, last := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			f, a := newFeed(t), New(storage.NewMemory(), "archive")
			f.send(time.Now())
			if f.send(time.Now().Add(-3 * time.Hour)); !last {
				f.send(time.Now())
			}
			f.copy(a, time.Second)
			f.idle(30 * 24 * time.Hour)
			f.copy(a, time.Second)
			require.Equal(t, slices.Delete(f.events, 4, 8), everything(t, a))
			_, damage, err := a.Check(t.Context())
			require.NoError(t, err)
			require.Empty(t, damage)

			time.Sleep(2 * time.Hour)
			f.copy(a, time.Second)
			usage, err := a.Usage()
			require.NoError(t, err)
			require.Equal(t, [2]int64{1, 0}, [2]int64{int64(usage.Files), usage.Bytes})
		})
	}
}

func TestRecordsWithoutEventsAreNoLossWhenTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, a := newFeed(t), New(storage.NewMemory(), "archive")
		f.send(time.Now())
		f.copy(a, time.Second)
		for range 20 {
			require.NoError(t, f.writer.Append(nil))
		}
		f.copy(a, time.Second)
		last, err := f.Last(t.Context(), stream.DiskPartition)
		require.NoError(t, err)
		require.NoError(t, f.Trim(t.Context(), stream.DiskPartition, last))
		f.send(time.Now())

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		successor := a.Copier(f, stream.DiskPartition, Options{})
		successor.Run(ctx)
		require.Zero(t, successor.Counters.Losses.Load())
		require.Equal(t, f.events, everything(t, a))
	})
}

func TestASlowFollowerCatchesUpFromTheArchive(t *testing.T) {
	for _, skip := range []int{0, 2} {
		synctest.Test(t, func(t *testing.T) {
			f, a := newFeed(t), New(storage.NewMemory(), "archive")
			burst := func() {
				for range 5 {
					f.send(time.Now())
				}
				f.copy(a, time.Second)
				f.send(time.Now()) // only in the stream
			}
			burst()
			after := decode.Position{Partition: stream.DiskPartition}
			if skip > 0 {
				after = f.events[skip-1].Position
			}
			var seen []decode.Event
			bursts, done := 1, errors.New("done")
			err := a.Follow(t.Context(), f, after, into(&seen), func() error {
				if bursts++; bursts > 3 {
					return done
				}
				time.Sleep(2 * time.Hour)
				burst()
				return nil
			})
			require.ErrorIs(t, err, done)
			require.Equal(t, f.events[skip:], seen)
		})
	}
}

func TestARangeHasWhatTheFilesHaveYetToGet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, a, began := newFeed(t), New(storage.NewMemory(), "archive"), time.Now().UTC()
		end := began.Add(time.Hour)
		f.send(began)
		require.Equal(t, f.events, f.between(a, began, end))
		f.copy(a, time.Second)
		f.send(began.Add(time.Minute))
		f.send(began.Add(2 * time.Minute))
		require.Equal(t, f.events, f.between(a, began, end))
		require.Equal(t, f.events[4:8], f.between(a, began.Add(time.Minute), began.Add(2*time.Minute)))

		// The copier takes the rest from the stream while the first file is being read.
		var seen []decode.Event
		require.NoError(t, a.Range(t.Context(), f, began, end, func(e decode.Event) error {
			if len(seen) == 0 {
				f.copy(a, time.Second)
			}
			return into(&seen)(e)
		}))
		require.Equal(t, f.events, seen)
	})
}

func TestADamagedFileIsNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, store := newFeed(t), storage.NewMemory()
		a := New(store, "archive")
		f.send(time.Now())
		f.copy(a, time.Second)
		files, _, err := a.list()
		require.NoError(t, err)
		store.Corrupt(a.name(files[0]), files[0].size/2)
		require.ErrorContains(t, a.Range(t.Context(), f, time.Time{}, time.Now(), into(new([]decode.Event))), a.name(files[0]))
	})
}
