package state

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tarn/internal/storage"
	"tarn/internal/testenv"
)

// freeze ends a process's beats, and makes its last one old.
func freeze(t *testing.T, p *Presence) {
	p.stop()
	p.stopped.Wait()
	_, err := p.db.ExecContext(t.Context(), `UPDATE tarn_processes SET seen_at = seen_at - ? WHERE id = ?`, Silence.Milliseconds()+1, p.id)
	require.NoError(t, err)
}

func TestPresence(t *testing.T) {
	ctx := t.Context()
	db, err := connectPostgres(ctx, testenv.Postgres(t))
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.addTables(ctx))
	two := func(t *testing.T) (a, b *Presence) {
		a, b = NewPresence(db), NewPresence(db)
		t.Cleanup(a.Close)
		t.Cleanup(b.Close)
		return a, b
	}

	t.Run("a silent holder loses its lock, and finds that out", func(t *testing.T) {
		a, b := two(t)
		lost, err := a.Take(ctx, "events.turn")
		require.NoError(t, err)
		for _, p := range []*Presence{a, b} {
			_, err = p.Take(ctx, "events.turn")
			require.ErrorIs(t, err, storage.ErrLocked)
		}
		require.NoError(t, a.Fence(ctx, "events."))
		freeze(t, a)
		require.False(t, b.Taken(ctx, "events.turn"))
		_, err = b.Take(ctx, "events.turn")
		require.NoError(t, err)
		require.ErrorIs(t, lost.Check(ctx), ErrOverdue)
		require.ErrorIs(t, a.Fence(ctx, "events."), ErrOverdue)
		require.NoError(t, a.Fence(ctx, "clicks."))
		lost.Release()
		require.True(t, a.Taken(ctx, "events.turn"))
		require.NoError(t, a.Fence(ctx, "events."))
		b.Close()
		require.False(t, a.Taken(ctx, "events.turn"))
	})

	t.Run("a lock whose release has failed is freed, and no other", func(t *testing.T) {
		a, b := two(t)
		kept, err := a.Take(ctx, "kept")
		require.NoError(t, err)
		stray, err := a.Take(ctx, "stray")
		require.NoError(t, err)
		a.locked(func() { delete(a.locks, stray.(*lock)) })
		require.Eventually(t, func() bool { return !b.Taken(ctx, "stray") }, time.Minute, 50*time.Millisecond)
		require.NoError(t, kept.Check(ctx))
	})

	t.Run("only earlier leases are awaited", func(t *testing.T) {
		a, b := two(t)
		release := b.Lease()
		briefly, stop := context.WithTimeout(ctx, 100*time.Millisecond)
		defer stop()
		_, err := a.AwaitLeases(briefly)
		require.ErrorIs(t, err, context.DeadlineExceeded)

		done := make(chan bool, 1)
		go func() {
			passedOver, err := a.AwaitLeases(ctx)
			done <- !passedOver && err == nil
		}()
		require.Eventually(t, func() (heard bool) {
			b.locked(func() { heard = b.barrier == 2 })
			return heard
		}, time.Minute, 10*time.Millisecond)
		defer b.Lease()()
		require.Never(t, func() bool { return len(done) > 0 }, 100*time.Millisecond, 10*time.Millisecond)
		release()
		require.True(t, <-done)
		require.NoError(t, b.Fence(ctx, ""))
	})

	t.Run("a lease that was passed over commits nothing", func(t *testing.T) {
		a, b := two(t)
		release := b.Lease()
		freeze(t, b)
		passedOver, err := a.AwaitLeases(ctx)
		require.NoError(t, err)
		require.True(t, passedOver)
		require.ErrorIs(t, b.Fence(ctx, ""), ErrOverdue)
		require.NoError(t, b.beat(ctx))
		require.ErrorIs(t, b.Fence(ctx, ""), ErrOverdue)
		release()
		defer b.Lease()()
		require.NoError(t, b.Fence(ctx, ""))
	})
}
