package stream

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tarn/internal/state"
	"tarn/internal/storage"
	"tarn/internal/testenv"
	"tarn/internal/testenv/kafkatest"
)

// limit only ends a test that would otherwise hang.
const limit = time.Minute

// unhurried never takes a busy machine for a slow stream.
var unhurried = Patience{Slow: limit, Write: limit, Retry: 20 * time.Millisecond}

func newSet(t *testing.T, urls ...string) *Set {
	t.Helper()
	file := filepath.Join(t.TempDir(), "db")
	require.NoError(t, state.Create(t.Context(), file, func(*state.DB) error { return nil }))
	db, err := state.Open(t.Context(), file)
	require.NoError(t, err)
	s, err := NewSet(NewDisk(storage.NewMemory(), "s"), urls, Needs{DB: db, AWS: func(ctx context.Context) (aws.Config, error) {
		return config.LoadDefaultConfig(ctx, config.WithDefaultRegion("us-east-1"))
	}})
	require.NoError(t, err)
	t.Cleanup(func() {
		s.Close()
		_ = db.Close()
	})
	return s
}

func failover(t *testing.T, s *Set, store storage.Local, patience Patience) *Failover {
	t.Helper()
	f, err := NewFailover(s.Remotes, store, "spill", patience)
	require.NoError(t, err)
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// readToEnd relies on an empty poll meaning the end.
func readToEnd(t *testing.T, s Source, partition string, from Position) (entries []entry) {
	t.Helper()
	r, err := s.Read(t.Context(), partition, from)
	require.NoError(t, err)
	defer r.Close()
	for {
		records, err := r.Poll(t.Context())
		if require.NoError(t, err); len(records) == 0 {
			return entries
		}
		for _, record := range records {
			entries = append(entries, entry{record.Position, string(record.Data)})
		}
	}
}

// contents are the records of all partitions, but for the empty ones.
func contents(t *testing.T, s Source) (all []string) {
	t.Helper()
	partitions, err := s.Partitions(t.Context())
	require.NoError(t, err)
	for _, partition := range partitions {
		all = append(all, data(readToEnd(t, s, partition, ""))...)
	}
	return slices.Sorted(slices.Values(slices.DeleteFunc(all, func(data string) bool { return data == "" })))
}

// appendAll appends from many goroutines, and returns the records in order.
func appendAll(t *testing.T, w Appender, name string, count int) (records []string) {
	var clients sync.WaitGroup
	for i := range count {
		record := fmt.Sprintf("%s %04d %s", name, i, strings.Repeat("x", i*50))
		records = append(records, record)
		clients.Go(func() { assert.NoError(t, w.Append([]byte(record))) })
	}
	clients.Wait()
	return records
}

func noise(size int) string {
	text := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(text)
	return string(text)
}

func TestEveryKindKeepsTheContract(t *testing.T) {
	remote := func(t *testing.T, url string) (Source, Appender) {
		s := newSet(t, url)
		return s, failover(t, s, storage.NewMemory(), unhurried)
	}
	for name, open := range map[string]func(*testing.T) (Source, Appender){
		"disk": func(t *testing.T) (Source, Appender) {
			d := NewDisk(storage.NewMemory(), "s")
			return d, writer(t, d)
		},
		"kafka": func(t *testing.T) (Source, Appender) { return remote(t, kafkatest.New(t, 2).URL()) },
		"kinesis": func(t *testing.T) (Source, Appender) {
			testenv.Kinesis(t, "events", 2)
			return remote(t, "kinesis://events")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, w := open(t)
			keepsTheContract(t, s, w)
		})
	}
}

func keepsTheContract(t *testing.T, s Source, w Appender) {
	ctx := t.Context()
	partitions, err := s.Partitions(ctx)
	require.NoError(t, err)
	last, err := s.Last(ctx, partitions[0])
	require.NoError(t, err)
	require.Empty(t, last)
	require.NoError(t, w.Ready())

	large := noise(3 << 20)
	want := append(appendAll(t, w, "a", 300), large)
	require.NoError(t, w.Append([]byte(large)))
	want = append(want, appendAll(t, w, "b", 100)...)

	var got []string
	for _, partition := range partitions {
		require.Regexp(t, `^[a-z0-9-]+$`, partition)
		entries := readToEnd(t, s, partition, "")
		if got = append(got, data(entries)...); len(entries) == 0 {
			continue
		}
		for i := 1; i < len(entries); i++ {
			require.Less(t, entries[i-1].position, entries[i].position)
		}
		last, err := s.Last(ctx, partition)
		require.NoError(t, err)
		require.Equal(t, entries[len(entries)-1].position, last)
		rest := entries[len(entries)/2:]
		require.NoError(t, s.Trim(ctx, partition, rest[0].position))
		require.True(t, slices.Equal(rest, readToEnd(t, s, partition, rest[0].position)), "a second reader saw other records")
	}
	got = slices.DeleteFunc(got, func(data string) bool { return data == "" })
	require.Len(t, got, len(want))
	require.True(t, slices.Equal(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))))

	_, err = s.Read(ctx, partitions[0], "17")
	require.ErrorContains(t, err, "not a position")
	_, err = s.Read(ctx, "other", "")
	require.ErrorContains(t, err, `partition "other"`)
	require.NoError(t, w.Close())
	require.ErrorIs(t, w.Append([]byte("late")), ErrClosed)
}

func FuzzPacksAndAddresses(f *testing.F) {
	f.Add(pack{packIndex, packID{}, indexOf([]place{{1, "22"}})}.message())
	f.Add(pack{wholePack, packID{}, []byte("\x02\x04\x01a")}.message())
	f.Add([]byte("kafka://user:pass/word@a:1,b/topic?sasl=plain"))
	f.Add([]byte("0212ffff"))
	f.Fuzz(func(t *testing.T, input []byte) {
		body := parsePack(input).body
		require.LessOrEqual(t, len(unpackBody(body)), lastIndex)
		require.LessOrEqual(t, len(parseIndex(body)), len(body))
		if at, index, err := Position(input).offset(); err == nil {
			require.Equal(t, Position(input), at.position(index))
		}
		if a, err := ParseAddress(string(input)); err == nil {
			require.NotContains(t, a.String(), "@")
		}
	})
}
