package lake

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/engine"
	"tarn/internal/schema"
	"tarn/internal/storage"
)

// randomRun has hashes that are spread evenly.
func randomRun(t testing.TB, store storage.Store, name string, entries int) *runReader {
	dice, step := rand.New(rand.NewPCG(uint64(entries), 0)), math.MaxUint64/uint64(entries)
	require.NoError(t, writeRun(store, name, func(add func(idEntry)) error {
		for i := range uint64(entries) {
			add(idEntry{hash: i*step + dice.Uint64N(step)})
		}
		return nil
	}))
	run, err := openRun(store, name)
	require.NoError(t, err)
	t.Cleanup(func() { _ = run.Close() })
	return run
}

func TestAFilterStopsMostNewIDs(t *testing.T) {
	store, dice, passed := storage.NewMemory(), rand.New(rand.NewPCG(1, 1)), 0
	run := randomRun(t, store, "run", 100_000)
	require.NoError(t, writeFilter(store, "run"))
	require.NoError(t, withFilter(store, run, func(mayHave func(uint64) bool) error {
		for range 100_000 {
			if mayHave(dice.Uint64()) {
				passed++
			}
		}
		return nil
	}))
	require.Less(t, passed, 300)
}

func TestADamagedFilterHidesNoID(t *testing.T) {
	ctx := t.Context()
	l, err := Create(ctx, t.TempDir())
	require.NoError(t, err)
	defer l.Close()
	eng := engine.New(l.ScratchDir())
	defer eng.Close()
	def := &schema.Table{Roles: schema.Roles{ID: "id"}, Columns: []schema.Column{{ID: 3, Name: "id", Type: schema.Long}}}
	write := func(from, to int) []*File {
		w, err := l.NewFile("t", def, 0, Origin{})
		require.NoError(t, err)
		f, err := w.Fill(ctx, eng, fmt.Sprintf("FROM range(%d, %d)", from, to))
		require.NoError(t, err)
		return []*File{f}
	}
	const rows = leastFilteredBytes / entryBytes
	files := write(0, rows)
	table, err := l.Commit(ctx, "t", func(*Table) (*Change, error) { return &Change{Def: def, Add: files}, nil })
	require.NoError(t, err)
	require.NoError(t, table.IndexIDs(ctx, eng))
	suspects := func(id int) int {
		ids, err := l.Draft("t", def, write(id, id+1)).IDs(ctx, eng, KeyOf(def))
		require.NoError(t, err)
		defer ids.Close()
		stored, _, err := ids.Suspects(ctx, eng, table, time.Time{})
		require.NoError(t, err)
		return len(stored)
	}
	filters := func() []string {
		found, _ := filepath.Glob(l.Path("ids/t/*" + filterSuffix))
		return found
	}
	for _, left := range []int{rows / filterBlockEntries * filterBlockBytes, 0} {
		require.NoError(t, table.TidyIDs(ctx))
		require.Len(t, filters(), 1)
		require.NoError(t, table.CheckIDs(ctx, eng))
		require.Equal(t, []int{1, 0}, []int{suspects(7), suspects(rows)})

		require.NoError(t, os.WriteFile(filters()[0], make([]byte, left), 0o600))
		require.ErrorContains(t, table.CheckIDs(ctx, eng), filterSuffix)
		require.Equal(t, 1, suspects(7))
		require.Empty(t, filters())
	}

	require.NoError(t, table.TidyIDs(ctx))
	run, _ := filepath.Glob(l.Path("ids/t/*" + idSuffix))
	require.NoError(t, os.Remove(run[0]))
	require.NoError(t, table.TidyIDs(ctx))
	require.Empty(t, filters(), "a filter goes with its run")
}

// BenchmarkSearch looks a second's new ids up in one run of the largest size.
func BenchmarkSearch(b *testing.B) {
	const batch = 28_000
	disk, err := storage.NewDisk(b.TempDir())
	require.NoError(b, err)
	randomRun(b, disk, "own", batch)
	runs := []*runReader{randomRun(b, disk, "run", maxRunBytes/entryBytes)}
	search := func(b *testing.B) {
		for b.Loop() {
			require.NoError(b, searchRuns(b.Context(), disk, "own", runs, func(idEntry) {}, func(idEntry) {}))
		}
		b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*batch), "ns/id")
	}
	b.Run("bare", search)
	require.NoError(b, writeFilter(disk, "run"))
	b.Run("filtered", search)
}
