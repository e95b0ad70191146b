package lake

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
)

func TestIntersectAgreesWithAMap(t *testing.T) {
	for seed := range uint64(200) {
		dice, store := rand.New(rand.NewPCG(seed, 0)), storage.NewMemory()
		// Both runs draw from one pool, which is sometimes tiny or lies in one corner.
		pool, shift := make([]uint64, 1+dice.IntN(1<<dice.IntN(16))), dice.IntN(2)*dice.IntN(60)
		for i := range pool {
			pool[i] = dice.Uint64() >> shift
		}
		var hashes, got [2][]uint64
		var has [2]map[uint64]bool
		var files []*runReader
		for side, name := range []string{"a", "b"} {
			has[side] = map[uint64]bool{}
			for range dice.IntN(1 << dice.IntN(16)) {
				hash := pool[dice.IntN(len(pool))]
				hashes[side], has[side][hash] = append(hashes[side], hash), true
			}
			slices.Sort(hashes[side])
			require.NoError(t, writeRun(store, name, func(add func(idEntry)) error {
				for _, hash := range hashes[side] {
					add(idEntry{hash: hash})
				}
				return nil
			}))
			file, err := openRun(store, name)
			require.NoError(t, err)
			files = append(files, file)
		}
		var merged []uint64
		require.NoError(t, mergeRuns(files, func(e idEntry) { merged = append(merged, e.hash) }))
		require.True(t, slices.Equal(slices.Sorted(slices.Values(slices.Concat(hashes[0], hashes[1]))), merged), "seed %d", seed)

		if seed%2 == 0 {
			require.NoError(t, writeFilter(store, "b"))
		}
		require.NoError(t, withFilter(store, files[1], func(mayHave func(uint64) bool) error {
			return intersect(files[0], files[1], mayHave, func(e idEntry) { got[0] = append(got[0], e.hash) }, func(e idEntry) { got[1] = append(got[1], e.hash) })
		}))
		for side := range got {
			want := slices.DeleteFunc(hashes[side], func(hash uint64) bool { return !has[1-side][hash] })
			require.True(t, slices.Equal(want, got[side]), "seed %d", seed)
		}
	}
}
