package memo

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
)

func TestKeepsWhatFits(t *testing.T) {
	c := New[string](10)
	reused := func(key string, size int, err error) bool {
		_, reused, _ := Get(t.Context(), c, key, func() (int, int, error) { return 0, size, err })
		return reused
	}
	require.Equal(t, []bool{false, false, true}, []bool{reused("a", 4, nil), reused("b", 4, nil), reused("a", 4, nil)})
	for range 2 {
		require.False(t, reused("failed", 1, errors.New("failed")) || reused("unkept", Unkept, nil) || reused("huge", 11, nil))
	}
	require.Equal(t, []bool{false, true, false}, []bool{reused("c", 4, nil), reused("a", 4, nil), reused("b", 4, nil)})
}

func TestWaitersShareOneComputationAndOutliveAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, computed := New[string](10), 0
		first, giveUp := context.WithCancel(t.Context())
		var all sync.WaitGroup
		all.Go(func() {
			_, _, _ = Get(first, c, "a", func() (int, int, error) { <-first.Done(); return 0, 0, first.Err() })
		})
		values := make([]int, 5)
		for i := range values {
			synctest.Wait()
			all.Go(func() {
				values[i], _, _ = Get(t.Context(), c, "a", func() (int, int, error) { computed++; return 7, 1, nil })
			})
		}
		synctest.Wait()
		giveUp()
		all.Wait()
		require.Equal(t, []any{1, []int{7, 7, 7, 7, 7}}, []any{computed, values})
	})
}

func TestAPanicLeavesTheKeyFree(t *testing.T) {
	c := New[string](10)
	require.Panics(t, func() { _, _, _ = Get(t.Context(), c, "k", func() (int, int, error) { panic("broken") }) })
	value, _, err := Get(t.Context(), c, "k", func() (int, int, error) { return 7, 1, nil })
	require.NoError(t, err)
	require.Equal(t, 7, value)
}
