package lake

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
)

func TestOnlyEarlierLeasesAreAwaited(t *testing.T) {
	dir := t.TempDir()
	l, other := createLake(t, dir), createLake(t, dir)
	awaitBriefly := func() error {
		ctx, stop := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer stop()
		return l.AwaitLeases(ctx, func() {})
	}
	release := other.Lease()
	require.ErrorIs(t, awaitBriefly(), context.DeadlineExceeded)
	require.ErrorIs(t, awaitBriefly(), context.DeadlineExceeded, "one that gave up must not hide the lease from the next")

	next := other.Lease()
	done := make(chan error)
	go func() { done <- l.AwaitLeases(t.Context(), func() {}) }()
	require.Eventually(t, func() bool { return !storage.Asked(l.disk, leaseLock) }, time.Minute, time.Millisecond)
	defer other.Lease()()
	release()
	next()
	require.NoError(t, <-done)
}
