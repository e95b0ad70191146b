package state

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPrivacyStatements(t *testing.T) {
	onBothKinds(t, func(t *testing.T, db *DB) {
		ctx := t.Context()
		secret, err := db.Secret(ctx)
		require.NoError(t, err)
		again, err := db.Secret(ctx)
		require.NoError(t, err)
		require.Equal(t, secret, again)

		require.NoError(t, db.SetSuppressed(ctx, []int64{-1 << 62, 2}, 3, 3))
		require.NoError(t, db.SetSuppressed(ctx, []int64{2, 3}, 1, 1))
		changed := map[int64]int64{}
		version, err := db.SuppressedSince(ctx, 1, func(hash, standing int64) { changed[hash] = standing })
		require.NoError(t, err)
		require.Equal(t, []any{int64(2), map[int64]int64{3: 1}}, []any{version, changed})

		require.NoError(t, db.BeginForgetting(ctx, "sealed"))
		requests, err := db.Forgetting(ctx)
		require.NoError(t, err)
		require.Len(t, requests, 1)
		for id := range requests {
			require.NoError(t, db.EndForgetting(ctx, id))
		}

		_, err = db.ExecContext(ctx, `INSERT INTO tarn_audiences VALUES ('a', 't', 'by ann')`)
		require.NoError(t, err)
		for _, want := range []int64{1, 0} {
			count, err := db.Scrub(ctx, func(text []byte) ([]byte, bool) { return bytes.CutSuffix(text, []byte("ann")) })
			require.NoError(t, err)
			require.Equal(t, want, count)
		}
		require.NoError(t, db.Wipe(ctx))
	})
}
