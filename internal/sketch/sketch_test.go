package sketch

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/datasketches-go/theta"
	"github.com/stretchr/testify/require"

	"tarn/internal/testenv"
)

// both sketches the users from first up to end, our way and the library's.
func both(t *testing.T, first, end int) (Sketch, *theta.CompactSketch) {
	t.Helper()
	var ours Accumulator
	ours.Reset(Entries)
	theirs, err := theta.NewQuickSelectUpdateSketch(theta.WithUpdateSketchLgK(14))
	require.NoError(t, err)
	for i := first; i < end; i++ {
		id := fmt.Sprint("brukér-", strings.Repeat("x", i%20), i)
		ours.AddHash(Hash([]byte(id)))
		// Its UpdateString hashes text otherwise than Java and C++ do. It reports hashes above theta as errors.
		_ = theirs.UpdateBytes([]byte(id))
	}
	theirs.Trim()
	return ours.Sketch(), theirs.CompactOrdered()
}

func requireSame(t *testing.T, theirs *theta.CompactSketch, ours Sketch) {
	t.Helper()
	require.Equal(t, theirs.Theta64(), ours.Theta)
	require.True(t, slices.Equal(slices.Collect(theirs.All()), ours.Hashes))
}

func TestSketchesAreTheLibrarys(t *testing.T) {
	for _, n := range []int{0, 1, 2, Entries, Entries + 1, 100_000} {
		ours, theirs := both(t, 0, n)
		encoded, err := theirs.MarshalBinary()
		require.NoError(t, err)
		require.Equal(t, encoded, ours.Append(nil), n)
	}
}

func TestOperationsAreTheLibrarys(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	size := func() int { return 100 + random.IntN([]int{1000, 60_000}[random.IntN(2)]) }
	for range 12 {
		start := random.IntN(100)
		a, theirA := both(t, 0, size())
		b, theirB := both(t, start, start+size())

		var trimmed Accumulator
		trimmed.Reset(Entries)
		trimmed.Add(a)
		require.NoError(t, trimmed.AddEncoded(b.Append(nil)))
		for lgK, ours := range map[uint8]Sketch{14: trimmed.Sketch(), 16: a.Union(b)} {
			union, err := theta.NewUnion(theta.WithUnionLgK(lgK))
			require.NoError(t, err)
			require.NoError(t, union.Update(theirA))
			require.NoError(t, union.Update(theirB))
			theirs, err := union.OrderedResult()
			require.NoError(t, err)
			requireSame(t, theirs, ours)
		}

		intersection := theta.NewIntersection()
		require.NoError(t, intersection.Update(theirA))
		require.NoError(t, intersection.Update(theirB))
		theirs, err := intersection.OrderedResult()
		require.NoError(t, err)
		requireSame(t, theirs, a.Intersect(b))

		theirs, err = theta.ANotB(theirA, theirB, Seed, true)
		require.NoError(t, err)
		require.True(t, slices.Equal(slices.Collect(theirs.All()), a.Except(b).Hashes))
	}
}

func TestEmptyIsNotUnknown(t *testing.T) {
	large, _ := both(t, 0, 50_000)
	for _, s := range []Sketch{large.Intersect(Of(nil)), Of(nil).Intersect(large), Of(nil).Except(large)} {
		require.True(t, s.Exact())
		require.Empty(t, s.Hashes)
	}
	e, err := Sketch{Theta: MaxTheta / 100}.Estimate()
	require.NoError(t, err)
	require.Zero(t, e.Size)
	require.InDelta(t, 370, e.Upper, 10)
	require.Zero(t, Hash(nil))
}

func TestReadsJavaAndCPlusPlus(t *testing.T) {
	dir := testenv.Shared(t, "data/theta")
	for n, want := range map[int]float64{0: 0, 1: 1, 10: 10, 1000: 1000, 10_000: 10_013.16, 100_000: 97_891.79, 1_000_000: 1_002_714.75} {
		files, err := filepath.Glob(filepath.Join(dir, fmt.Sprintf("theta*_n%d_*.sk", n)))
		require.NoError(t, err)
		require.NotEmpty(t, files)
		for _, file := range files {
			encoded, err := os.ReadFile(file)
			require.NoError(t, err)
			var a Accumulator
			a.Reset(Entries)
			require.NoError(t, a.AddEncoded(encoded), file)
			e, err := a.Sketch().Estimate()
			require.NoError(t, err)
			if strings.Contains(file, "compressed") {
				require.InEpsilon(t, n, e.Size, 0.04, file)
			} else {
				require.InDelta(t, want, e.Size, 0.01, file)
			}
		}
	}
}

func TestDamageIsRefused(t *testing.T) {
	good := Sketch{Theta: 100, Hashes: []uint64{1, 2, 3}}.Append(nil)
	for size := range good {
		require.Error(t, new(Accumulator).AddEncoded(good[:size]), size)
	}
	otherSeed, aboveTheta := slices.Clone(good), slices.Clone(good)
	otherSeed[6]++
	binary.LittleEndian.PutUint64(aboveTheta[16:], 2)
	for _, bad := range [][]byte{otherSeed, aboveTheta, Of([]uint64{5, 5}).Append(nil), {1, 1, 3, 0, 0, 0, 0, 0}} {
		_, err := Decode(bad)
		require.Error(t, err)
	}
}

func TestSorterSurvivesCrowdedBuckets(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, spread := range []uint64{2, 1000, MaxTheta} {
		src := make([]uint64, 50_000)
		for i := range src {
			src[i] = random.Uint64N(spread)
		}
		dst := make([]uint64, len(src))
		new(Sorter).Sort(dst, src, MaxTheta)
		slices.Sort(src)
		require.True(t, slices.Equal(src, dst))
	}
}
