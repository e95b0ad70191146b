package state

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func keyDB(t *testing.T) *DB {
	path := filepath.Join(t.TempDir(), "state.db")
	require.NoError(t, Create(t.Context(), path, func(*DB) error { return nil }))
	db, err := Open(t.Context(), path)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func TestOnlyWriteKeysCanBeReadBack(t *testing.T) {
	db, ctx := keyDB(t), t.Context()
	write, err := db.CreateKey(ctx, WriteRole, "shop", "Clicks")
	require.NoError(t, err)
	require.Equal(t, "clicks", write.Table)
	admin, err := db.CreateKey(ctx, AdminRole, "", "")
	require.NoError(t, err)
	keys, err := db.Keys(ctx)
	require.NoError(t, err)
	require.NotContains(t, fmt.Sprint(keys), admin.Token)
	admin.Token = ""
	require.ElementsMatch(t, []Key{write, admin}, keys)

	_, err = db.CreateKey(ctx, "reed", "", "")
	require.ErrorContains(t, err, `did you mean "read"`)
	_, err = db.CreateKey(ctx, WriteRole, "", "events_rejects")
	require.ErrorContains(t, err, "reserved")
	require.ErrorContains(t, db.RevokeKey(ctx, "none"), "unknown key")
}

func TestKeyring(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db, ctx := keyDB(t), t.Context()
		var reads atomic.Int64
		var down atomic.Bool
		ring, err := NewKeyring(ctx, func(ctx context.Context) ([]Key, error) {
			if reads.Add(1); down.Load() {
				return nil, errors.New("down")
			}
			return db.Keys(ctx)
		})
		require.NoError(t, err)
		defer ring.Close()

		key, err := db.CreateKey(ctx, ReadRole, "shop", "")
		require.NoError(t, err)
		found, err := ring.Find([]byte(key.Token))
		require.NoError(t, err)
		require.Equal(t, key.ID, found.ID)

		var strangers sync.WaitGroup
		for i := range 1000 {
			strangers.Go(func() { _, _ = ring.Find(fmt.Append(nil, i)) })
		}
		strangers.Wait()
		require.Less(t, reads.Load(), int64(6))

		down.Store(true)
		_, err = ring.Find([]byte("unknown"))
		require.ErrorContains(t, err, "down")
		_, err = ring.Find([]byte(key.Token))
		require.NoError(t, err)
		down.Store(false)

		require.NoError(t, db.RevokeKey(ctx, key.ID))
		time.Sleep(time.Second)
		_, err = ring.Find([]byte(key.Token))
		require.ErrorIs(t, err, ErrUnknownKey)
	})
}
