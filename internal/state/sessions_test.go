package state

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestPassesEnd(t *testing.T) {
	onBothKinds(t, func(t *testing.T, db *DB) {
		ctx, now := t.Context(), time.Now()
		key, err := db.CreateKey(ctx, ReadRole, "shop", "events")
		require.NoError(t, err)
		code, err := db.IssuePass(ctx, SignInCode, key.ID, now, time.Hour)
		require.NoError(t, err)
		session, err := db.IssuePass(ctx, Session, key.ID, now, time.Hour)
		require.NoError(t, err)
		unknown := func(kind Pass, secret string, at time.Time) {
			t.Helper()
			_, err := db.KeyOfPass(ctx, kind, secret, at)
			require.ErrorIs(t, err, ErrUnknownPass)
		}

		found, err := db.KeyOfPass(ctx, Session, session, now)
		require.NoError(t, err)
		require.Equal(t, Key{ID: key.ID, Role: ReadRole, App: "shop", Table: "events"}, found)
		unknown(Session, session, now.Add(time.Hour))
		unknown(Session, code, now)
		require.NoError(t, db.EndPass(ctx, code))
		require.ErrorIs(t, db.EndPass(ctx, code), ErrUnknownPass)
		require.NoError(t, db.RevokeKey(ctx, key.ID))
		unknown(Session, session, now)
	})
}
